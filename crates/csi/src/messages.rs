//! The messages of `csi.proto`, with the fields that are used.
//!
//! Some are declared more simply than there, with the same bytes: a one-of as its fields, an enum
//! as a number, and a message whose only field is number 1 as that field's type.

use decamp_model::job::MountOptions;
use decamp_model::{AccessMode, AttachmentMode};
use prost::Message;

type Map = std::collections::BTreeMap<String, String>;

/// `ProbeResponse`.
#[derive(PartialEq, Message)]
pub struct Probed {
    #[prost(message, optional, tag = 1)]
    pub ready: Option<bool>,
}

/// `GetPluginInfoResponse`.
#[derive(PartialEq, Message)]
pub struct PluginInfo {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(string, tag = 2)]
    pub vendor_version: String,
}

/// The capabilities of a plugin, a controller or a node, which are all written alike.
#[derive(PartialEq, Message)]
pub struct Capabilities {
    #[prost(message, repeated, tag = 1)]
    pub all: Vec<Capability>,
}

impl Capabilities {
    pub fn has(&self, kind: i32) -> bool {
        self.all.iter().any(|it| it.kind == Some(kind))
    }
}

#[derive(PartialEq, Message)]
pub struct Capability {
    #[prost(message, optional, tag = 1)]
    pub kind: Option<i32>,
}

/// `NodeGetInfoResponse`.
#[derive(PartialEq, Message)]
pub struct NodeInfo {
    #[prost(string, tag = 1)]
    pub node_id: String,
    #[prost(int64, tag = 2)]
    pub max_volumes_per_node: i64,
    #[prost(message, optional, tag = 3)]
    pub accessible_topology: Option<Topology>,
}

#[derive(PartialEq, Message)]
pub struct Topology {
    #[prost(btree_map = "string, string", tag = 1)]
    pub segments: Map,
}

#[derive(PartialEq, Message)]
pub struct VolumeCapability {
    #[prost(message, optional, tag = 1)]
    pub block: Option<()>,
    #[prost(message, optional, tag = 2)]
    pub mount: Option<Mount>,
    #[prost(message, optional, tag = 3)]
    pub access_mode: Option<i32>,
}

impl VolumeCapability {
    pub fn new(capability: decamp_model::Capability, options: &MountOptions) -> Self {
        let mode = match capability.access {
            AccessMode::SingleNodeWriter => 1,
            AccessMode::SingleNodeReaderOnly => 2,
            AccessMode::MultiNodeReaderOnly => 3,
            AccessMode::MultiNodeSingleWriter => 4,
            AccessMode::MultiNodeMultiWriter => 5,
        };
        let (fs_type, mount_flags) = (options.fs_type.clone(), options.mount_flags.clone());
        let (block, mount) = match capability.attachment {
            AttachmentMode::BlockDevice => (Some(()), None),
            AttachmentMode::FileSystem => (None, Some(Mount { fs_type, mount_flags })),
        };
        Self { block, mount, access_mode: Some(mode) }
    }

    /// Whether both have the same modes. A plugin need not repeat the mount options.
    pub fn is_like(&self, other: &Self) -> bool {
        (self.access_mode, self.block) == (other.access_mode, other.block)
    }
}

#[derive(PartialEq, Message)]
pub struct Mount {
    #[prost(string, tag = 1)]
    pub fs_type: String,
    #[prost(string, repeated, tag = 2)]
    pub mount_flags: Vec<String>,
}

/// `ControllerPublishVolumeRequest`.
#[derive(PartialEq, Message)]
pub struct Attach {
    #[prost(string, tag = 1)]
    pub volume_id: String,
    #[prost(string, tag = 2)]
    pub node_id: String,
    #[prost(message, optional, tag = 3)]
    pub capability: Option<VolumeCapability>,
    #[prost(bool, tag = 4)]
    pub readonly: bool,
    #[prost(btree_map = "string, string", tag = 5)]
    pub secrets: Map,
    #[prost(btree_map = "string, string", tag = 6)]
    pub volume_context: Map,
}

