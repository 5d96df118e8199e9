//! Where plugins must be: last on a draining node, and wherever a claim needs them.

use decamp_model::{Allocation, Name, Node, NodeId, StopReason};
use decamp_state::State;

use super::drains::kind;
use super::{Change, Knowledge};
use crate::storage::PLUGIN;
use crate::{Verdict, ensure};

pub(super) fn is_controller(alloc: &Allocation) -> bool {
    alloc.plugins.iter().any(|plugin| plugin.role.serves_controller())
}

fn has_claims(state: &State, node: NodeId) -> bool {
    state.attachments_on(node).any(|(_, attachment)| !attachment.fenced)
}

fn uses_volumes(state: &State, node: NodeId) -> bool {
    has_claims(state, node)
        || state.allocs_on(node).any(|it| it.is_live() && !it.volumes.is_empty())
}

/// Whether a drain is taking everything from the node, system jobs too.
fn is_being_emptied(node: &Node) -> bool {
    node.is_ready() && node.drain.as_ref().is_some_and(|drain| !drain.spec.ignore_system_jobs)
}

pub(super) fn check_stops(change: &Change<'_>, knowledge: &Knowledge) -> Verdict {
    let (before, known) = (change.before, &knowledge.state);
    let drained =
        change.stopped.iter().filter(|it| matches!(it.stop, Some(StopReason::Drained { .. })));
    for alloc in drained.filter(|alloc| !alloc.plugins.is_empty()) {
        let (name, all_go) =
            (alloc.name(), before.node(alloc.node).is_some_and(|it| is_being_emptied(it)));
        let mut others =
            before.allocs_on(alloc.node).filter(|it| it.is_live() && it.plugins.is_empty());
        let is_last = others.all(|other| !all_go && kind(before, other).is_system());
        ensure!(is_last, "rule 4: the plugin {name} did not go last");
        ensure!(!(all_go && has_claims(before, alloc.node)), "{name} goes before its claims");

        let is_needed = known.nodes(..).any(|it| is_being_emptied(it) && has_claims(known, it.id));
        let stays = |other: &Allocation| {
            other.is_wanted() && known.node(other.node).is_some_and(|node| node.drain.is_none())
        };
        let has_heir =
            alloc.next.is_some() || known.allocs(..).any(|it| is_controller(it) && stays(it));
        ensure!(!(is_controller(alloc) && is_needed) || has_heir, "{name} was the last controller");
    }
    Ok(())
}

/// Whether it is a node plugin that may be placed on its node, eligible or not.
pub(super) fn is_owed(state: &State, new: &Allocation) -> bool {
    new.plugins.iter().any(|plugin| plugin.role.serves_node()) && uses_volumes(state, new.node)
}

/// Whether it is true that the allocation holds a drain for the sake of a volume.
pub(super) fn waits_for_release(state: &State, alloc: &Allocation) -> bool {
    if !alloc.is_live() {
        return state.volumes(..).any(|volume| volume.claims().any(|(_, of, _)| of == alloc.id));
    }
    let serves_others = || state.draining_nodes().any(|node| uses_volumes(state, node));
    alloc.is_wanted()
        && !alloc.plugins.is_empty()
        && (has_claims(state, alloc.node) || (is_controller(alloc) && serves_others()))
}

/// Whether the node's plugin works, and has room for one more volume.
pub(super) fn can_give_volume(state: &State, node: NodeId) -> bool {
    let (plugin, held) = (Name::from(PLUGIN), state.attachments_on(node).count() as u64);
    let info = state.node_plugin(&plugin, node).and_then(|(_, instance)| instance.node.as_ref());
    info.is_some_and(|info| info.max_volumes == 0 || held < info.max_volumes)
}
