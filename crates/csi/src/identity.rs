//! Whether a plugin is ready, and what it can do.

use std::time::Duration;

use decamp_model::{
    ControllerAbilities, FaultKind, PluginFault, PluginInstance, PluginNode, PluginRole,
};
use prost::Message;

use crate::Plugin;
use crate::grpc::fault;
use crate::messages::{Capabilities, NodeInfo, PluginInfo, Probed};

const PROBE_WAIT: Duration = Duration::from_secs(10);

// The specification's numbers for a plugin's, a node's and a controller's capabilities.
const CONTROLLER_SERVICE: i32 = 1;
const STAGE_UNSTAGE_VOLUME: i32 = 1;
const CREATE_DELETE_VOLUME: i32 = 1;
const PUBLISH_UNPUBLISH_VOLUME: i32 = 2;
const LIST_VOLUMES: i32 = 3;
const CREATE_DELETE_SNAPSHOT: i32 = 5;
const LIST_SNAPSHOTS: i32 = 6;
const CLONE_VOLUME: i32 = 7;
const PUBLISH_READONLY: i32 = 8;
const LIST_VOLUMES_PUBLISHED_NODES: i32 = 10;

impl Plugin {
    /// Succeeds if the plugin is ready, which one that does not say is taken to be.
    pub async fn probe(&self) -> Result<(), PluginFault> {
        match self.ask::<Probed>("Identity/Probe").await?.ready {
            Some(false) => Err(fault(FaultKind::Transient, "the plugin says that it is not ready")),
            Some(true) | None => Ok(()),
        }
    }

    /// Probes the plugin, and fills in all that it says of itself in the role that it was given.
    pub async fn examine(&self, declared: PluginInstance) -> Result<PluginInstance, PluginFault> {
        self.probe().await?;
        let info: PluginInfo = self.ask("Identity/GetPluginInfo").await?;
        let services: Capabilities = self.ask("Identity/GetPluginCapabilities").await?;
        let role = declared.role;
        let has_controller = services.has(CONTROLLER_SERVICE) || role == PluginRole::Controller;
        let is_controller = has_controller && role.serves_controller();
        Ok(PluginInstance {
            provider: info.name,
            version: info.vendor_version,
            has_controller,
            controller: if is_controller { Some(self.controller().await?) } else { None },
            node: if role.serves_node() { Some(self.node().await?) } else { None },
            ..declared
        })
    }

    async fn controller(&self) -> Result<ControllerAbilities, PluginFault> {
        let all: Capabilities = self.ask("Controller/ControllerGetCapabilities").await?;
        Ok(ControllerAbilities {
            create_delete: all.has(CREATE_DELETE_VOLUME),
            attach_detach: all.has(PUBLISH_UNPUBLISH_VOLUME),
            attach_read_only: all.has(PUBLISH_READONLY),
            list_volumes: all.has(LIST_VOLUMES),
            list_attached_nodes: all.has(LIST_VOLUMES_PUBLISHED_NODES),
            create_delete_snapshot: all.has(CREATE_DELETE_SNAPSHOT),
            list_snapshots: all.has(LIST_SNAPSHOTS),
            clone: all.has(CLONE_VOLUME),
        })
    }

    async fn node(&self) -> Result<PluginNode, PluginFault> {
        let all: Capabilities = self.ask("Node/NodeGetCapabilities").await?;
        let info: NodeInfo = self.ask("Node/NodeGetInfo").await?;
        // To a controller, no id means all nodes.
        if info.node_id.is_empty() {
            return Err(fault(FaultKind::Permanent, "NodeGetInfo: the plugin gave no node id"));
        }
        Ok(PluginNode {
            id: info.node_id,
            max_volumes: info.max_volumes_per_node.try_into().unwrap_or(0),
            topology: info.accessible_topology.unwrap_or_default().segments,
            stages: all.has(STAGE_UNSTAGE_VOLUME),
        })
    }

    async fn ask<Reply: Message + Default + 'static>(
        &self,
        method: &str,
    ) -> Result<Reply, PluginFault> {
        let name = method.rsplit('/').next().unwrap_or(method);
        let answer = self.call(method, (), PROBE_WAIT).await;
        answer.map_err(|cause| fault(cause.kind, format!("{name}: {cause}")))
    }
}