/// `ControllerPublishVolumeResponse`.
#[derive(PartialEq, Message)]
pub struct Attached {
    #[prost(btree_map = "string, string", tag = 1)]
    pub publish_context: Map,
}

/// `ControllerUnpublishVolumeRequest`.
#[derive(PartialEq, Message)]
pub struct Detach {
    #[prost(string, tag = 1)]
    pub volume_id: String,
    #[prost(string, tag = 2)]
    pub node_id: String,
    #[prost(btree_map = "string, string", tag = 3)]
    pub secrets: Map,
}

/// `NodeStageVolumeRequest`.
#[derive(PartialEq, Message)]
pub struct Stage {
    #[prost(string, tag = 1)]
    pub volume_id: String,
    #[prost(btree_map = "string, string", tag = 2)]
    pub publish_context: Map,
    #[prost(string, tag = 3)]
    pub staging: String,
    #[prost(message, optional, tag = 4)]
    pub capability: Option<VolumeCapability>,
    #[prost(btree_map = "string, string", tag = 5)]
    pub secrets: Map,
    #[prost(btree_map = "string, string", tag = 6)]
    pub volume_context: Map,
}

/// `NodePublishVolumeRequest`.
#[derive(PartialEq, Message)]
pub struct Publish {
    #[prost(string, tag = 1)]
    pub volume_id: String,
    #[prost(btree_map = "string, string", tag = 2)]
    pub publish_context: Map,
    #[prost(string, tag = 3)]
    pub staging: String,
    #[prost(string, tag = 4)]
    pub target: String,
    #[prost(message, optional, tag = 5)]
    pub capability: Option<VolumeCapability>,
    #[prost(bool, tag = 6)]
    pub readonly: bool,
    #[prost(btree_map = "string, string", tag = 7)]
    pub secrets: Map,
    #[prost(btree_map = "string, string", tag = 8)]
    pub volume_context: Map,
}

/// `NodeUnpublishVolumeRequest` and `NodeUnstageVolumeRequest`.
#[derive(PartialEq, Message)]
pub struct Unmount {
    #[prost(string, tag = 1)]
    pub volume_id: String,
    #[prost(string, tag = 2)]
    pub path: String,
}

/// `ValidateVolumeCapabilitiesRequest`.
#[derive(PartialEq, Message)]
pub struct Validate {
    #[prost(string, tag = 1)]
    pub volume_id: String,
    #[prost(btree_map = "string, string", tag = 2)]
    pub volume_context: Map,
    #[prost(message, repeated, tag = 3)]
    pub capabilities: Vec<VolumeCapability>,
    #[prost(btree_map = "string, string", tag = 4)]
    pub parameters: Map,
    #[prost(btree_map = "string, string", tag = 5)]
    pub secrets: Map,
}

/// `ValidateVolumeCapabilitiesResponse`.
#[derive(PartialEq, Message)]
pub struct Validated {
    #[prost(message, optional, tag = 1)]
    pub confirmed: Option<Confirmed>,
    #[prost(string, tag = 2)]
    pub message: String,
}

#[derive(PartialEq, Message)]
pub struct Confirmed {
    #[prost(message, repeated, tag = 2)]
    pub capabilities: Vec<VolumeCapability>,
}

#[derive(PartialEq, Message)]
pub struct CreateVolume {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(message, optional, tag = 2)]
    pub capacity_range: Option<CapacityRange>,
    #[prost(message, repeated, tag = 3)]
    pub capabilities: Vec<VolumeCapability>,
    #[prost(btree_map = "string, string", tag = 4)]
    pub parameters: Map,
    #[prost(btree_map = "string, string", tag = 5)]
    pub secrets: Map,
    #[prost(message, optional, tag = 6)]
    pub content_source: Option<ContentSource>,
    #[prost(message, optional, tag = 7)]
    pub accessibility: Option<TopologyRequirement>,
}

#[derive(PartialEq, Message)]
pub struct CapacityRange {
    #[prost(int64, tag = 1)]
    pub required_bytes: i64,
    #[prost(int64, tag = 2)]
    pub limit_bytes: i64,
}

