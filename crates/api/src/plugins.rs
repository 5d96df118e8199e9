//! CSI plugins: the tasks that speak to storage providers.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::allocations::Allocation;
use crate::{Client, QueryOptions, Reply, Result};

/// The routes about plugins; see [`Client::plugins`].
#[derive(Clone, Debug)]
pub struct Plugins(pub(crate) Client);

impl Plugins {
    /// Lists plugins by id.
    pub async fn list(&self, options: &QueryOptions) -> Result<Reply<Vec<Plugin>>> {
        self.0.get(&["plugins"], &options.clone().param("type", "csi")).await
    }

    /// Reads a plugin.
    pub async fn info(&self, id: &str, options: &QueryOptions) -> Result<Reply<Plugin>> {
        self.0.get(&["plugin", "csi", id], options).await
    }
}

/// A plugin. Lists leave out the members that say so.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct Plugin {
    /// The id that its jobs give it.
    #[serde(rename = "ID")]
    pub id: String,
    /// Its version. Not in lists.
    pub version: String,
    /// How many of its instances work.
    #[serde(flatten)]
    pub health: PluginHealth,
    /// Its controllers, by node id. Not in lists.
    pub controllers: BTreeMap<String, PluginInstance>,
    /// Its node instances, by node id. Not in lists.
    pub nodes: BTreeMap<String, PluginInstance>,
    /// The allocations that serve it. Not in lists.
    pub allocations: Vec<Allocation>,
}

/// A plugin's instances, counted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct PluginHealth {
    /// The name that the plugin gives itself.
    pub provider: String,
    /// Whether its volumes need a controller.
    pub controller_required: bool,
    /// The controllers that answer.
    pub controllers_healthy: u64,
    /// The controllers that there should be.
    pub controllers_expected: u64,
    /// The node instances that answer.
    pub nodes_healthy: u64,
    /// The node instances that there should be.
    pub nodes_expected: u64,
}

/// One task that serves a plugin.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct PluginInstance {
    /// Its allocation.
    #[serde(rename = "AllocID")]
    pub allocation_id: String,
    /// Whether it answers, and is ready.
    pub healthy: bool,
    /// Its health, in words.
    pub health_description: String,
    /// What it can do, if it is a controller.
    #[serde(rename = "ControllerInfo")]
    pub abilities: Option<ControllerAbilities>,
}

/// What a controller can do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct ControllerAbilities {
    /// Make and delete disks.
    pub supports_create_delete: bool,
    /// Attach disks to nodes, and take them away.
    pub supports_attach_detach: bool,
    /// Make a disk as a copy of another.
    pub supports_clone: bool,
    /// List the provider's disks.
    pub supports_list_volumes: bool,
    /// Make and delete snapshots.
    pub supports_create_delete_snapshot: bool,
    /// List the provider's snapshots.
    pub supports_list_snapshots: bool,
}
