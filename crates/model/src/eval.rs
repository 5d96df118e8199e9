//! Evaluations: the record of why the scheduler looked at a job, and what it could not do.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::job::JobKind;
use crate::{DeploymentId, EvalId, Index, JobKey, JobVersion, Name, NodeId, Timestamp};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evaluation {
    pub id: EvalId,
    pub job: JobKey,
    pub kind: JobKind,
    pub priority: i32,
    pub trigger: Trigger,
    pub status: EvalStatus,
    /// The job's `JobModifyIndex` when this was created.
    pub job_index: Index,
    /// The node whose change caused it.
    pub node: Option<NodeId>,
    pub deployment: Option<DeploymentId>,
    /// The blocked evaluation that stands for what this one could not place.
    pub blocked: Option<EvalId>,
    /// For a blocked evaluation, the one that first could not place the work.
    pub previous: Option<EvalId>,
    pub shortfalls: Shortfalls,
    pub create_index: Index,
    pub modify_index: Index,
    pub created_at: Timestamp,
    pub modified_at: Timestamp,
}

impl Evaluation {
    /// A pending evaluation of `version`. It gets its indexes when it is stored.
    pub fn new(id: EvalId, version: &JobVersion, trigger: Trigger, now: Timestamp) -> Self {
        Self {
            id,
            job: version.job.key(),
            kind: version.job.kind,
            priority: version.job.priority,
            trigger,
            status: EvalStatus::Pending,
            job_index: version.id.0,
            node: None,
            deployment: None,
            blocked: None,
            previous: None,
            shortfalls: Shortfalls::new(),
            create_index: 0,
            modify_index: 0,
            created_at: now,
            modified_at: now,
        }
    }

    pub fn is_open(&self) -> bool {
        self.status != EvalStatus::Complete
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Trigger {
    JobRegister,
    JobDeregister,
    JobScaling,
    NodeUpdate,
    NodeDrain,
    AllocFailure,
    AllocStop,
    DeploymentWatcher,
    QueuedAllocs,
    PeriodicJob,
    Preemption,
    Rebalance,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum EvalStatus {
    Pending,
    /// Stands for a failed allocation that may be replaced only at this time. At most one a job.
    Waiting(Timestamp),
    /// Stands for work that has no room. A job has at most one.
    Blocked,
    Complete,
}

/// What could not be placed, by group.
pub type Shortfalls = BTreeMap<Name, Shortfall>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shortfall {
    /// How many allocations found no node.
    pub count: u32,
    /// How many of those would fill an empty slot; the others would replace one that still runs.
    pub queued: u32,
    /// Why the first of them found none.
    pub metrics: Arc<PlacementMetrics>,
}

/// How the search for a node went.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PlacementMetrics {
    /// The nodes in the job's pool and datacenters that were looked at.
    pub evaluated: u32,
    /// Those of `evaluated` by datacenter. Filled in only when no node was found.
    pub available: BTreeMap<Name, u32>,
    /// Nodes ruled out, by the constraint that they miss.
    pub filtered: BTreeMap<String, u32>,
    /// Nodes without room, by what they lack.
    pub exhausted: BTreeMap<String, u32>,
    /// The chosen node's score.
    pub score: Option<f64>,
    /// When no node was found, a sentence that says by how much the best one missed.
    pub detail: String,
    /// Likewise only when no node was found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub breakdown: Option<Box<Breakdown>>,
}

/// More about the nodes that a search passed over.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Breakdown {
    /// By the node's class, like the next.
    pub filtered: BTreeMap<String, u32>,
    pub exhausted: BTreeMap<String, u32>,
    pub pool: Name,
    /// What each task asks of the resources that ran out.
    pub tasks: BTreeMap<Name, crate::Footprint>,
}
