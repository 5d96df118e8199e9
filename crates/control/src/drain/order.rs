//! The order in which a node is emptied: ordinary work, then the system jobs that serve it, then
//! the storage plugins that release its volumes. Not even force changes that.

use decamp_model::job::JobKind;
use decamp_model::{Allocation, Drain, PluginInstance, WaitingOn};
use decamp_state::State;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Ordinary,
    System,
    Plugin,
}

fn rank(state: &State, alloc: &Allocation) -> Rank {
    match state.spec(alloc.spec).map(|version| version.job.kind) {
        _ if !alloc.plugins.is_empty() => Rank::Plugin,
        Some(JobKind::System) => Rank::System,
        _ => Rank::Ordinary,
    }
}

/// Whether what happens to others on its node can change when the allocation leaves.
pub(crate) fn goes_late(state: &State, alloc: &Allocation) -> bool {
    rank(state, alloc) > Rank::Ordinary
}

/// Why it is not yet the allocation's turn to leave; nothing if it is.
pub(super) fn holdup(
    state: &State,
    alloc: &Allocation,
    drain: &Drain,
) -> Option<(WaitingOn, String)> {
    let own = Some(rank(state, alloc)).filter(|&own| own > Rank::Ordinary)?;
    let others = state.departing(alloc.node, drain.spec).filter(|it| rank(state, it) < own).count();
    if others > 0 {
        let detail = format!("stops last; other allocations yet to end here: {others}");
        return Some((WaitingOn::OtherAllocations, detail));
    }
    let serves = |plugin: &str| alloc.plugins.iter().any(|it| it.id == plugin);
    let mut claims = state.departing_claims(alloc.node, drain.spec);
    if let Some((volume, _)) = claims.find(|(it, of)| serves(&it.spec.plugin) && *of != alloc.id) {
        let detail = format!("stays until volume {} is released", volume.spec.key.id);
        return Some((WaitingOn::VolumeRelease, detail));
    }
    // A service can take its controller elsewhere. A system job cannot.
    (state.is_system(alloc) && is_last_controller(state, alloc)).then(|| {
        let detail = "the last controller of its plugin, which a draining node still needs";
        (WaitingOn::VolumeRelease, detail.to_owned())
    })
}

/// Whether a draining node would be left with claims and no controller to release them.
pub(super) fn is_last_controller(state: &State, alloc: &Allocation) -> bool {
    let is_last = |plugin: &PluginInstance| {
        let lasts = |other: &Allocation| {
            other.is_wanted() && state.node(other.node).is_some_and(|node| node.drain.is_none())
        };
        state.draining_nodes().any(|node| state.drain_needs(node, &plugin.id))
            && !state.controllers(&plugin.id).any(|(other, _)| lasts(other))
    };
    alloc.plugins.iter().filter(|plugin| plugin.role.serves_controller()).any(is_last)
}
