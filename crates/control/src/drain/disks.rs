//! The migrating disks that keep a node's drain open.

use decamp_model::{Allocation, Drain, NodeId, Timestamp};
use decamp_state::State;

/// Each with a sentence that says how its copy stands. The deadline gives up those that are not on
/// their way; a copy that is making progress is left to end.
pub(super) fn holding<'a>(
    state: &'a State,
    node: NodeId,
    drain: &Drain,
    now: Timestamp,
) -> impl Iterator<Item = (&'a Allocation, String)> {
    let is_overdue = drain.is_overdue(now);
    state.departing_disks(node).filter_map(move |source| {
        let heir = state.heir_of(source).filter(|heir| heir.is_wanted());
        let detail = match heir.and_then(|it| Some((&it.node_name, &it.inherits.as_ref()?.failure)))
        {
            Some((to, None)) => format!("its disk is being copied to {to}"),
            _ if is_overdue => return None,
            Some((to, Some(cause))) => format!("its disk is to be copied to {to} again: {cause}"),
            None => "its disk waits for a replacement to be placed".to_owned(),
        };
        Some((source, detail))
    })
}