#[derive(PartialEq, Message)]
pub struct ContentSource {
    #[prost(message, optional, tag = 1)]
    pub snapshot: Option<String>,
    #[prost(message, optional, tag = 2)]
    pub volume: Option<String>,
}

#[derive(PartialEq, Message)]
pub struct TopologyRequirement {
    #[prost(message, repeated, tag = 1)]
    pub requisite: Vec<Topology>,
    #[prost(message, repeated, tag = 2)]
    pub preferred: Vec<Topology>,
}

/// `DeleteVolumeRequest` and `DeleteSnapshotRequest`.
#[derive(PartialEq, Message)]
pub struct Delete {
    #[prost(string, tag = 1)]
    pub id: String,
    #[prost(btree_map = "string, string", tag = 2)]
    pub secrets: Map,
}

/// `ListSnapshotsRequest` and, without secrets, `ListVolumesRequest`.
#[derive(PartialEq, Message)]
pub struct List {
    #[prost(int32, tag = 1)]
    pub max_entries: i32,
    #[prost(string, tag = 2)]
    pub starting_token: String,
    #[prost(btree_map = "string, string", tag = 5)]
    pub secrets: Map,
}

/// `ListVolumesResponse`.
#[derive(PartialEq, Message)]
pub struct Volumes {
    #[prost(message, repeated, tag = 1)]
    pub entries: Vec<VolumeEntry>,
    #[prost(string, tag = 2)]
    pub next_token: String,
}

/// Also `CreateVolumeResponse`.
#[derive(PartialEq, Message)]
pub struct VolumeEntry {
    #[prost(message, optional, tag = 1)]
    pub volume: Option<Volume>,
    #[prost(message, optional, tag = 2)]
    pub status: Option<VolumeStatus>,
}

#[derive(PartialEq, Message)]
pub struct Volume {
    #[prost(int64, tag = 1)]
    pub capacity_bytes: i64,
    #[prost(string, tag = 2)]
    pub volume_id: String,
    #[prost(btree_map = "string, string", tag = 3)]
    pub volume_context: Map,
    #[prost(message, repeated, tag = 5)]
    pub accessible_topology: Vec<Topology>,
}

#[derive(PartialEq, Message)]
pub struct VolumeStatus {
    #[prost(string, repeated, tag = 1)]
    pub published_node_ids: Vec<String>,
}

#[derive(PartialEq, Message)]
pub struct CreateSnapshot {
    #[prost(string, tag = 1)]
    pub source_volume_id: String,
    #[prost(string, tag = 2)]
    pub name: String,
    #[prost(btree_map = "string, string", tag = 3)]
    pub secrets: Map,
    #[prost(btree_map = "string, string", tag = 4)]
    pub parameters: Map,
}

/// `ListSnapshotsResponse`.
#[derive(PartialEq, Message)]
pub struct Snapshots {
    #[prost(message, repeated, tag = 1)]
    pub entries: Vec<SnapshotEntry>,
    #[prost(string, tag = 2)]
    pub next_token: String,
}

/// Also `CreateSnapshotResponse`.
#[derive(PartialEq, Message)]
pub struct SnapshotEntry {
    #[prost(message, optional, tag = 1)]
    pub snapshot: Option<Snapshot>,
}

#[derive(PartialEq, Message)]
pub struct Snapshot {
    #[prost(int64, tag = 1)]
    pub size_bytes: i64,
    #[prost(string, tag = 2)]
    pub snapshot_id: String,
    #[prost(string, tag = 3)]
    pub source_volume_id: String,
    #[prost(message, optional, tag = 4)]
    pub creation_time: Option<Time>,
    #[prost(bool, tag = 5)]
    pub ready_to_use: bool,
}

/// `google.protobuf.Timestamp`.
#[derive(PartialEq, Message)]
pub struct Time {
    #[prost(int64, tag = 1)]
    pub seconds: i64,
    #[prost(int32, tag = 2)]
    pub nanos: i32,
}
