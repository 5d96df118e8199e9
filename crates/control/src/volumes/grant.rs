//! Gives a claim to an allocation that waits for one. This is the one place that keeps a disk from
//! a second writer; the scheduler only tries not to ask for one.

use std::collections::BTreeMap;

use decamp_model::{Allocation, AttachStage, Attachment, Claim, ClaimStage, NodeId, Usage, Volume};
use decamp_state::State;

/// The wanted allocations that have no claim on the volume, with how each would use it.
pub(super) fn claimless<'a>(
    state: &'a State,
    volume: &'a Volume,
) -> impl Iterator<Item = (&'a Allocation, &'a Usage)> {
    let users = state.users_of(&volume.spec.key).filter(|alloc| {
        let attachment = volume.attachments.get(&alloc.node);
        alloc.is_wanted() && attachment.is_none_or(|it| !it.claims.contains_key(&alloc.id))
    });
    users.filter_map(|alloc| {
        Some((&**alloc, &alloc.volumes.iter().find(|it| it.volume == volume.spec.key)?.usage))
    })
}

/// The attachment as it is with the next claim, if one can be granted. The oldest goes first, so
/// two allocations that need the same volumes do not take one each.
pub(super) fn next(state: &State, volume: &Volume) -> Option<(NodeId, Attachment)> {
    let mut waiting: Vec<_> =
        claimless(state, volume).filter(|(it, _)| it.awaits.is_empty()).collect();
    if waiting.is_empty() || !state.knows_all_mounts() {
        return None;
    }
    waiting.sort_by_key(|(alloc, _)| (alloc.create_index, alloc.id));
    waiting.into_iter().find_map(|(alloc, usage)| {
        if !volume.claims().all(|(_, _, claim)| claim.usage.goes_with(usage)) {
            return None;
        }
        let mut attachment = match volume.attachments.get(&alloc.node) {
            Some(existing) => Some(existing).filter(|it| can_join(it))?.clone(),
            None => begin(state, volume, alloc.node, usage)?,
        };
        let claim = Claim { stage: ClaimStage::Publishing, usage: usage.clone() };
        attachment.claims.insert(alloc.id, claim);
        Some((alloc.node, attachment))
    })
}

/// One that is on its way out is released whole first, and then made anew. It may pass through
/// `Staged` on that way without ever having been staged, or after a reboot.
fn can_join(attachment: &Attachment) -> bool {
    use AttachStage::{Attaching, Staged, Staging};

    let is_kept = |it: &Claim| matches!(it.stage, ClaimStage::Publishing | ClaimStage::Published);
    matches!(attachment.stage, Attaching | Staging | Staged)
        && attachment.claims.values().any(is_kept)
        && !(attachment.fenced || attachment.forced)
}

fn begin(state: &State, volume: &Volume, node: NodeId, usage: &Usage) -> Option<Attachment> {
    let plugin = &volume.spec.plugin;
    let (_, instance) = state.node_plugin(plugin, node)?;
    let by_controller = instance.has_controller
        && state.controllers(plugin).next()?.1.controller.is_some_and(|it| it.attach_detach);
    // Where readers and writers mix, each is read-only or not by its own publication.
    let read_only = !usage.capability.access.allows_writing();
    Some(Attachment {
        stage: if by_controller { AttachStage::Attaching } else { AttachStage::Staging },
        provider_node: instance.node.as_ref()?.id.clone(),
        usage: Usage { read_only, ..usage.clone() },
        by_controller,
        publish_context: BTreeMap::new(),
        boot_id: state.node(node)?.profile.boot_id.clone(),
        claims: BTreeMap::new(),
        unstaged: false,
        fenced: false,
        forced: false,
        failure: None,
    })
}
