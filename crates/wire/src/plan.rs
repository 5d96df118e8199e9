//! What a drain would do.

use decamp_model::{Allocation, Duration, Node, Strategy};
use serde::Serialize;

use crate::encode::OrEmpty;

/// `entries` has one [`entry`] for each allocation on the nodes.
pub fn drain(feasible: bool, duration: Duration, entries: Vec<impl Serialize>) -> impl Serialize {
    object! {
        Feasible: feasible,
        EstimatedDuration: duration.as_nanos(),
        Allocations: entries,
    }
}

pub fn entry(
    alloc: &Allocation,
    strategy: Strategy,
    action: &'static str,
    wave: u32,
    to: Option<&Node>,
    outage: bool,
    detail: &str,
) -> impl Serialize {
    object! {
        ID: alloc.id,
        Name: alloc.name(),
        Namespace: &alloc.job.namespace,
        JobID: &alloc.job.id,
        TaskGroup: &alloc.group,
        NodeID: alloc.node,
        NodeName: &alloc.node_name,
        Strategy: strategy.name(),
        Action: action,
        Step: wave,
        ToNodeID: OrEmpty(to.map(|node| node.id)),
        ToNodeName: to.map_or("", |node| node.profile.name.as_str()),
        Outage: outage,
        Detail: detail,
    }
}
