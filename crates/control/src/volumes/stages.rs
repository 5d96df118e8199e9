//! What an attachment needs next.
//!
//! ```text
//! Attaching ─▶ Staging ─▶ Staged ─▶ Unstaging ─▶ Detaching ─▶ gone
//!                           │ each claim: Publishing ─▶ Published ─▶ Unpublishing ─▶ Unpublished
//! ```
//!
//! With its node away, a release skips to `Detaching`. The attachment is then fenced: it keeps
//! nobody from the volume, and waits to run the node's stages when the node returns.

use decamp_model::{AllocId, AttachStage, Attachment, ClaimStage, ClaimVerb, NodeId, Volume};
use decamp_state::State;

pub(super) enum Due {
    Nothing,
    /// A change that takes no call. `None` ends the attachment.
    Become(Option<Attachment>),
    Call(ClaimVerb),
    /// Nothing can be done until the node returns or is purged.
    Node,
}

/// Whether the claim's allocation may still run tasks, as far as the servers know.
pub(super) fn is_live(state: &State, alloc: AllocId) -> bool {
    state.alloc(alloc).is_some_and(|alloc| alloc.is_live())
}

pub(super) fn is_abandoned(state: &State, attachment: &Attachment) -> bool {
    !attachment.claims.keys().any(|&alloc| is_live(state, alloc))
}

/// Whether the node's stages of a release cannot be run, and are not to be waited for.
pub(super) fn is_away(state: &State, volume: &Volume, node: NodeId, it: &Attachment) -> bool {
    state.node(node).is_none_or(|node| !node.is_ready())
        || (it.forced && state.node_plugin(&volume.spec.plugin, node).is_none())
}

pub(super) fn due(state: &State, volume: &Volume, node: NodeId, it: &Attachment) -> Due {
    use AttachStage::{Attaching, Detaching, Staged, Staging, Unstaging};

    let record = state.node(node);
    match it.stage {
        Attaching => Due::Call(ClaimVerb::Attach),
        Detaching if it.by_controller => Due::Call(ClaimVerb::Detach),
        Detaching => Due::Become(detached(it)),
        _ if it.fenced && record.is_none() => Due::Become(None),
        _ if is_away(state, volume, node, it) => {
            // A lost node may still be writing, and only a controller can stop that.
            let can_take = it.by_controller || it.forced || record.is_none();
            if it.fenced || !can_take || !is_abandoned(state, it) {
                return Due::Node;
            }
            Due::Become(Some(Attachment { stage: Detaching, failure: None, ..it.clone() }))
        }
        Staging => Due::Call(ClaimVerb::Stage),
        Unstaging => Due::Call(ClaimVerb::Unstage),
        Staged => match record.map(|node| &node.profile.boot_id) {
            Some(boot_id) if *boot_id != it.boot_id => {
                Due::Become(Some(rebooted(state, it, boot_id)))
            }
            _ => due_for_claims(state, it),
        },
    }
}

/// What is left once the disk has been taken from the node: nothing, unless stages were skipped.
pub(super) fn detached(it: &Attachment) -> Option<Attachment> {
    (!it.unstaged).then(|| Attachment { fenced: true, ..releasing(it) })
}

/// The attachment at the first stage of its release.
pub(super) fn releasing(it: &Attachment) -> Attachment {
    let mut new = Attachment { stage: AttachStage::Staged, failure: None, ..it.clone() };
    new.claims.values_mut().for_each(|claim| claim.stage = ClaimStage::Unpublishing);
    new
}

/// No mount survives a reboot, so those that are still wanted are made again.
fn rebooted(state: &State, it: &Attachment, boot_id: &str) -> Attachment {
    let mut new = Attachment { boot_id: boot_id.to_owned(), ..it.clone() };
    for (&alloc, claim) in &mut new.claims {
        if matches!(claim.stage, ClaimStage::Publishing | ClaimStage::Published) {
            let is_needed = is_live(state, alloc);
            claim.stage = if is_needed { ClaimStage::Publishing } else { ClaimStage::Unpublishing };
            new.stage = if is_needed { AttachStage::Staging } else { new.stage };
        }
    }
    new
}

fn due_for_claims(state: &State, it: &Attachment) -> Due {
    use ClaimStage::{Published, Publishing, Unpublished, Unpublishing};

    let mut new = it.clone();
    for (&alloc, claim) in &mut new.claims {
        if claim.stage == Published && !is_live(state, alloc) {
            claim.stage = Unpublishing;
        }
    }
    // Nothing is unstaged under another user, and the last claim stays until the detach.
    if new.claims.values().all(|claim| claim.stage == Unpublished) {
        new.stage = AttachStage::Unstaging;
    } else {
        new.claims.retain(|_, claim| claim.stage != Unpublished);
    }
    if new != *it {
        return Due::Become(Some(new));
    }
    let mut calls: Vec<_> = (it.claims.iter())
        .filter_map(|(&alloc, claim)| match claim.stage {
            Publishing => Some(ClaimVerb::Publish(alloc)),
            Unpublishing => Some(ClaimVerb::Unpublish(alloc)),
            Published | Unpublished => None,
        })
        .collect();
    // One claim's failing call takes turns with the others'.
    let turn = it.failure.as_ref().map_or(0, |failure| failure.attempts as usize);
    turn.checked_rem(calls.len()).map_or(Due::Nothing, |turn| Due::Call(calls.swap_remove(turn)))
}

/// What the attachment is waiting for, in a sentence; nothing if it is at rest.
pub fn holdup(state: &State, volume: &Volume, node: NodeId) -> Option<String> {
    let (it, plugin) = (volume.attachments.get(&node)?, &volume.spec.plugin);
    Some(match (due(state, volume, node, it), &it.failure) {
        (Due::Nothing, _) => return None,
        (Due::Node, _) if it.fenced => {
            "detached; its mounts are removed when the node returns".into()
        }
        (Due::Node, _) => {
            "the node is lost and may still be writing; purge it or use `volume detach`".into()
        }
        (Due::Call(verb), _)
            if verb.is_for_controller() && state.controllers(plugin).next().is_none() =>
        {
            format!("{} waits for a healthy controller of plugin {plugin}", verb.rpc())
        }
        (Due::Call(verb), _)
            if !verb.is_for_controller() && state.node_plugin(plugin, node).is_none() =>
        {
            format!("{} waits for plugin {plugin} to be healthy on the node", verb.rpc())
        }
        (_, Some(failure)) => format!("{} (attempt {})", failure.message, failure.attempts),
        (Due::Call(verb), None) => format!("{} is in progress", verb.rpc()),
        (Due::Become(_), None) => "in progress".into(),
    })
}
