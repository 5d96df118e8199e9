//! CSI plugins: the tasks that serve them, and the calls that the leader has their nodes make.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::job::Task;
use crate::{AllocId, Index, Name, Secrets, Timestamp, Topology, Usage, VolumeKey, VolumeSpec};

/// One task that serves a plugin. It is listed from its placement until its allocation ends.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PluginInstance {
    pub id: Name,
    pub task: Name,
    pub role: PluginRole,
    /// It answers, and says that it is ready.
    pub healthy: bool,
    pub description: String,
    pub provider: String,
    pub version: String,
    /// The plugin has a controller service, in this instance or another.
    pub has_controller: bool,
    /// Present once a controller or monolith has answered.
    pub controller: Option<ControllerAbilities>,
    /// Present once a node plugin or monolith has answered.
    pub node: Option<PluginNode>,
    pub updated_at: Timestamp,
}

impl PluginInstance {
    /// What is known of `task` before it has answered; nothing if it is no plugin.
    pub fn declared_by(task: &Task) -> Option<Self> {
        let plugin = task.csi_plugin.as_ref()?;
        let role = match plugin.kind.as_str() {
            "node" => PluginRole::Node,
            "controller" => PluginRole::Controller,
            _ => PluginRole::Monolith,
        };
        let (id, task) = (Name::from(&plugin.id), Name::from(&task.name));
        Some(Self { id, task, role, description: "not started".into(), ..Self::default() })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum PluginRole {
    Node,
    Controller,
    #[default]
    Monolith,
}

impl PluginRole {
    pub const fn serves_node(self) -> bool {
        !matches!(self, Self::Controller)
    }

    pub const fn serves_controller(self) -> bool {
        !matches!(self, Self::Node)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ControllerAbilities {
    pub create_delete: bool,
    pub attach_detach: bool,
    pub attach_read_only: bool,
    pub list_volumes: bool,
    pub list_attached_nodes: bool,
    pub create_delete_snapshot: bool,
    pub list_snapshots: bool,
    pub clone: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PluginNode {
    /// The provider's id for this node.
    pub id: String,
    /// 0 for no limit.
    pub max_volumes: u64,
    pub topology: Topology,
    pub stages: bool,
}

/// A call for one plugin instance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PluginCall {
    pub alloc: AllocId,
    pub task: Name,
    /// The leader's Raft term. A node refuses a call from before the newest that it has seen.
    pub term: u64,
    pub request: PluginRequest,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum PluginRequest {
    Claim(Box<ClaimCall>),
    /// Answered with [`PluginReply::Done`] if the provider confirms all the capabilities.
    Validate(Box<VolumeSpec>),
    Create(Box<VolumeSpec>),
    Delete {
        external_id: String,
        secrets: Secrets,
    },
    ListVolumes(Page),
    CreateSnapshot {
        external_id: String,
        name: String,
        parameters: BTreeMap<String, String>,
        secrets: Secrets,
    },
    DeleteSnapshot {
        id: String,
        secrets: Secrets,
    },
    ListSnapshots(Page, Secrets),
}

/// One stage of making or releasing a claim. Every one is safe to repeat.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClaimCall {
    pub verb: ClaimVerb,
    pub volume: VolumeKey,
    /// A node makes one call at a time for a volume, and refuses one from an earlier generation
    /// than it has seen.
    pub generation: Index,
    pub external_id: String,
    pub provider_node: String,
    /// With `provider_node`, what a node must remember to tell of the attachment after a restore.
    pub by_controller: bool,
    pub usage: Usage,
    pub context: BTreeMap<String, String>,
    pub publish_context: BTreeMap<String, String>,
    pub secrets: Secrets,
}

/// A plugin that lacks a stage succeeds at it without being called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ClaimVerb {
    Attach,
    Stage,
    Publish(AllocId),
    /// The node first waits for the allocation's tasks to end: it may have been given up for lost.
    Unpublish(AllocId),
    Unstage,
    Detach,
}

impl ClaimVerb {
    /// Its name in the CSI specification.
    pub const fn rpc(self) -> &'static str {
        match self {
            Self::Attach => "ControllerPublishVolume",
            Self::Stage => "NodeStageVolume",
            Self::Publish(_) => "NodePublishVolume",
            Self::Unpublish(_) => "NodeUnpublishVolume",
            Self::Unstage => "NodeUnstageVolume",
            Self::Detach => "ControllerUnpublishVolume",
        }
    }

    pub const fn is_for_controller(self) -> bool {
        matches!(self, Self::Attach | Self::Detach)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Page {
    /// 0 for as many as the provider gives.
    pub size: u32,
    pub token: String,
}

pub type PluginAnswer = Result<PluginReply, PluginFault>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum PluginReply {
    Done,
    Attached { publish_context: BTreeMap<String, String> },
    Volume(ProviderVolume),
    Volumes { volumes: Vec<ProviderVolume>, next_token: String },
    Snapshot(ProviderSnapshot),
    Snapshots { snapshots: Vec<ProviderSnapshot>, next_token: String },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ProviderVolume {
    pub external_id: String,
    pub capacity: i64,
    pub context: BTreeMap<String, String>,
    pub topologies: Vec<Topology>,
    /// The provider's ids of the nodes that it is attached to, where the provider tells.
    pub attached_to: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ProviderSnapshot {
    pub id: String,
    pub external_id: String,
    pub size: i64,
    pub created_at: Timestamp,
    pub ready: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[error("{message}")]
pub struct PluginFault {
    pub kind: FaultKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FaultKind {
    /// No answer, or one that says the work goes on. The call may yet take effect.
    Unknown,
    /// It failed, and may succeed if tried again.
    Transient,
    /// It failed, and will until someone changes something.
    Permanent,
    /// The provider knows no such volume or node.
    NotFound,
}
