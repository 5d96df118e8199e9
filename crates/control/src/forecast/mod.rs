//! What a drain would do, found by playing it on a private copy of the cluster.
//!
//! Invariant: nothing here decides what moves or where. That is left to the code that the leader
//! runs, so a plan can be wrong only about the nodes: how long tasks take, and whether they work.

mod client;
mod entries;
mod history;
mod world;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use decamp_model::{
    Allocation, Deadline, DrainOutcome, DrainSpec, Duration, NodeId, Strategy, Timestamp,
};
use decamp_state::{Command, State};

pub use self::client::Pace;
use self::entries::Reading;
pub use self::world::World;
use crate::HealthTable;

/// A drain of several nodes at once, as [`Command::DrainNodes`] would start it.
#[derive(Clone, Debug)]
pub struct Request {
    pub nodes: Vec<NodeId>,
    pub spec: DrainSpec,
    pub meta: BTreeMap<String, String>,
    pub strategy: Strategy,
}

#[derive(Clone, Debug, Default)]
pub struct Forecast {
    /// Every node of the request would be emptied, and the deadline would stop nothing.
    pub feasible: bool,
    /// The same holds for the drains that are already in progress, too.
    pub all_drains_complete: bool,
    /// Until the last replacement is healthy and the last node is empty, of those that ever are.
    pub duration: Duration,
    /// By job, group and wave.
    pub entries: Vec<Entry>,
}

/// What would become of one allocation.
#[derive(Clone, Debug)]
pub struct Entry {
    pub alloc: Arc<Allocation>,
    pub strategy: Strategy,
    pub action: Action,
    /// Counts its group's waves from 1. It is 0 for one that does not move.
    pub wave: u32,
    /// Where its work ends up.
    pub to: Option<NodeId>,
    /// Its group would for a time have nothing serving.
    pub outage: bool,
    /// What the operator should know, if anything.
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Action {
    Migrate,
    /// It holds the drain until somebody acts, or until the deadline.
    Blocked,
    /// Batch work, left to finish.
    Wait,
    /// It ends with no replacement.
    Stop,
    Stay,
}

impl Action {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Migrate => "migrate",
            Self::Blocked => "blocked",
            Self::Wait => "wait",
            Self::Stop => "stop",
            Self::Stay => "stay",
        }
    }
}

/// A request that names an unknown node is not feasible, and has no entries.
pub fn forecast(
    state: &State,
    health: &HealthTable,
    request: &Request,
    pace: Pace,
    now: Timestamp,
) -> Forecast {
    let start = |deadline| {
        let Request { nodes, spec, meta, strategy } = request.clone();
        let spec = DrainSpec { deadline, ..spec };
        let mut world = World::new(state.clone(), health.clone(), now, pace);
        world.apply(Command::DrainNodes { nodes, spec, meta, strategy }).ok().map(|_| world)
    };
    // A deadline would sweep away whatever is stuck, and the reason with it.
    let (played, limit) = match request.spec.deadline {
        Deadline::After(limit) => (Deadline::Never, Some(limit)),
        other => (other, None),
    };
    let Some(mut world) = start(played) else { return Forecast::default() };
    let (before, began) = (world.state().clone(), world.now());
    world.settle();

    let nodes = BTreeSet::from_iter(request.nodes.iter().copied());
    let reading = Reading::new(&before, &world, &nodes, began, limit);
    let is_empty = |node: NodeId| world.state().node(node).is_some_and(|it| it.drain.is_none());
    let feasible = nodes.iter().copied().all(is_empty) && !reading.misses_deadline();
    let mut others = before.draining_nodes().filter(|node| !nodes.contains(node));
    let all_drains_complete =
        feasible && others.all(|it| is_empty(it) && !is_cut_short(&before, world.state(), it));

    let forced = limit.filter(|_| !feasible).and_then(|limit| {
        let mut forced = start(Deadline::After(limit))?;
        forced.settle_after(began + limit);
        Some(forced)
    });
    let entries = reading.entries(forced.as_ref());
    Forecast { feasible, all_drains_complete, duration: reading.duration(), entries }
}

/// Whether the node's deadline stops something, where it had not already.
fn is_cut_short(before: &State, after: &State, node: NodeId) -> bool {
    let outcome = after.node(node).and_then(|it| it.last_drain.as_ref()?.outcome);
    let drain = before.node(node).and_then(|it| it.drain.as_ref());
    outcome == Some(DrainOutcome::Deadline) && drain.is_some_and(|it| !it.forced_some)
}
