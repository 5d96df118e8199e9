//! CSI volumes, and what their providers tell. No view has a secret or a mount flag.

use std::collections::BTreeMap;

use decamp_model::job::MountOptions;
use decamp_model::{
    AllocId, AttachStage, Attachment, Capability, Claim, ClaimStage, Index, NodeId,
    ProviderSnapshot, ProviderVolume, Volume,
};
use decamp_state::State;
use serde::Serialize;

use crate::alloc;
use crate::encode::{List, NULL, OrEmpty, rfc3339};
use crate::plugin::{Health, health, topologies};

/// Stands for a volume's mount flags, which may hold credentials.
pub(crate) const REDACTED: &str = "[REDACTED]";

/// Says what the volume's attachment to a node is waiting for.
pub type Holdup = fn(&State, &Volume, NodeId) -> Option<String>;

pub fn stub(volume: &Volume, plugin: &Health<'_>) -> impl Serialize {
    let spec = &volume.spec;
    let in_use = volume.claims().next().map(|(_, _, claim)| claim.usage.capability);
    object! {
        ..health(plugin),
        ID: &spec.key.id,
        Namespace: &spec.key.namespace,
        Name: &spec.name,
        ExternalID: &spec.external_id,
        PluginID: &spec.plugin,
        Topologies: topologies(&spec.topologies),
        AccessMode: OrEmpty(in_use.map(|it| it.access.name())),
        AttachmentMode: OrEmpty(in_use.map(|it| it.attachment.name())),
        CurrentReaders: holders(volume, true).len(),
        CurrentWriters: holders(volume, false).len(),
        Schedulable: plugin.can_mount(),
        ResourceExhausted: NULL,
        CreateIndex: volume.create_index,
        ModifyIndex: volume.modify_index,
        CreateTime: volume.created_at,
        ModifyTime: volume.modified_at,
    }
}

pub fn full(state: &State, volume: &Volume, plugin: &Health<'_>, holdup: Holdup) -> impl Serialize {
    let spec = &volume.spec;
    let has_wishes = !(spec.required_topologies.is_empty() && spec.preferred_topologies.is_empty());
    let claimants = volume.claims().filter_map(|(_, id, _)| state.alloc(id).map(|alloc| &**alloc));
    object! {
        ..stub(volume, plugin),
        ProviderVersion: plugin.version,
        Capacity: spec.capacity,
        RequestedCapacityMin: spec.capacity_min,
        RequestedCapacityMax: spec.capacity_max,
        RequestedCapabilities: List(spec.capabilities.iter().copied().map(capability)),
        RequestedTopologies: has_wishes.then(|| object! {
            Required: topologies(&spec.required_topologies),
            Preferred: topologies(&spec.preferred_topologies),
        }),
        MountOptions: mount_options(&spec.mount_options),
        Secrets: NULL,
        Parameters: &spec.parameters,
        Context: &spec.context,
        SnapshotID: &spec.snapshot_id,
        CloneID: &spec.clone_id,
        ReadAllocs: holders(volume, true),
        WriteAllocs: holders(volume, false),
        Allocations: alloc::stubs(state, claimants),
        Claims: claims(state, volume, holdup),
    }
}

/// The reply to a registration or a creation.
pub fn written(index: Index, volumes: impl Serialize) -> impl Serialize {
    object! { Index: index, Volumes: volumes, Warnings: "" }
}

/// As in Nomad, only the keys say anything.
fn holders(volume: &Volume, read_only: bool) -> BTreeMap<AllocId, ()> {
    let claims = volume.claims().filter(|(_, _, claim)| claim.usage.read_only == read_only);
    claims.map(|(_, alloc, _)| (alloc, NULL)).collect()
}

fn capability(Capability { access, attachment }: Capability) -> impl Serialize {
    object! { AccessMode: access.name(), AttachmentMode: attachment.name() }
}

fn mount_options(options: &MountOptions) -> impl Serialize {
    let flags = (!options.mount_flags.is_empty()).then_some([REDACTED]);
    object! { FSType: &options.fs_type, MountFlags: flags }
}

/// Every claim, and after them the allocations that wait for one.
fn claims(state: &State, volume: &Volume, holdup: Holdup) -> impl Serialize {
    let mut rows = Vec::new();
    for (&node, attachment) in &volume.attachments {
        let detail = holdup(state, volume, node);
        for (&alloc, claim) in &attachment.claims {
            let (stage, failure) = (stage(attachment, claim), attachment.failure.as_ref());
            // What another claim on its node waits for does not hold up this one.
            let is_busy = stage != "published";
            let detail = detail.clone().filter(|_| is_busy);
            rows.push((alloc, node, stage, detail, failure.filter(|_| is_busy)));
        }
    }
    let is_waiting = |node, alloc| {
        volume.attachments.get(&node).is_none_or(|it| !it.claims.contains_key(&alloc))
    };
    let wanted = state.users_of(&volume.spec.key).filter(|alloc| alloc.is_wanted());
    let waiting = wanted.filter(|alloc| is_waiting(alloc.node, alloc.id));
    rows.extend(waiting.map(|alloc| (alloc.id, alloc.node, "waiting", None, None)));

    Vec::from_iter(rows.into_iter().map(|(alloc, node, stage, detail, failure)| {
        object! {
            AllocID: alloc,
            NodeID: node,
            Stage: stage,
            Detail: OrEmpty(detail),
            Error: OrEmpty(failure.map(|it| &it.message)),
            Attempts: failure.map_or(0, |it| it.attempts),
            RetryAt: failure.map(|it| rfc3339(it.retry_at)),
        }
    }))
}

fn stage(attachment: &Attachment, claim: &Claim) -> &'static str {
    match (attachment.stage, claim.stage) {
        _ if attachment.fenced => "fenced",
        (AttachStage::Attaching, _) => "attaching",
        (AttachStage::Staging, _) => "staging",
        (AttachStage::Staged, ClaimStage::Publishing) => "publishing",
        (AttachStage::Staged, ClaimStage::Published) => "published",
        (AttachStage::Staged, ClaimStage::Unpublishing | ClaimStage::Unpublished) => "unpublishing",
        (AttachStage::Unstaging, _) => "unstaging",
        (AttachStage::Detaching, _) => "detaching",
    }
}

/// A page of the provider's own list.
pub fn external(volumes: &[ProviderVolume], next_token: &str) -> impl Serialize {
    let volumes = volumes.iter().map(|volume| {
        object! {
            ExternalID: &volume.external_id,
            CapacityBytes: volume.capacity,
            VolumeContext: &volume.context,
            PublishedExternalNodeIDs: &volume.attached_to,
        }
    });
    object! { Volumes: List(volumes), NextToken: next_token }
}

/// `name` and `volume` are known only to the request that made the snapshot.
pub fn snapshot(it: ProviderSnapshot, plugin: &str, name: &str, volume: &str) -> impl Serialize {
    object! {
        ID: it.id,
        Name: name,
        PluginID: plugin,
        SourceVolumeID: volume,
        ExternalSourceVolumeID: it.external_id,
        SizeBytes: it.size,
        CreateTime: it.created_at.as_secs(),
        IsReady: it.ready,
    }
}

pub fn snapshots(snapshots: impl Serialize, next_token: &str) -> impl Serialize {
    object! { Snapshots: snapshots, NextToken: next_token }
}
