//! Runs of rolling maintenance, and their plans.

use std::collections::BTreeMap;

use decamp_model::{Duration, Maintenance, NodeId};
use serde::Serialize;

use crate::encode::{List, OrEmpty};

/// `holdups` says what the drains of its nodes wait on, where that is known.
pub fn run(run: &Maintenance, holdups: BTreeMap<NodeId, String>) -> impl Serialize {
    let mut visits: Vec<_> = run.visits.iter().collect();
    visits.sort_by_key(|(_, visit)| &visit.name);
    let nodes = visits.into_iter().map(|(id, visit)| {
        object! {
            NodeID: id,
            Name: &visit.name,
            Stage: visit.stage.name(),
            Detail: holdups.get(id).unwrap_or(&visit.detail).clone(),
            JobID: OrEmpty(visit.job.as_ref().map(|job| &job.id)),
        }
    });
    object! {
        ID: &run.id,
        Status: run.status.name(),
        Detail: &run.detail,
        MaxParallel: run.spec.max_parallel,
        GroupBy: OrEmpty(run.spec.group_by.as_ref()),
        AwaitReboot: run.spec.await_reboot,
        Nodes: nodes.collect::<Vec<_>>(),
        CreateIndex: run.create_index,
        ModifyIndex: run.modify_index,
        CreateTime: run.created_at.as_nanos(),
        ModifyTime: run.modified_at.as_nanos(),
    }
}

/// `stops` has one [`stop`] for each node.
pub fn plan(
    feasible: bool,
    duration: Duration,
    detail: &str,
    stops: impl Iterator<Item: Serialize> + Clone,
) -> impl Serialize {
    object! {
        Feasible: feasible,
        EstimatedDuration: duration.as_nanos(),
        Detail: detail,
        Nodes: List(stops),
    }
}

pub fn stop(
    node: NodeId,
    name: &str,
    step: usize,
    moves: usize,
    outage: bool,
    detail: &str,
) -> impl Serialize {
    object! { NodeID: node, Name: name, Step: step, Moves: moves, Outage: outage, Detail: detail }
}
