//! Moving a service's allocations to nodes that suit it better. Nomad lacks these routes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{JobUpdate, Jobs};
use crate::{QueryOptions, Reply, Result, WriteOptions};

impl Jobs {
    /// Begins the moves that improve a service's spread or affinity, and lists them.
    pub async fn rebalance(
        &self,
        id: &str,
        request: &RebalanceRequest,
        options: &WriteOptions,
    ) -> Result<Rebalance> {
        let body = json!({"Plan": request.plan, "Meta": request.meta});
        self.0.put(&["job", id, "rebalance"], &body, options).await
    }

    /// Says whether a job is being rebalanced, and which moves are left.
    pub async fn rebalance_status(
        &self,
        id: &str,
        options: &QueryOptions,
    ) -> Result<Reply<Rebalance>> {
        self.0.get(&["job", id, "rebalance"], options).await
    }

    /// Stops a rebalance. What has moved stays where it is.
    pub async fn cancel_rebalance(&self, id: &str, options: &WriteOptions) -> Result<JobUpdate> {
        self.0.delete(&["job", id, "rebalance"], &[], options).await
    }
}

/// How to rebalance a job; see [`Jobs::rebalance`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct RebalanceRequest {
    plan: bool,
    meta: BTreeMap<String, String>,
}

impl RebalanceRequest {
    /// Moves each group by its own strategy, or else by the server's default.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lists the moves, and makes none.
    pub fn plan(mut self, plan: bool) -> Self {
        self.plan = plan;
        self
    }

    /// As for a drain, the key `strategy` picks how work moves.
    pub fn meta(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.meta.insert(key.into(), value.into());
        self
    }
}

/// How a job's rebalance stands.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct Rebalance {
    /// The namespace of the job.
    pub namespace: String,
    /// The job.
    #[serde(rename = "JobID")]
    pub job_id: String,
    /// The index of the write, or of the state that was read.
    pub index: u64,
    /// Whether it is in progress. It ends once the last allocation has been told to stop.
    pub running: bool,
    /// Whether the job has any spread or affinity.
    pub has_preferences: bool,
    /// The moves that would improve the job, in order.
    pub moves: Vec<Move>,
}

/// One move of a rebalance.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct Move {
    /// The allocation.
    #[serde(rename = "ID")]
    pub id: String,
    /// Its job, group and index, such as `web.api[0]`.
    pub name: String,
    /// Its group.
    pub task_group: String,
    /// The node that it leaves.
    #[serde(rename = "NodeID")]
    pub node_id: String,
    /// The name of that node.
    pub node_name: String,
    /// The node that gets its replacement.
    #[serde(rename = "ToNodeID")]
    pub to_node_id: String,
    /// The name of that node.
    pub to_node_name: String,
    /// The strategy by which it moves: `safe` or `surge`.
    pub strategy: String,
    /// What it waits on, if it is its group's next and cannot go on. Otherwise empty.
    pub detail: String,
}
