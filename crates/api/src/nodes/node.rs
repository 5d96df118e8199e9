//! A node's record.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::Deserialize;

use super::{Drain, LastDrain};
use crate::allocations::Resources;
use crate::decode::{self, open_enum};
use crate::plugins::PluginInstance;

open_enum! {
    /// Whether the servers hear from a node.
    NodeStatus {
        /// Registered, and not yet ready for work.
        Initializing = "initializing",
        /// Its heartbeats arrive.
        Ready = "ready",
        /// It has missed its heartbeat, and its work is lost.
        Down = "down",
        /// It has missed its heartbeat, and some of its work may outlast that.
        Disconnected = "disconnected",
    }
}

open_enum! {
    /// Whether new work may be placed on a node.
    Eligibility {
        /// It may.
        Eligible = "eligible",
        /// It may not.
        Ineligible = "ineligible",
    }
}

/// A node in full.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct Node {
    /// Its id.
    #[serde(rename = "ID")]
    pub id: String,
    /// Its name.
    pub name: String,
    /// Its datacenter.
    pub datacenter: String,
    /// Its pool.
    pub node_pool: String,
    /// Its class; often empty.
    pub node_class: String,
    /// Whether the servers hear from it.
    pub status: NodeStatus,
    /// The same in words.
    pub status_description: String,
    /// Whether it takes new work.
    #[serde(rename = "SchedulingEligibility")]
    pub eligibility: Eligibility,
    /// Its latest drain.
    pub last_drain: Option<LastDrain>,
    /// Its task drivers, by name.
    pub drivers: BTreeMap<String, Driver>,
    /// The host and port of its HTTP API.
    #[serde(rename = "HTTPAddr")]
    pub http_address: String,
    /// The drain in progress.
    #[serde(rename = "DrainStrategy")]
    pub drain: Option<Drain>,
    /// What it found out about its host, such as `kernel.name`.
    pub attributes: BTreeMap<String, String>,
    /// What its operator says about it.
    pub meta: BTreeMap<String, String>,
    /// All that it has.
    #[serde(rename = "NodeResources")]
    pub resources: Resources,
    /// The part of that which is kept from tasks.
    #[serde(rename = "ReservedResources")]
    pub reserved: Resources,
    /// The folders that it offers to jobs, by name.
    pub host_volumes: BTreeMap<String, HostVolume>,
    /// The CSI controllers that it runs, by plugin id.
    #[serde(rename = "CSIControllerPlugins")]
    pub controller_plugins: BTreeMap<String, PluginInstance>,
    /// The CSI node plugins that it runs, by plugin id.
    #[serde(rename = "CSINodePlugins")]
    pub node_plugins: BTreeMap<String, PluginInstance>,
    /// Its latest events, oldest first.
    pub events: Vec<NodeEvent>,
    /// The index at which it was created.
    pub create_index: u64,
    /// The index at which it last changed.
    pub modify_index: u64,
}

/// A node as lists show it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct NodeListing {
    /// Its id.
    #[serde(rename = "ID")]
    pub id: String,
    /// Its name.
    pub name: String,
    /// Its datacenter.
    pub datacenter: String,
    /// Its pool.
    pub node_pool: String,
    /// Its class; often empty.
    pub node_class: String,
    /// Whether the servers hear from it.
    pub status: NodeStatus,
    /// The same in words.
    pub status_description: String,
    /// Whether it takes new work.
    #[serde(rename = "SchedulingEligibility")]
    pub eligibility: Eligibility,
    /// Its latest drain.
    pub last_drain: Option<LastDrain>,
    /// Its task drivers, by name.
    pub drivers: BTreeMap<String, Driver>,
    /// Its IP address.
    pub address: String,
    /// The version of its agent.
    pub version: String,
    /// Whether a drain is in progress.
    #[serde(rename = "Drain")]
    pub draining: bool,
    /// The index at which it was created.
    pub create_index: u64,
    /// The index at which it last changed.
    pub modify_index: u64,
}

/// The state of a task driver on one node.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct Driver {
    /// Whether the node has it.
    pub detected: bool,
    /// Whether it can start tasks.
    pub healthy: bool,
    /// Its health, in words.
    pub health_description: String,
    /// What it reports about itself.
    pub attributes: BTreeMap<String, String>,
    /// When this last changed.
    #[serde(deserialize_with = "decode::time")]
    pub update_time: Option<SystemTime>,
}

/// A folder that a node offers to jobs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct HostVolume {
    /// Where it is on the node.
    pub path: String,
    /// Whether no task may write to it.
    pub read_only: bool,
}

/// Something that happened to a node.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct NodeEvent {
    /// What happened.
    pub message: String,
    /// Where: `Cluster`, `Drain`, `Driver`, `Heartbeat` and so on.
    pub subsystem: String,
    /// Further facts.
    pub details: BTreeMap<String, String>,
    /// When.
    #[serde(deserialize_with = "decode::time")]
    pub timestamp: Option<SystemTime>,
    /// The index at which it was recorded.
    pub create_index: u64,
}
