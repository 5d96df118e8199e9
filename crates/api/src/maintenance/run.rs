//! A run's record, and the plan for one.

use std::time::{Duration, SystemTime};

use serde::Deserialize;
use serde_json::Value;

use crate::decode::{self, open_enum};

open_enum! {
    /// How far a run has come.
    RunStatus {
        /// It is in progress.
        Running = "running",
        /// It begins no drain and no work until it is resumed.
        Paused = "paused",
        /// Every node is done.
        Complete = "complete",
        /// It was called off.
        Cancelled = "cancelled",
    }
}

open_enum! {
    /// How far one node of a run has come.
    Stage {
        /// Its turn has not come.
        Waiting = "waiting",
        /// Its allocations are leaving.
        Draining = "draining",
        /// It is drained, and runs the job or waits to be released.
        Working = "working",
        /// The work is over, and it is on its way back into service.
        Returning = "returning",
        /// It is back.
        Done = "done",
        /// Something went wrong. It stays ineligible, and the run pauses.
        Failed = "failed",
    }
}

/// A run of rolling maintenance.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct Run {
    /// Its id.
    #[serde(rename = "ID")]
    pub id: String,
    /// How far it has come.
    pub status: RunStatus,
    /// Why, in words.
    pub detail: String,
    /// How many nodes may be out at once.
    pub max_parallel: u32,
    /// The attribute that nodes must share to be out together.
    #[serde(deserialize_with = "decode::non_empty")]
    pub group_by: Option<String>,
    /// Whether a node must boot again before it returns.
    pub await_reboot: bool,
    /// Its nodes.
    pub nodes: Vec<RunNode>,
    /// The index at which it was started.
    pub create_index: u64,
    /// The index at which it last changed.
    pub modify_index: u64,
    /// When it was started.
    #[serde(deserialize_with = "decode::time")]
    pub create_time: Option<SystemTime>,
    /// When it last changed.
    #[serde(deserialize_with = "decode::time")]
    pub modify_time: Option<SystemTime>,
}

/// One node of a run.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct RunNode {
    /// The node.
    #[serde(rename = "NodeID")]
    pub node_id: String,
    /// Its name.
    pub name: String,
    /// How far it has come.
    pub stage: Stage,
    /// What it waits on, or why it failed.
    pub detail: String,
    /// The copy of the run's job that was made for it.
    #[serde(rename = "JobID", deserialize_with = "decode::non_empty")]
    pub job_id: Option<String>,
}

/// What a run would do.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct RunPlan {
    /// Whether it would get through every node.
    pub feasible: bool,
    /// How long its drains would take. The work on each node comes on top.
    #[serde(deserialize_with = "decode::nanoseconds")]
    pub estimated_duration: Duration,
    /// Why it would stop short.
    pub detail: String,
    /// Its nodes.
    pub nodes: Vec<PlannedNode>,
    /// The whole plan in the API's JSON.
    #[serde(skip)]
    pub json: Value,
}

/// What a run would do with one node.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct PlannedNode {
    /// The node.
    #[serde(rename = "NodeID")]
    pub node_id: String,
    /// Its name.
    pub name: String,
    /// Its turn, from 1; or 0 if the run would never reach it.
    pub step: u32,
    /// The number of allocations that would move off it.
    pub moves: u64,
    /// Whether some group would for a time have nothing serving.
    pub outage: bool,
    /// What stands in its way, or what has the outage.
    pub detail: String,
}
