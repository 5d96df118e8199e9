//! A volume's record, and what its provider tells.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::Deserialize;

use crate::allocations::Allocation;
use crate::decode::{self, open_enum};
use crate::plugins::PluginHealth;

/// A volume. Lists leave out the members that say so.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct Volume {
    /// Its id, unique in its namespace. A job names it as a `source`.
    #[serde(rename = "ID")]
    pub id: String,
    /// Its namespace.
    pub namespace: String,
    /// Its name for people.
    pub name: String,
    /// The provider's id for its disk.
    #[serde(rename = "ExternalID")]
    pub external_id: String,
    /// Its plugin.
    #[serde(rename = "PluginID")]
    pub plugin_id: String,
    /// How that plugin is doing.
    #[serde(flatten)]
    pub plugin: PluginHealth,
    /// Whether the plugin is well enough to mount it.
    pub schedulable: bool,
    /// The access mode of its claims; empty while it has none.
    pub access_mode: String,
    /// Their attachment mode.
    pub attachment_mode: String,
    /// Where it can be attached; empty for anywhere.
    pub topologies: Vec<Topology>,
    /// Its size in bytes, or 0 if that is unknown. Not in lists.
    pub capacity: u64,
    /// The ways in which jobs may use it. Not in lists.
    #[serde(rename = "RequestedCapabilities")]
    pub capabilities: Vec<Capability>,
    /// The allocations that have a claim on it. Not in lists.
    pub allocations: Vec<Allocation>,
    /// How far each claim has come. Not in lists, and not from Nomad.
    pub claims: Vec<Claim>,
    /// The index at which it was registered.
    pub create_index: u64,
    /// The index at which it last changed.
    pub modify_index: u64,
}

/// One way to use a volume.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct Capability {
    /// Who may read and write, such as `single-node-writer`.
    pub access_mode: String,
    /// `file-system` or `block-device`.
    pub attachment_mode: String,
}

/// A place, in a provider's terms.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct Topology {
    /// Its zone, rack and the like.
    pub segments: BTreeMap<String, String>,
}

open_enum! {
    /// How far a claim has come.
    ClaimStage {
        /// It has not been granted yet.
        Waiting = "waiting",
        /// The controller is attaching the disk to the node.
        Attaching = "attaching",
        /// The node is preparing the disk.
        Staging = "staging",
        /// The node is mounting it for the allocation.
        Publishing = "publishing",
        /// The allocation has it.
        Published = "published",
        /// The node is removing the allocation's mount.
        Unpublishing = "unpublishing",
        /// The node is letting go of the disk.
        Unstaging = "unstaging",
        /// The controller is taking the disk from the node.
        Detaching = "detaching",
        /// The disk was taken while the node was away, and is free. The node has yet to tidy up.
        Fenced = "fenced",
    }
}

/// An allocation's hold on a volume.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct Claim {
    /// The allocation, which may be gone.
    #[serde(rename = "AllocID")]
    pub allocation_id: String,
    /// Its node, which may be gone.
    #[serde(rename = "NodeID")]
    pub node_id: String,
    /// How far it has come.
    pub stage: ClaimStage,
    /// What that stage is waiting for, in words.
    pub detail: String,
    /// Why the stage's call last failed, in the plugin's words.
    #[serde(deserialize_with = "decode::non_empty")]
    pub error: Option<String>,
    /// How often in a row it has failed.
    pub attempts: u32,
    /// When it is tried again.
    #[serde(deserialize_with = "decode::time")]
    pub retry_at: Option<SystemTime>,
}

/// A disk in its provider's own list.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct ExternalVolume {
    /// The provider's id for it.
    #[serde(rename = "ExternalID")]
    pub external_id: String,
    /// Its size, or 0 if that is unknown.
    pub capacity_bytes: u64,
    /// The provider's ids of the nodes that it is attached to, where the provider tells.
    #[serde(rename = "PublishedExternalNodeIDs")]
    pub attached_to: Vec<String>,
}

/// A provider's copy of a disk at one time.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct Snapshot {
    /// The provider's id for it. A new volume's `snapshot_id` takes this.
    #[serde(rename = "ID")]
    pub id: String,
    /// The provider's id for the disk.
    #[serde(rename = "ExternalSourceVolumeID")]
    pub external_volume_id: String,
    /// Its size, or 0 if that is unknown.
    pub size_bytes: u64,
    /// When it was taken.
    #[serde(deserialize_with = "decode::time_in_seconds")]
    pub create_time: Option<SystemTime>,
    /// Whether a volume can be made from it yet.
    pub is_ready: bool,
}
