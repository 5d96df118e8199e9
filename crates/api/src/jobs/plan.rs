//! What registering a job would do, and what differs between two versions.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Jobs;
use crate::allocations::Allocation;
use crate::decode::{self, open_enum};
use crate::evaluations::PlacementFailure;
use crate::{Result, WriteOptions};

impl Jobs {
    /// Has the scheduler try a specification, and changes nothing.
    pub async fn plan(&self, spec: &Value, options: &WriteOptions) -> Result<Plan> {
        let id = spec["ID"].as_str().unwrap_or_default();
        self.0.put(&["job", id, "plan"], &json!({"Job": spec, "Diff": true}), options).await
    }
}

/// What [`Jobs::plan`] found.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct Plan {
    /// What to pass to [`super::RegisterRequest::check_index`], so that the plan is of the same job.
    pub job_modify_index: u64,
    /// How the specification differs from the current version.
    pub diff: Diff,
    /// What would become of the allocations.
    pub annotations: PlanAnnotations,
    /// The groups that would not be placed in full, and why.
    #[serde(rename = "FailedTGAllocs")]
    pub failures: BTreeMap<String, PlacementFailure>,
    /// When a periodic job would first be launched.
    #[serde(deserialize_with = "decode::time")]
    pub next_periodic_launch: Option<SystemTime>,
    /// What is doubtful about the job, in words.
    #[serde(deserialize_with = "decode::non_empty")]
    pub warnings: Option<String>,
}

/// What a plan would do to allocations.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct PlanAnnotations {
    /// The job's own, by group. A gradual update shows its first wave.
    #[serde(rename = "DesiredTGUpdates")]
    pub groups: BTreeMap<String, GroupUpdates>,
    /// Those of other jobs that would be evicted.
    #[serde(rename = "PreemptedAllocs")]
    pub preempted: Vec<Allocation>,
}

/// The number of a group's allocations that meet each fate.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct GroupUpdates {
    /// Left as they are.
    pub ignore: u64,
    /// New.
    pub place: u64,
    /// Moved off a draining node.
    pub migrate: u64,
    /// Stopped.
    pub stop: u64,
    /// Changed while they run.
    pub in_place_update: u64,
    /// Replaced.
    pub destructive_update: u64,
    /// New, as canaries.
    pub canary: u64,
    /// Evicted from other jobs to make room.
    pub preemptions: u64,
}

open_enum! {
    /// What became of a part of a job.
    Change {
        /// It is the same.
        Unchanged = "None",
        /// It is new.
        Added = "Added",
        /// It is gone.
        Deleted = "Deleted",
        /// It differs.
        Edited = "Edited",
    }
}

/// How a job, group, task or block differs between two versions.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct Diff {
    /// What became of it as a whole.
    #[serde(rename = "Type")]
    pub change: Change,
    /// The job's id, the group's or task's name, or the kind of block.
    #[serde(alias = "ID")]
    pub name: String,
    /// Its plain settings.
    pub fields: Vec<FieldDiff>,
    /// Its blocks.
    pub objects: Vec<Diff>,
    /// A job's groups.
    pub task_groups: Vec<Diff>,
    /// A group's tasks.
    pub tasks: Vec<Diff>,
    /// For a group in a plan, how many allocations meet each fate, in words.
    pub updates: BTreeMap<String, u64>,
    /// For a task in a plan, what the change forces.
    pub annotations: Vec<String>,
}

/// How one setting differs.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct FieldDiff {
    /// What became of it.
    #[serde(rename = "Type")]
    pub change: Change,
    /// Its name, such as `Count` or `Env[MODE]`.
    pub name: String,
    /// Its former value.
    pub old: String,
    /// Its new value.
    pub new: String,
    /// In a plan, what the change forces.
    pub annotations: Vec<String>,
}
