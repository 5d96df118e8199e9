//! The built-in service catalog.

use std::collections::{BTreeMap, BTreeSet};

use decamp_model::{Allocation, ServiceInstance};
use decamp_state::State;
use serde::Serialize;

use crate::encode::{List, OrEmpty};

/// Each service's name, with every tag that one of its instances has.
pub type Tags<'a> = BTreeMap<&'a str, BTreeSet<&'a str>>;

pub fn id(alloc: &Allocation, service: &ServiceInstance) -> String {
    let owner = match &service.task {
        Some(task) => task.to_string(),
        None => format!("group-{}", alloc.group),
    };
    format!("_nomad-task-{}-{owner}-{}-{}", alloc.id, service.name, service.port_label)
}

pub fn registration(
    state: &State,
    alloc: &Allocation,
    service: &ServiceInstance,
) -> impl Serialize {
    object! {
        ID: id(alloc, service),
        ServiceName: &service.name,
        Namespace: &alloc.job.namespace,
        JobID: &alloc.job.id,
        AllocID: alloc.id,
        NodeID: alloc.node,
        Datacenter: OrEmpty(state.node(alloc.node).map(|node| &node.profile.datacenter)),
        Address: &service.address,
        Port: service.port,
        Tags: &service.tags,
        CreateIndex: alloc.create_index,
        ModifyIndex: alloc.modify_index,
    }
}

/// The services of one namespace.
pub fn names(namespace: &str, services: &Tags<'_>) -> impl Serialize {
    let services = services.iter().map(|(name, tags)| object! { ServiceName: name, Tags: tags });
    object! { Namespace: namespace, Services: List(services) }
}
