//! A job's record.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::Deserialize;
use serde_json::Value;

use crate::decode::{self, open_enum};

open_enum! {
    /// How a job is scheduled.
    JobType {
        /// It runs until it is stopped.
        Service = "service",
        /// It runs until it is done.
        Batch = "batch",
        /// It runs on every node until it is stopped.
        System = "system",
        /// It runs on every node until it is done.
        SystemBatch = "sysbatch",
    }
}

open_enum! {
    /// Whether a job has work in the cluster.
    JobStatus {
        /// Nothing has been placed yet.
        Pending = "pending",
        /// It has allocations that have not ended.
        Running = "running",
        /// All its work has ended.
        Dead = "dead",
    }
}

/// One version of a job.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct Job {
    /// Its id, unique in its namespace.
    #[serde(rename = "ID")]
    pub id: String,
    /// Its name.
    pub name: String,
    /// Its namespace.
    pub namespace: String,
    /// The periodic or parameterized job that launched it.
    #[serde(rename = "ParentID", deserialize_with = "decode::non_empty")]
    pub parent_id: Option<String>,
    /// How it is scheduled.
    #[serde(rename = "Type")]
    pub job_type: JobType,
    /// Its priority; higher goes first.
    pub priority: i32,
    /// The datacenters that it may run in.
    pub datacenters: Vec<String>,
    /// The pool that it runs in.
    pub node_pool: String,
    /// Whether it has work in the cluster.
    pub status: JobStatus,
    /// Whether it has been told to stop.
    #[serde(rename = "Stop")]
    pub stopped: bool,
    /// When it was last registered.
    #[serde(deserialize_with = "decode::time")]
    pub submit_time: Option<SystemTime>,
    /// The index at which its specification last changed.
    pub job_modify_index: u64,
    /// The number of this version, from 0.
    pub version: u64,
    /// Whether this version has been deployed with success.
    pub stable: bool,
    /// The name that this version has been given.
    pub version_tag: Option<super::VersionTag>,
    /// The whole job as the server sent it, fit to be changed and registered again.
    #[serde(skip)]
    pub spec: Value,
    /// The index at which it was created.
    pub create_index: u64,
    /// The index at which it last changed.
    pub modify_index: u64,
}

/// A job as lists show it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct JobListing {
    /// Its id, unique in its namespace.
    #[serde(rename = "ID")]
    pub id: String,
    /// Its name.
    pub name: String,
    /// Its namespace.
    pub namespace: String,
    /// The periodic or parameterized job that launched it.
    #[serde(rename = "ParentID", deserialize_with = "decode::non_empty")]
    pub parent_id: Option<String>,
    /// How it is scheduled.
    #[serde(rename = "Type")]
    pub job_type: JobType,
    /// Its priority; higher goes first.
    pub priority: i32,
    /// The datacenters that it may run in.
    pub datacenters: Vec<String>,
    /// The pool that it runs in.
    pub node_pool: String,
    /// Whether it has work in the cluster.
    pub status: JobStatus,
    /// Whether it has been told to stop.
    #[serde(rename = "Stop")]
    pub stopped: bool,
    /// When it was last registered.
    #[serde(deserialize_with = "decode::time")]
    pub submit_time: Option<SystemTime>,
    /// The index at which its specification last changed.
    pub job_modify_index: u64,
    /// Whether it launches children on a schedule.
    pub periodic: bool,
    /// Whether it can be dispatched.
    #[serde(rename = "ParameterizedJob")]
    pub parameterized: bool,
    /// Its allocations, counted.
    #[serde(rename = "JobSummary")]
    pub summary: JobSummary,
    /// The index at which it was created.
    pub create_index: u64,
    /// The index at which it last changed.
    pub modify_index: u64,
}

/// A job's allocations, counted.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct JobSummary {
    /// The counts of each group, by name.
    #[serde(rename = "Summary")]
    pub groups: BTreeMap<String, GroupSummary>,
    /// The jobs that it has launched.
    pub children: super::Children,
}

/// The number of a group's allocations in each state.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct GroupSummary {
    /// Waiting to be placed.
    pub queued: u64,
    /// Placed, and not yet running.
    pub starting: u64,
    /// Running.
    pub running: u64,
    /// Finished or stopped.
    pub complete: u64,
    /// Failed.
    pub failed: u64,
    /// On a node that is down.
    pub lost: u64,
    /// On a node that is disconnected.
    pub unknown: u64,
}
