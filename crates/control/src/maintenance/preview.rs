//! What a run would do, found by playing its decider on a private copy of the cluster.
//!
//! Nothing says how long work or a reboot takes, so each node is released as soon as it is empty.

use std::collections::{BTreeMap, BTreeSet};

use decamp_model::{
    Duration, MaintenanceSpec, MaintenanceStatus, Name, NodeId, Timestamp, VisitStage,
};
use decamp_state::{Advance, Command, Decision, MaintenanceAction, Refusal, State, Turn};

use super::{Next, choose, next};
use crate::HealthTable;
use crate::forecast::{Action, Pace, World};

#[derive(Clone, Debug)]
pub struct Preview {
    /// The run would complete without a pause.
    pub feasible: bool,
    /// Of the drains and returns alone.
    pub duration: Duration,
    /// Why it would pause.
    pub detail: String,
    /// In the order of their turns, and then those never reached.
    pub stops: Vec<Stop>,
}

/// What would happen to one node.
#[derive(Clone, Debug, Default)]
pub struct Stop {
    pub node: NodeId,
    pub name: Name,
    /// Its turn, from 1. It is 0 for a node that is never reached.
    pub step: usize,
    pub moves: usize,
    /// Some group would for a time have nothing serving.
    pub outage: bool,
    pub detail: String,
}

/// It is refused for the same reasons as the run itself.
pub fn preview(
    state: &State,
    health: &HealthTable,
    id: Name,
    nodes: Vec<NodeId>,
    spec: MaintenanceSpec,
    now: Timestamp,
) -> Result<Preview, Refusal> {
    let start = |spec| {
        let mut world = World::new(state.clone(), health.clone(), now, Pace::default());
        let (id, nodes, spec) = (id.clone(), nodes.clone(), Box::new(spec));
        world.apply(Command::StartMaintenance { id, nodes, spec }).map(|_| world)
    };
    start(spec.clone())?;
    let mut world = start(MaintenanceSpec { job: None, await_reboot: false, ..spec })?;
    let began = world.now();
    let mut reached = play(&mut world, &id)?;

    let (state, now) = (world.state(), world.now());
    let run = state.maintenance(&id).ok_or(Refusal::NoSuchRun)?;
    let stops = run.visits.iter().map(|(&node, visit)| {
        let stop = reached.remove(&node).unwrap_or_else(|| {
            let obstacle = (state.node(node))
                .and_then(|node| choose::obstacle(state, world.health(), &run.spec, node, now));
            let detail = obstacle.unwrap_or_else(|| "the run would pause before its turn".into());
            Stop { detail, ..Stop::default() }
        });
        let detail = if visit.stage == VisitStage::Failed { &visit.detail } else { &stop.detail };
        Stop { node, name: visit.name.clone(), detail: detail.clone(), ..stop }
    });
    let mut stops: Vec<_> = stops.collect();
    stops.sort_by_cached_key(|stop| (stop.step == 0, stop.step, stop.name.clone()));
    let detail = match run.status {
        MaintenanceStatus::Running => "a node would never finish its turn".into(),
        _ => run.detail.clone(),
    };
    let feasible = run.status == MaintenanceStatus::Complete;
    Ok(Preview { feasible, duration: now - began, detail, stops })
}

/// Runs until nothing more happens, and returns the nodes that were drained.
fn play(world: &mut World, id: &Name) -> Result<BTreeMap<NodeId, Stop>, Refusal> {
    let mut reached = BTreeMap::new();
    loop {
        let run = world.state().maintenance(id).ok_or(Refusal::NoSuchRun)?.clone();
        let seen = world.state().index();
        if let Next::Commit(decision) = next(world.state(), world.health(), &run, world.now()) {
            if let Decision::Maintain { turn: Turn::Node { node, advance, .. }, .. } = &decision
                && *advance == Advance::Drain
            {
                reached.insert(*node, drain_of(world, &run.spec, *node, reached.len() + 1));
            }
            world.decide(vec![decision]);
        } else if let Some((&node, _)) =
            run.visits.iter().find(|(_, visit)| visit.stage == VisitStage::Working)
        {
            world.apply(Command::SteerMaintenance(id.clone(), MaintenanceAction::Release(node)))?;
        } else {
            world.settle();
        }
        if world.state().index() == seen {
            return Ok(reached);
        }
    }
}

fn drain_of(world: &World, spec: &MaintenanceSpec, node: NodeId, step: usize) -> Stop {
    let forecast = choose::drain_forecast(world.state(), world.health(), spec, node, world.now());
    let entries = || forecast.entries.iter().filter(|entry| entry.alloc.node == node);
    let moves = entries().filter(|entry| entry.action == Action::Migrate).count();
    let down = entries().filter(|entry| entry.outage).map(|it| (&it.alloc.job.id, &it.alloc.group));
    let down: BTreeSet<_> = down.map(|(job, group)| format!("{job}.{group}")).collect();
    let outage = !down.is_empty();
    let detail = match Vec::from_iter(down).join(", ") {
        groups if outage => format!("for a time nothing would serve {groups}"),
        none => none,
    };
    Stop { step, moves, outage, detail, ..Stop::default() }
}
