//! The claim watcher: grants the claims that allocations wait for, and releases those of
//! allocations that have ended, one committed stage at a time.
//!
//! Invariant: a claim is freed only after its detach is recorded; any sooner, two nodes could write
//! one disk. A leader may die between a call and its record, so every call is safe to repeat, and a
//! stage is left only on a definite answer, or when its node is gone and cannot give one.

mod answer;
mod grant;
mod stages;

use decamp_model::{
    Attachment, ClaimCall, ClaimVerb, NodeId, PluginCall, PluginRequest, Timestamp, Volume,
    VolumeKey,
};
use decamp_state::{Decision, State};

pub use self::answer::conclude;
use self::stages::Due;
pub use self::stages::holdup;

/// What to do next for one volume. Its caller does one thing at a time for each.
#[derive(Clone, Debug, PartialEq)]
pub enum Next {
    Commit(Decision),
    /// Make the call, and commit what [`conclude`] makes of its answer.
    Call(Errand),
    /// Nothing until the volume, its plugin or a node changes, or until this time.
    Wait(Option<Timestamp>),
    /// Nothing until the volume changes.
    Settled,
}

/// A call on behalf of one attachment.
#[derive(Clone, Debug, PartialEq)]
pub struct Errand {
    /// The node of the attachment.
    pub about: NodeId,
    /// The node of the plugin instance.
    pub to: NodeId,
    pub verb: ClaimVerb,
    pub call: PluginCall,
}

pub fn next(state: &State, key: &VolumeKey, term: u64, now: Timestamp) -> Next {
    let Some(volume) = state.volume(key) else { return Next::Settled };
    let (mut errands, mut wake_at, mut is_waiting) = (Vec::new(), None, false);
    for (&node, attachment) in &volume.attachments {
        match stages::due(state, volume, node, attachment) {
            Due::Nothing => {}
            Due::Become(new) => return Next::Commit(decision(state, volume, node, new)),
            Due::Call(verb) => {
                is_waiting = true;
                match retry_at(state, attachment) {
                    Some(at) if now < at => wake_at = Some(wake_at.unwrap_or(at).min(at)),
                    since => errands
                        .extend(errand(state, volume, node, verb, term).map(|it| (since, it))),
                }
            }
            Due::Node => is_waiting = true,
        }
    }
    if let Some((node, attachment)) = grant::next(state, volume) {
        return Next::Commit(decision(state, volume, node, Some(attachment)));
    }
    // One node's failing calls take turns with the others'.
    match errands.into_iter().min_by_key(|&(since, _)| since) {
        Some((_, errand)) => Next::Call(errand),
        None if is_waiting || grant::claimless(state, volume).next().is_some() => {
            Next::Wait(wake_at)
        }
        None => Next::Settled,
    }
}

/// A pause is cut short when a claimant ends, as its release may be what a drain waits for.
fn retry_at(state: &State, attachment: &Attachment) -> Option<Timestamp> {
    let failure = attachment.failure.as_ref()?;
    let mut claimants = attachment.claims.keys().filter_map(|&id| state.alloc(id));
    let has_news = claimants.any(|alloc| !alloc.is_live() && failure.at < alloc.modified_at);
    Some(if has_news { failure.at } else { failure.retry_at })
}

fn decision(state: &State, volume: &Volume, node: NodeId, new: Option<Attachment>) -> Decision {
    Decision::Attach {
        volume: volume.spec.key.clone(),
        epoch: volume.modify_index,
        node,
        node_epoch: state.node(node).map(|node| node.epoch),
        attachment: new.map(Box::new),
    }
}

/// Nothing while no healthy instance can take the call.
fn errand(
    state: &State,
    volume: &Volume,
    node: NodeId,
    verb: ClaimVerb,
    term: u64,
) -> Option<Errand> {
    let (spec, attachment) = (&volume.spec, volume.attachments.get(&node)?);
    let (alloc, instance) = if verb.is_for_controller() {
        // A call goes to the same controller again, which orders the repeats, unless that fails on
        // and on.
        let controllers: Vec<_> = state.controllers(&spec.plugin).collect();
        let turn = attachment.failure.as_ref().map_or(0, |failure| failure.attempts / 3) as usize;
        *controllers.get(turn.checked_rem(controllers.len())?)?
    } else {
        state.node_plugin(&spec.plugin, node)?
    };
    let claim = match verb {
        ClaimVerb::Publish(alloc) | ClaimVerb::Unpublish(alloc) => attachment.claims.get(&alloc),
        _ => None,
    };
    let request = PluginRequest::Claim(Box::new(ClaimCall {
        verb,
        volume: spec.key.clone(),
        generation: volume.modify_index,
        external_id: spec.external_id.clone(),
        provider_node: attachment.provider_node.clone(),
        by_controller: attachment.by_controller,
        usage: claim.map_or(&attachment.usage, |claim| &claim.usage).clone(),
        context: spec.context.clone(),
        publish_context: attachment.publish_context.clone(),
        secrets: spec.secrets.clone(),
    }));
    let call = PluginCall { alloc: alloc.id, task: instance.task.clone(), term, request };
    Some(Errand { about: node, to: alloc.node, verb, call })
}
