//! A controller's calls about the provider's volumes and snapshots.

use std::collections::BTreeMap;

use decamp_model::{
    ControllerAbilities, Duration, FaultKind, Page, PluginAnswer, PluginFault, PluginReply,
    ProviderSnapshot, ProviderVolume, Secrets, Timestamp, VolumeSpec,
};

use crate::grpc::fault;
use crate::messages::{
    CapacityRange, ContentSource, CreateSnapshot, CreateVolume, Delete, List, Snapshot,
    SnapshotEntry, Snapshots, Topology, TopologyRequirement, Validate, Validated, Volume,
    VolumeCapability, VolumeEntry, Volumes,
};
use crate::{CALL_WAIT, Plugin};

impl Plugin {
    pub(crate) async fn validate(&self, volume: &VolumeSpec) -> PluginAnswer {
        let request = Validate {
            volume_id: volume.external_id.clone(),
            volume_context: volume.context.clone(),
            capabilities: capabilities(volume),
            parameters: volume.parameters.clone(),
            secrets: volume.secrets.0.clone(),
        };
        let reply: Validated =
            self.call("Controller/ValidateVolumeCapabilities", request, CALL_WAIT).await?;
        let confirms = |wanted: &VolumeCapability| {
            reply.confirmed.iter().flat_map(|it| &it.capabilities).any(|it| it.is_like(wanted))
        };
        // Many plugins answer with nothing at all, which is no objection.
        if reply == Validated::default() || capabilities(volume).iter().all(confirms) {
            return Ok(PluginReply::Done);
        }
        let cause = format!("the plugin does not confirm these capabilities: {}", reply.message);
        Err(fault(FaultKind::Permanent, cause.trim_end_matches([':', ' '])))
    }

    pub(crate) async fn create(&self, can: ControllerAbilities, spec: &VolumeSpec) -> PluginAnswer {
        require(can.create_delete, "create volumes")?;
        require(can.clone || spec.clone_id.is_empty(), "clone volumes")?;
        let given = |id: &String| Some(id.clone()).filter(|id| !id.is_empty());
        let listed = |all: &[decamp_model::Topology]| {
            all.iter().map(|segments| Topology { segments: segments.clone() }).collect()
        };
        let name = if spec.name.is_empty() { spec.key.id.as_str() } else { &spec.name };
        let request = CreateVolume {
            name: name.to_owned(),
            capacity_range: unless_empty(CapacityRange {
                required_bytes: spec.capacity_min,
                limit_bytes: spec.capacity_max,
            }),
            capabilities: capabilities(spec),
            parameters: spec.parameters.clone(),
            secrets: spec.secrets.0.clone(),
            content_source: unless_empty(ContentSource {
                snapshot: given(&spec.snapshot_id),
                volume: given(&spec.clone_id),
            }),
            accessibility: unless_empty(TopologyRequirement {
                requisite: listed(&spec.required_topologies),
                preferred: listed(&spec.preferred_topologies),
            }),
        };
        let made = volume_of(self.call("Controller/CreateVolume", request, CALL_WAIT).await?);
        require(!made.external_id.is_empty(), "name the volume that it created")?;
        Ok(PluginReply::Volume(made))
    }

    pub(crate) async fn delete(
        &self,
        can: ControllerAbilities,
        id: &str,
        secrets: &Secrets,
    ) -> PluginAnswer {
        require(can.create_delete, "delete volumes")?;
        self.order("Controller/DeleteVolume", deletion(id, secrets)).await
    }

    pub(crate) async fn list_volumes(&self, can: ControllerAbilities, page: &Page) -> PluginAnswer {
        require(can.list_volumes, "list volumes")?;
        let request = listing(page, &Secrets::default());
        let Volumes { entries, next_token } =
            self.call("Controller/ListVolumes", request, CALL_WAIT).await?;
        let volumes = entries.into_iter().map(volume_of).collect();
        Ok(PluginReply::Volumes { volumes, next_token })
    }

    pub(crate) async fn create_snapshot(
        &self,
        can: ControllerAbilities,
        volume_id: &str,
        name: &str,
        parameters: &BTreeMap<String, String>,
        secrets: &Secrets,
    ) -> PluginAnswer {
        require(can.create_delete_snapshot, "create snapshots")?;
        let request = CreateSnapshot {
            source_volume_id: volume_id.to_owned(),
            name: name.to_owned(),
            secrets: secrets.0.clone(),
            parameters: parameters.clone(),
        };
        let made = snapshot_of(self.call("Controller/CreateSnapshot", request, CALL_WAIT).await?);
        require(!made.id.is_empty(), "name the snapshot that it created")?;
        Ok(PluginReply::Snapshot(made))
    }

    pub(crate) async fn delete_snapshot(
        &self,
        can: ControllerAbilities,
        id: &str,
        secrets: &Secrets,
    ) -> PluginAnswer {
        require(can.create_delete_snapshot, "delete snapshots")?;
        self.order("Controller/DeleteSnapshot", deletion(id, secrets)).await
    }

    pub(crate) async fn list_snapshots(
        &self,
        can: ControllerAbilities,
        page: &Page,
        secrets: &Secrets,
    ) -> PluginAnswer {
        require(can.list_snapshots, "list snapshots")?;
        let Snapshots { entries, next_token } =
            self.call("Controller/ListSnapshots", listing(page, secrets), CALL_WAIT).await?;
        let snapshots = entries.into_iter().map(snapshot_of).collect();
        Ok(PluginReply::Snapshots { snapshots, next_token })
    }
}

fn require(holds: bool, deed: &str) -> Result<(), PluginFault> {
    holds
        .then_some(())
        .ok_or_else(|| fault(FaultKind::Permanent, format!("the plugin does not {deed}")))
}

/// The specification forbids an optional message that says nothing.
fn unless_empty<T: Default + PartialEq>(message: T) -> Option<T> {
    (message != T::default()).then_some(message)
}

fn capabilities(volume: &VolumeSpec) -> Vec<VolumeCapability> {
    volume.capabilities.iter().map(|&it| VolumeCapability::new(it, &volume.mount_options)).collect()
}

fn deletion(id: &str, secrets: &Secrets) -> Delete {
    Delete { id: id.to_owned(), secrets: secrets.0.clone() }
}

fn listing(page: &Page, secrets: &Secrets) -> List {
    let max_entries = page.size.try_into().unwrap_or(i32::MAX);
    List { max_entries, starting_token: page.token.clone(), secrets: secrets.0.clone() }
}

fn volume_of(entry: VolumeEntry) -> ProviderVolume {
    let Volume { capacity_bytes, volume_id, volume_context, accessible_topology } =
        entry.volume.unwrap_or_default();
    ProviderVolume {
        external_id: volume_id,
        capacity: capacity_bytes,
        context: volume_context,
        topologies: accessible_topology.into_iter().map(|it| it.segments).collect(),
        attached_to: entry.status.unwrap_or_default().published_node_ids,
    }
}

fn snapshot_of(entry: SnapshotEntry) -> ProviderSnapshot {
    let Snapshot { size_bytes, snapshot_id, source_volume_id, creation_time, ready_to_use } =
        entry.snapshot.unwrap_or_default();
    let time = creation_time.unwrap_or_default();
    let nanos = time.seconds.saturating_mul(1_000_000_000).saturating_add(time.nanos.into());
    ProviderSnapshot {
        id: snapshot_id,
        external_id: source_volume_id,
        size: size_bytes,
        created_at: Timestamp::default() + Duration::from_nanos(nanos),
        ready: ready_to_use,
    }
}
