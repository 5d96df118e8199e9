//! Node pools: sets of nodes to which a job can be confined.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::jobs::JobListing;
use crate::nodes::NodeListing;
use crate::{Client, QueryOptions, Reply, Result, WriteOptions};

/// The routes about node pools; see [`Client::node_pools`].
#[derive(Clone, Debug)]
pub struct NodePools(Client);

impl Client {
    /// The routes about node pools.
    pub fn node_pools(&self) -> NodePools {
        NodePools(self.clone())
    }
}

impl NodePools {
    /// Lists pools by name.
    pub async fn list(&self, options: &QueryOptions) -> Result<Reply<Vec<NodePool>>> {
        self.0.get(&["node", "pools"], options).await
    }

    /// Reads a pool.
    pub async fn info(&self, name: &str, options: &QueryOptions) -> Result<Reply<NodePool>> {
        self.0.get(&["node", "pool", name], options).await
    }

    /// Lists the nodes in a pool.
    pub async fn nodes(
        &self,
        name: &str,
        options: &QueryOptions,
    ) -> Result<Reply<Vec<NodeListing>>> {
        self.0.get(&["node", "pool", name, "nodes"], options).await
    }

    /// Lists the jobs that name a pool.
    pub async fn jobs(&self, name: &str, options: &QueryOptions) -> Result<Reply<Vec<JobListing>>> {
        self.0.get(&["node", "pool", name, "jobs"], options).await
    }

    /// Creates a pool, or replaces all of the one that has its name.
    pub async fn apply(&self, pool: &NodePool, options: &WriteOptions) -> Result<()> {
        self.0.put::<IgnoredAny>(&["node", "pools"], &json!(pool), options).await.map(drop)
    }

    /// Deletes a pool. It must have no nodes, and all of its jobs must be dead.
    pub async fn delete(&self, name: &str, options: &WriteOptions) -> Result<()> {
        self.0.delete::<IgnoredAny>(&["node", "pool", name], &[], options).await.map(drop)
    }
}

/// A node pool.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct NodePool {
    /// Its name: letters, digits, `-` and `_`.
    pub name: String,
    /// What it is for.
    pub description: String,
    /// Whatever else its owners record.
    pub meta: BTreeMap<String, String>,
    /// Replaces the cluster's settings for the pool's jobs.
    pub scheduler_configuration: Option<PoolScheduling>,
    /// The index at which it was created.
    pub create_index: u64,
    /// The index at which it last changed.
    pub modify_index: u64,
}

impl NodePool {
    /// One that has only a name.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

/// A pool's own scheduler settings.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct PoolScheduling {
    /// `binpack` or `spread`; empty for the cluster's.
    pub scheduler_algorithm: String,
    /// Whether a task's `memory_max` holds; `None` for the cluster's setting.
    pub memory_oversubscription_enabled: Option<bool>,
}
