//! Which node goes next: the emptiest of those that can be drained.
//!
//! An empty node is quickly done, and then takes the work of the fuller ones. So most allocations
//! move only once.

use std::collections::BTreeSet;

use decamp_model::{
    Eligibility, Maintenance, MaintenanceSpec, Node, NodeId, Timestamp, Visit, VisitStage,
};
use decamp_state::State;

use crate::HealthTable;
use crate::forecast::{Action, Forecast, Pace, Request, forecast};

/// How many nodes' obstacles a reason spells out.
const NAMED: usize = 3;

/// Nothing if no node is in line. The error says why none of those in line can go.
pub(super) fn next_node(
    state: &State,
    health: &HealthTable,
    run: &Maintenance,
    now: Timestamp,
) -> Option<Result<NodeId, String>> {
    let is_open = |visit: &Visit| visit.has_begun() && visit.stage != VisitStage::Done;
    let group = group_in_progress(run);
    // A node that failed and is tried again is still out, and counts against the limit.
    let has_room =
        run.visits.values().filter(|it| is_open(it)).count() < run.spec.max_parallel as usize;
    let waiting = run.visits.iter().filter(|(_, visit)| {
        visit.stage == VisitStage::Waiting
            && (has_room || is_open(visit))
            && group.is_none_or(|it| visit.group.as_ref() == Some(it))
    });
    let mut line: Vec<_> = waiting.filter_map(|(&id, it)| Some((state.node(id)?, it))).collect();
    // A node that is tried again is out already, so it goes before another is taken out.
    line.sort_by_cached_key(|&(node, visit)| (!is_open(visit), load(state, node.id), &visit.name));

    let mut obstacles = Vec::new();
    for (node, visit) in line {
        match obstacle(state, health, &run.spec, node, now) {
            None => return Some(Ok(node.id)),
            Some(obstacle) => obstacles.push(format!("{}: {obstacle}", visit.name)),
        }
    }
    let more = obstacles.len().saturating_sub(NAMED);
    obstacles.truncate(NAMED);
    obstacles.extend((more > 0).then(|| format!("and {more} more")));
    (!obstacles.is_empty())
        .then(|| Err(format!("no node can be drained: {}", obstacles.join("; "))))
}

/// The value of `group_by` that has begun and is not finished.
fn group_in_progress(run: &Maintenance) -> Option<&String> {
    let begun = run.visits.values().filter(|visit| visit.has_begun());
    let begun: BTreeSet<_> = begun.filter_map(|it| it.group.as_ref()).collect();
    let unfinished = run.visits.values().filter(|visit| visit.stage != VisitStage::Done);
    unfinished.filter_map(|visit| visit.group.as_ref()).find(|group| begun.contains(group))
}

fn load(state: &State, node: NodeId) -> usize {
    state.allocs_on(node).filter(|alloc| alloc.is_live() && !state.is_system(alloc)).count()
}

/// Why the node cannot be taken out now.
pub(super) fn obstacle(
    state: &State,
    health: &HealthTable,
    spec: &MaintenanceSpec,
    node: &Node,
    now: Timestamp,
) -> Option<String> {
    if !node.is_ready() {
        return Some("it is down".into());
    } else if node.eligibility == Eligibility::UntilReturn {
        return Some("it is shutting down".into());
    } else if node.drain.is_some() {
        return Some("somebody else is draining it".into());
    }
    let forecast = drain_forecast(state, health, spec, node.id, now);
    if forecast.all_drains_complete {
        return None;
    }
    Some(match forecast.entries.iter().find(|entry| entry.action == Action::Blocked) {
        _ if forecast.feasible => "a drain that is in progress would not complete".into(),
        Some(entry) => format!("{} would be blocked: {}", entry.alloc.name(), entry.detail),
        None => "its drain would not complete unforced".into(),
    })
}

pub(super) fn drain_forecast(
    state: &State,
    health: &HealthTable,
    spec: &MaintenanceSpec,
    node: NodeId,
    now: Timestamp,
) -> Forecast {
    let (meta, strategy) = (spec.meta.clone(), spec.strategy);
    let request = Request { nodes: vec![node], spec: spec.drain, meta, strategy };
    forecast(state, health, &request, Pace::default(), now)
}
