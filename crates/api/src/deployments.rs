//! Deployments: the rollout of one version of a job.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::allocations::Allocation;
use crate::decode::{self, open_enum};
use crate::{Client, QueryOptions, Reply, Result, WriteOptions};

/// The routes about deployments; see [`Client::deployments`].
#[derive(Clone, Debug)]
pub struct Deployments(pub(crate) Client);

impl Deployments {
    /// Lists deployments, newest first.
    pub async fn list(&self, options: &QueryOptions) -> Result<Reply<Vec<Deployment>>> {
        let reply = self.0.get::<Vec<Deployment>>(&["deployments"], options).await?;
        Ok(reply.newest_first(|entry| entry.create_index))
    }

    /// Lists the deployments whose id begins with `prefix`, newest first.
    pub async fn prefix_list(
        &self,
        prefix: &str,
        options: &QueryOptions,
    ) -> Result<Reply<Vec<Deployment>>> {
        let mut reply = self.list(&options.clone().uuid_prefix(prefix)).await?;
        reply.value.retain(|entry| entry.id.starts_with(prefix));
        Ok(reply)
    }

    /// Reads a deployment.
    pub async fn info(&self, id: &str, options: &QueryOptions) -> Result<Reply<Deployment>> {
        self.0.get(&["deployment", id], options).await
    }

    /// Lists a deployment's allocations, newest first.
    pub async fn allocations(
        &self,
        id: &str,
        options: &QueryOptions,
    ) -> Result<Reply<Vec<Allocation>>> {
        let reply =
            self.0.get::<Vec<Allocation>>(&["deployment", "allocations", id], options).await?;
        Ok(reply.newest_first(|alloc| alloc.create_index))
    }

    /// Promotes the canaries of every group, which must be healthy.
    pub async fn promote(&self, id: &str, options: &WriteOptions) -> Result<DeploymentUpdate> {
        self.steer("promote", id, json!({"All": true}), options).await
    }

    /// Promotes the canaries of some groups.
    pub async fn promote_groups(
        &self,
        id: &str,
        groups: &[String],
        options: &WriteOptions,
    ) -> Result<DeploymentUpdate> {
        self.steer("promote", id, json!({"Groups": groups}), options).await
    }

    /// Has a deployment place nothing more until it is resumed.
    pub async fn pause(&self, id: &str, options: &WriteOptions) -> Result<DeploymentUpdate> {
        self.steer("pause", id, json!({"Pause": true}), options).await
    }

    /// Lets a paused deployment go on.
    pub async fn resume(&self, id: &str, options: &WriteOptions) -> Result<DeploymentUpdate> {
        self.steer("pause", id, json!({"Pause": false}), options).await
    }

    /// Ends a deployment as failed. With `auto_revert`, the last stable version comes back.
    pub async fn fail(&self, id: &str, options: &WriteOptions) -> Result<DeploymentUpdate> {
        self.steer("fail", id, json!({}), options).await
    }

    async fn steer(
        &self,
        verb: &str,
        id: &str,
        mut body: Value,
        options: &WriteOptions,
    ) -> Result<DeploymentUpdate> {
        body["DeploymentID"] = id.into();
        self.0.put(&["deployment", verb, id], &body, options).await
    }
}

/// The result of a write to a deployment.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct DeploymentUpdate {
    /// The index of the write.
    pub index: u64,
    /// The evaluation that carries it out, if it needs one.
    #[serde(rename = "EvalID", deserialize_with = "decode::non_empty")]
    pub eval_id: Option<String>,
    /// The version of the job that a failure brought back.
    pub reverted_job_version: Option<u64>,
}

open_enum! {
    /// How far a deployment has come.
    DeploymentStatus {
        /// It has yet to begin.
        Pending = "pending",
        /// It is in progress.
        Running = "running",
        /// An operator has paused it.
        Paused = "paused",
        /// Every allocation became healthy.
        Successful = "successful",
        /// It missed a deadline, or an operator failed it.
        Failed = "failed",
        /// The job was changed or stopped first.
        Cancelled = "cancelled",
    }
}

impl DeploymentStatus {
    /// Whether the deployment has ended.
    pub fn is_terminal(&self) -> bool {
        matches!(self, Self::Successful | Self::Failed | Self::Cancelled)
    }
}

/// A deployment.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct Deployment {
    /// Its id.
    #[serde(rename = "ID")]
    pub id: String,
    /// The namespace of its job.
    pub namespace: String,
    /// Its job.
    #[serde(rename = "JobID")]
    pub job_id: String,
    /// The version that it rolls out.
    pub job_version: u64,
    /// How far it has come.
    pub status: DeploymentStatus,
    /// The same in words.
    pub status_description: String,
    /// The progress of each group, by name.
    pub task_groups: BTreeMap<String, GroupRollout>,
    /// The index at which it was created.
    pub create_index: u64,
    /// The index at which it last changed.
    pub modify_index: u64,
}

/// The progress of one group in a deployment.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct GroupRollout {
    /// The number of allocations wanted.
    pub desired_total: u64,
    /// The number of canaries wanted first.
    pub desired_canaries: u64,
    /// The number placed.
    pub placed_allocs: u64,
    /// The number judged healthy.
    pub healthy_allocs: u64,
    /// The number judged unhealthy.
    pub unhealthy_allocs: u64,
    /// Whether its canaries have been promoted.
    pub promoted: bool,
    /// Whether a failure brings back the last stable version.
    pub auto_revert: bool,
    /// When it fails, unless another allocation becomes healthy.
    #[serde(deserialize_with = "decode::time")]
    pub require_progress_by: Option<SystemTime>,
}
