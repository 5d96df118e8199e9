//! CSI volumes, and the claims that allocations have on them.
//!
//! A claim is held through an attachment of the volume to one node. Each stage of either names the
//! plugin call that is due and may already have been sent, so a new leader simply sends it again.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::job::{MountOptions, VolumeRequest};
use crate::{AllocId, Index, Name, NodeId, Timestamp};

/// Names a volume: ids are unique only within a namespace.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct VolumeKey {
    pub namespace: Name,
    pub id: Name,
}

impl VolumeKey {
    pub fn new(namespace: impl Into<Name>, id: impl Into<Name>) -> Self {
        Self { namespace: namespace.into(), id: id.into() }
    }
}

/// Where something is, in a storage provider's terms, such as its zone.
pub type Topology = BTreeMap<String, String>;

/// Credentials for a plugin. They cannot be printed.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Secrets(pub BTreeMap<String, String>);

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

/// What the operator and the provider say about a volume.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct VolumeSpec {
    pub key: VolumeKey,
    pub name: String,
    pub plugin: Name,
    /// The provider's id for it.
    pub external_id: String,
    /// The ways in which jobs may use it.
    pub capabilities: Vec<Capability>,
    pub mount_options: MountOptions,
    pub secrets: Secrets,
    pub parameters: BTreeMap<String, String>,
    pub context: BTreeMap<String, String>,
    /// In bytes, like the next two; 0 if unknown.
    pub capacity: i64,
    pub capacity_min: i64,
    pub capacity_max: i64,
    pub snapshot_id: String,
    pub clone_id: String,
    pub required_topologies: Vec<Topology>,
    pub preferred_topologies: Vec<Topology>,
    /// Where it can be attached. Empty means anywhere.
    pub topologies: Vec<Topology>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Volume {
    pub spec: VolumeSpec,
    pub attachments: BTreeMap<NodeId, Attachment>,
    pub create_index: Index,
    /// Also its epoch, and the generation that calls to its plugin carry.
    pub modify_index: Index,
    pub created_at: Timestamp,
    pub modified_at: Timestamp,
}

impl Volume {
    /// The claims that keep others away: all but those whose attachment has been fenced.
    pub fn claims(&self) -> impl Iterator<Item = (NodeId, AllocId, &Claim)> {
        let binding = self.attachments.iter().filter(|(_, attachment)| !attachment.fenced);
        binding.flat_map(|(&node, it)| it.claims.iter().map(move |(&id, claim)| (node, id, claim)))
    }
}

