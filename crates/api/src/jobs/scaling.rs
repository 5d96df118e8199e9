//! The counts of a job's groups, and the policies that an autoscaler reads.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{JobUpdate, Jobs};
use crate::{QueryOptions, Reply, Result, WriteOptions, decode};

impl Jobs {
    /// Sets a group's count, or only records an event about it.
    pub async fn scale(
        &self,
        id: &str,
        request: &ScaleRequest,
        options: &WriteOptions,
    ) -> Result<JobUpdate> {
        let body = json!({
            "Target": {"Job": id, "Group": request.group},
            "Count": request.count,
            "Message": request.message,
            "Error": request.is_error,
            "Meta": request.meta,
            "PolicyOverride": request.override_policy,
            "JobModifyIndex": request.check_index,
        });
        self.0.put(&["job", id, "scale"], &body, options).await
    }

    /// Reads the counts and recent scaling events of a job's groups.
    pub async fn scale_status(
        &self,
        id: &str,
        options: &QueryOptions,
    ) -> Result<Reply<ScaleStatus>> {
        self.0.get(&["job", id, "scale"], options).await
    }

    /// Lists scaling policies, without their bounds and settings. The parameters `job` and `type`
    /// narrow the list.
    pub async fn scaling_policies(
        &self,
        options: &QueryOptions,
    ) -> Result<Reply<Vec<ScalingPolicy>>> {
        self.0.get(&["scaling", "policies"], options).await
    }

    /// Reads a scaling policy.
    pub async fn scaling_policy(
        &self,
        id: &str,
        options: &QueryOptions,
    ) -> Result<Reply<ScalingPolicy>> {
        self.0.get(&["scaling", "policy", id], options).await
    }
}

/// How to scale a group; see [`Jobs::scale`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ScaleRequest {
    group: String,
    count: Option<u64>,
    message: String,
    is_error: bool,
    meta: BTreeMap<String, Value>,
    override_policy: bool,
    check_index: u64,
}

impl ScaleRequest {
    /// With no count, it only records an event.
    pub fn new(group: impl Into<String>, count: Option<u64>) -> Self {
        Self { group: group.into(), count, ..Self::default() }
    }

    /// Says why, in the event.
    pub fn message(mut self, message: impl Into<String>) -> Self {
        self.message = message.into();
        self
    }

    /// Marks an event with no count as a failure.
    pub fn error(mut self, is_error: bool) -> Self {
        self.is_error = is_error;
        self
    }

    /// Adds to the event's data.
    pub fn meta(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.meta.insert(key.into(), value.into());
        self
    }

    /// Passes the bounds of the group's `scaling` block.
    pub fn override_policy(mut self, pass: bool) -> Self {
        self.override_policy = pass;
        self
    }

    /// Succeeds only if [`super::Job::job_modify_index`] is still `index`; 0 is no check.
    pub fn check_index(mut self, index: u64) -> Self {
        self.check_index = index;
        self
    }
}

/// How a job's groups are scaled.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct ScaleStatus {
    /// The index at which the job's specification last changed.
    pub job_modify_index: u64,
    /// Whether the job has been told to stop.
    pub job_stopped: bool,
    /// Its groups, by name.
    pub task_groups: BTreeMap<String, GroupScale>,
}

/// How one group is scaled. It counts the allocations that are meant to run.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct GroupScale {
    /// The group's count.
    pub desired: u64,
    /// Those with a node.
    pub placed: u64,
    /// Those that run.
    pub running: u64,
    /// Those judged healthy.
    pub healthy: u64,
    /// Those judged unhealthy.
    pub unhealthy: u64,
    /// The last few events, newest first.
    pub events: Vec<ScalingEvent>,
}

/// A change of a group's count, or a note on why there was none.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct ScalingEvent {
    /// When it happened.
    #[serde(deserialize_with = "decode::time")]
    pub time: Option<SystemTime>,
    /// The new count, if one was set.
    pub count: Option<u64>,
    /// The count until then.
    pub previous_count: u64,
    /// Why, in words.
    pub message: String,
    /// Whether it records a failure.
    pub error: bool,
    /// Its sender's own data.
    pub meta: BTreeMap<String, Value>,
    /// The evaluation that carried it out.
    #[serde(rename = "EvalID", deserialize_with = "decode::non_empty")]
    pub eval_id: Option<String>,
}

/// A group's `scaling` block.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct ScalingPolicy {
    /// Its id, which lasts for as long as the group has such a block.
    #[serde(rename = "ID")]
    pub id: String,
    /// Whether an autoscaler should act on it. Never so while the job is stopped.
    pub enabled: bool,
    /// What is scaled: `horizontal` for a count.
    #[serde(rename = "Type")]
    pub kind: String,
    /// Its `Namespace`, `Job` and `Group`.
    pub target: BTreeMap<String, String>,
    /// The least count.
    pub min: u64,
    /// The greatest count.
    pub max: u64,
    /// The autoscaler's settings.
    pub policy: BTreeMap<String, Value>,
    /// The index at which it was created.
    pub create_index: u64,
    /// The index at which it last changed.
    pub modify_index: u64,
}
