//! Requests to register, create and snapshot CSI volumes. Errors use the keys of volume files.

use std::collections::BTreeMap;

use decamp_model::job::MountOptions;
use decamp_model::{
    AccessMode, AttachmentMode, Capability, Secrets, Topology, VolumeKey, VolumeSpec,
};
use serde::Deserialize;

use super::Invalid;
use crate::volume::REDACTED;

const MAX_ID_BYTES: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    /// The disk exists.
    Register,
    /// The provider is to make it.
    Create,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Volumes {
    volumes: Vec<Volume>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Volume {
    #[serde(rename = "ID")]
    id: String,
    namespace: String,
    name: String,
    #[serde(rename = "PluginID")]
    plugin_id: String,
    #[serde(rename = "ExternalID")]
    external_id: String,
    #[serde(rename = "SnapshotID")]
    snapshot_id: String,
    #[serde(rename = "CloneID")]
    clone_id: String,
    requested_capacity_min: i64,
    requested_capacity_max: i64,
    requested_capabilities: Vec<Modes>,
    requested_topologies: Wishes,
    topologies: Vec<Segments>,
    mount_options: MountOptions,
    secrets: BTreeMap<String, String>,
    parameters: BTreeMap<String, String>,
    context: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Modes {
    access_mode: String,
    attachment_mode: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Wishes {
    required: Vec<Segments>,
    preferred: Vec<Segments>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Segments {
    segments: Topology,
}

impl Volumes {
    /// `id` is the one in the path. A volume's own namespace wins over the request's.
    pub fn into_specs(
        self,
        intent: Intent,
        id: &str,
        namespace: &str,
    ) -> Result<Vec<VolumeSpec>, Invalid> {
        let specs = self.volumes.into_iter().map(|volume| {
            let spec = volume.into_spec(namespace)?;
            check(&spec, intent).map(|()| spec)
        });
        let specs = specs.collect::<Result<Vec<_>, _>>()?;
        let is_named = specs.iter().any(|spec| *spec.key.id == *id);
        require(is_named, &format!("Volumes in the body has none with the path's ID {id:?}"))?;
        Ok(specs)
    }
}

impl Volume {
    fn into_spec(self, namespace: &str) -> Result<VolumeSpec, Invalid> {
        let plain = |all: Vec<Segments>| Vec::from_iter(all.into_iter().map(|it| it.segments));
        let namespace = if self.namespace.is_empty() { namespace } else { &self.namespace };
        let capabilities = self.requested_capabilities.iter().map(Modes::capability);
        Ok(VolumeSpec {
            key: VolumeKey::new(namespace, self.id),
            name: self.name,
            plugin: self.plugin_id.into(),
            external_id: self.external_id,
            capabilities: capabilities.collect::<Result<_, _>>()?,
            mount_options: self.mount_options,
            secrets: Secrets(self.secrets),
            parameters: self.parameters,
            context: self.context,
            capacity: 0,
            capacity_min: self.requested_capacity_min,
            capacity_max: self.requested_capacity_max,
            snapshot_id: self.snapshot_id,
            clone_id: self.clone_id,
            required_topologies: plain(self.requested_topologies.required),
            preferred_topologies: plain(self.requested_topologies.preferred),
            topologies: plain(self.topologies),
        })
    }
}

impl Modes {
    fn capability(&self) -> Result<Capability, Invalid> {
        let unknown = |key, value: &str, names: &[&str]| {
            Invalid(format!("{key} must be one of {}, not {value:?}", names.join(", ")))
        };
        let Self { access_mode, attachment_mode } = self;
        let access = AccessMode::from_name(access_mode).ok_or_else(|| {
            unknown("access_mode", access_mode, &AccessMode::ALL.map(AccessMode::name))
        })?;
        let attachment = AttachmentMode::from_name(attachment_mode).ok_or_else(|| {
            let names = AttachmentMode::ALL.map(AttachmentMode::name);
            unknown("attachment_mode", attachment_mode, &names)
        })?;
        Ok(Capability { access, attachment })
    }
}

fn check(spec: &VolumeSpec, intent: Intent) -> Result<(), Invalid> {
    let (id, min, max) = (&*spec.key.id, spec.capacity_min, spec.capacity_max);
    require(
        !matches!(id, "" | "." | "..")
            && !id.contains(|c: char| c == '/' || c.is_control())
            && id.len() <= MAX_ID_BYTES,
        &format!("a volume's id must be 1 to {MAX_ID_BYTES} bytes, with no slash, not {id:?}"),
    )?;
    require(!spec.plugin.is_empty(), "the volume has no plugin_id")?;
    require(!spec.capabilities.is_empty(), "the volume needs at least one capability")?;
    require(min >= 0 && max >= 0, "capacity_min and capacity_max must not be negative")?;
    require(max == 0 || min <= max, &format!("capacity_min ({min}) is over capacity_max ({max})"))?;
    require(
        spec.snapshot_id.is_empty() || spec.clone_id.is_empty(),
        "a volume may have a snapshot_id or a clone_id, but not both",
    )?;
    require(
        !spec.mount_options.mount_flags.iter().any(|flag| flag == REDACTED),
        "mount_flags are redacted in reads; give the real ones, and the secrets too",
    )?;
    let mut wishes = spec.required_topologies.iter().chain(&spec.preferred_topologies);
    require(wishes.all(|it| !it.is_empty()), "a topology has no segments")?;
    match intent {
        Intent::Register => require(
            !spec.external_id.is_empty(),
            "the volume has no external_id; to make a new disk, use `volume create`",
        ),
        Intent::Create => {
            require(!spec.name.is_empty(), "the volume has no name, which its provider needs")?;
            require(
                spec.external_id.is_empty(),
                "a new disk's external_id is its provider's choice; for one that exists, use \
                 `volume register`",
            )
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Snapshots {
    snapshots: Vec<Snapshot>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Snapshot {
    #[serde(rename = "SourceVolumeID")]
    pub volume: String,
    pub name: String,
    pub secrets: BTreeMap<String, String>,
    pub parameters: BTreeMap<String, String>,
}

impl Snapshots {
    pub fn checked(self) -> Result<Vec<Snapshot>, Invalid> {
        require(!self.snapshots.is_empty(), "Snapshots is empty")?;
        for snapshot in &self.snapshots {
            require(!snapshot.volume.is_empty(), "a snapshot has no SourceVolumeID")?;
            require(!snapshot.name.is_empty(), "a snapshot has no Name, which its provider needs")?;
        }
        Ok(self.snapshots)
    }
}

/// Reads `X-Nomad-CSI-Secrets`. Its error quotes nothing of it.
pub fn secrets(header: &[u8]) -> Result<Secrets, Invalid> {
    let malformed = || Invalid("X-Nomad-CSI-Secrets must look like key=value,key=value".into());
    let pairs = str::from_utf8(header).map_err(|_| malformed())?.split(',');
    let pairs = pairs
        .filter(|pair| !pair.is_empty())
        .map(|pair| pair.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned())));
    pairs.collect::<Option<_>>().map(Secrets).ok_or_else(malformed)
}

fn require(holds: bool, otherwise: &str) -> Result<(), Invalid> {
    if holds { Ok(()) } else { Err(Invalid(otherwise.to_owned())) }
}
