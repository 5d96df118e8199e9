//! A job's rebalance, and the moves that it has yet to make.

use decamp_model::job::Job;
use decamp_model::{Allocation, Index, Node, Strategy};
use serde::Serialize;

/// `moves` has one [`step`] for each. `index` is that of the write, or of the state that was read.
pub fn report(
    job: &Job,
    running: bool,
    index: Index,
    moves: Vec<impl Serialize>,
) -> impl Serialize {
    let of_job = !(job.spreads.is_empty() && job.affinities.is_empty());
    let of_groups = job.groups.iter().any(|group| {
        !(group.spreads.is_empty() && group.affinities.is_empty())
            || group.tasks.iter().any(|task| !task.affinities.is_empty())
    });
    object! {
        Namespace: &job.namespace,
        JobID: &job.id,
        Index: index,
        Running: running,
        HasPreferences: of_job || of_groups,
        Moves: moves,
    }
}

pub fn step(
    alloc: &Allocation,
    to: &Node,
    strategy: Strategy,
    holdup: Option<&str>,
) -> impl Serialize {
    object! {
        ID: alloc.id,
        Name: alloc.name(),
        TaskGroup: &alloc.group,
        NodeID: alloc.node,
        NodeName: &alloc.node_name,
        ToNodeID: to.id,
        ToNodeName: &to.profile.name,
        Strategy: strategy.name(),
        Detail: holdup.unwrap_or_default(),
    }
}