/// A volume on one node. It holds all that its release needs, so it can outlive its node, its
/// allocations and the plugin instance that made it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    pub stage: AttachStage,
    /// The provider's id for the node.
    pub provider_node: String,
    pub usage: Usage,
    /// Whether the plugin attaches through its controller. Only such a plugin can take a disk from
    /// a node that does not answer.
    pub by_controller: bool,
    /// What the controller told the node plugin about the attachment.
    pub publish_context: BTreeMap<String, String>,
    /// The boot in which the node's mounts were made. None survives another.
    pub boot_id: String,
    /// Never empty: the last claim stays until the volume is detached.
    pub claims: BTreeMap<AllocId, Claim>,
    /// The node's stages of the release are done.
    pub unstaged: bool,
    /// The disk was taken while the node was away. What is left is to tidy up when it returns.
    pub fenced: bool,
    /// An operator has vouched that nothing on the node writes to it.
    pub forced: bool,
    /// Why the call that is due last failed.
    pub failure: Option<CallFailure>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AttachStage {
    Attaching,
    Staging,
    Staged,
    Unstaging,
    Detaching,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub stage: ClaimStage,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ClaimStage {
    Publishing,
    Published,
    Unpublishing,
    Unpublished,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CallFailure {
    /// The call's name and the plugin's own words.
    pub message: String,
    pub attempts: u32,
    pub at: Timestamp,
    pub retry_at: Timestamp,
}

/// How an allocation uses a volume.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub capability: Capability,
    pub read_only: bool,
    pub mount_options: MountOptions,
}

impl Usage {
    /// Nothing if the request's modes are not valid. The job's mount options win over the volume's.
    pub fn of(request: &VolumeRequest, volume: &VolumeSpec) -> Option<Self> {
        let access = AccessMode::from_name(&request.access_mode)?;
        let attachment = AttachmentMode::from_name(&request.attachment_mode)?;
        let mut mount_options = volume.mount_options.clone();
        if let Some(own) = &request.mount_options {
            if !own.fs_type.is_empty() {
                mount_options.fs_type.clone_from(&own.fs_type);
            }
            if !own.mount_flags.is_empty() {
                mount_options.mount_flags.clone_from(&own.mount_flags);
            }
        }
        let read_only = request.read_only || !access.allows_writing();
        Some(Self { capability: Capability { access, attachment }, read_only, mount_options })
    }

    /// Whether two allocations may use one volume in these ways at the same time.
    pub fn goes_with(&self, other: &Self) -> bool {
        self.capability == other.capability
            && match self.capability.access {
                AccessMode::SingleNodeReaderOnly | AccessMode::SingleNodeWriter => false,
                AccessMode::MultiNodeSingleWriter => self.read_only || other.read_only,
                AccessMode::MultiNodeReaderOnly | AccessMode::MultiNodeMultiWriter => true,
            }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Capability {
    pub access: AccessMode,
    pub attachment: AttachmentMode,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum AccessMode {
    SingleNodeReaderOnly,
    #[default]
    SingleNodeWriter,
    MultiNodeReaderOnly,
    MultiNodeSingleWriter,
    MultiNodeMultiWriter,
}

impl AccessMode {
    pub const ALL: [Self; 5] = [
        Self::SingleNodeReaderOnly,
        Self::SingleNodeWriter,
        Self::MultiNodeReaderOnly,
        Self::MultiNodeSingleWriter,
        Self::MultiNodeMultiWriter,
    ];

    pub const fn name(self) -> &'static str {
        match self {
            Self::SingleNodeReaderOnly => "single-node-reader-only",
            Self::SingleNodeWriter => "single-node-writer",
            Self::MultiNodeReaderOnly => "multi-node-reader-only",
            Self::MultiNodeSingleWriter => "multi-node-single-writer",
            Self::MultiNodeMultiWriter => "multi-node-multi-writer",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|mode| mode.name() == name)
    }

    pub const fn allows_writing(self) -> bool {
        !matches!(self, Self::SingleNodeReaderOnly | Self::MultiNodeReaderOnly)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum AttachmentMode {
    #[default]
    FileSystem,
    BlockDevice,
}

impl AttachmentMode {
    pub const ALL: [Self; 2] = [Self::FileSystem, Self::BlockDevice];

    pub const fn name(self) -> &'static str {
        match self {
            Self::FileSystem => "file-system",
            Self::BlockDevice => "block-device",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|mode| mode.name() == name)
    }
}

/// A CSI volume that an allocation was placed with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VolumeUse {
    /// The name of the group's `volume` block.
    pub label: Name,
    pub volume: VolumeKey,
    pub plugin: Name,
    pub usage: Usage,
    /// Published for this allocation in the node's present boot. No task starts before.
    pub mounted: bool,
    /// Why it is not mounted, if a call has failed.
    pub error: Option<String>,
}

/// A folder that a node offers to jobs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostVolume {
    pub path: String,
    pub read_only: bool,
}

/// A volume that a node has staged or published, or has begun to, by its own records.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeldVolume {
    pub volume: VolumeKey,
    pub provider_node: String,
    pub by_controller: bool,
    pub usage: Usage,
    /// The allocations for which it is published.
    pub allocs: Vec<AllocId>,
}

impl VolumeRequest {
    pub fn is_csi(&self) -> bool {
        self.kind == "csi"
    }

    /// The volume that the allocation in `slot` gets.
    pub fn source_for(&self, slot: u32) -> Name {
        if self.per_alloc {
            format!("{}[{slot}]", self.source).into()
        } else {
            (&self.source).into()
        }
    }
}
