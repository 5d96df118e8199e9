//! What the leader's deciders ask of the state.
//!
//! A decision is made on a snapshot, and the state may move on before it is applied. So each names
//! the epochs that it rests on, and is dropped whole if one has changed. Applying it re-runs no
//! policy.

use std::collections::BTreeMap;
use std::sync::Arc;

use decamp_model::job::Job;
use decamp_model::{
    AllocId, AssignedPort, Attachment, DeploymentFailure, DeploymentId, EvalId, Evaluation, Index,
    JobKey, Name, NodeId, PlacementMetrics, Reschedule, Rollout, SpecId, StopReason, VolumeKey,
    VolumeUse,
};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Decision {
    Step(Box<Step>),
    /// Everything that had to leave the node has ended.
    FinishDrain {
        node: NodeId,
        epoch: Index,
    },
    /// The node has not been heard from for too long.
    NodeDown {
        node: NodeId,
        epoch: Index,
    },
    /// Raises an event on a draining node, unless its drain has raised one on this subject.
    Note {
        node: NodeId,
        subject: String,
        message: String,
    },
    /// The next state of a volume on one node; none once it is released.
    Attach {
        volume: VolumeKey,
        epoch: Index,
        node: NodeId,
        node_epoch: Option<Index>,
        attachment: Option<Box<Attachment>>,
    },
    /// Deals with a periodic job's schedule from `due` to `through`, by one launch or, with `skip`, none.
    Launch {
        job: JobKey,
        spec: SpecId,
        due: decamp_model::Timestamp,
        through: decamp_model::Timestamp,
        skip: bool,
    },
    Collect(Garbage),
    Maintain {
        run: Name,
        epoch: Index,
        turn: Turn,
    },
}

/// One change to a run of maintenance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Turn {
    /// `epoch` is the node's, or none for one that is gone.
    Node {
        node: NodeId,
        epoch: Option<Index>,
        advance: Advance,
    },
    Pause(String),
    Complete,
}

/// Takes a node to its next stage, together with all that the stage needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Advance {
    Drain,
    /// Registers the job, if the run has one.
    Work(Option<Box<Job>>),
    Return,
    /// Gives the node the eligibility that it had.
    Restore,
    Finish,
    /// The node is gone.
    Skip,
    /// Also pauses the run.
    Fail(String),
}

/// Records to forget. An index is the epoch of a job or node, or else the last change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Garbage {
    pub jobs: Vec<(JobKey, Index)>,
    pub allocs: Vec<(AllocId, Index)>,
    pub evals: Vec<EvalId>,
    pub deployments: Vec<DeploymentId>,
    pub nodes: Vec<(NodeId, Index)>,
    pub runs: Vec<(Name, Index)>,
}

impl Garbage {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// One move of one job towards what is wanted of it. It happens whole or not at all.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Step {
    pub job: JobKey,
    pub guard: Guard,
    /// Applied first, in order.
    pub deployments: Vec<DeploymentChange>,
    pub stops: Vec<(AllocId, StopReason)>,
    pub updates: Vec<InPlace>,
    /// Spares that take the place of the allocation beside which they ran.
    pub adoptions: Vec<AllocId>,
    /// An allocation whose node has returned, and the replacement from which it takes its slot back.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reinstatements: Vec<(AllocId, AllocId)>,
    pub placements: Vec<Placement>,
    /// An allocation of another job that is evicted, and the placement that takes its room.
    pub preemptions: Vec<(AllocId, AllocId)>,
    /// The epochs of those other jobs.
    pub displaced: BTreeMap<JobKey, Index>,
    /// Allocations whose disk, kept or awaited, no successor will need.
    pub discards: Vec<AllocId>,
    /// No move is left that would improve the job's placement.
    pub ends_rebalance: bool,
    /// New evaluations, and new states of open ones.
    pub evals: Vec<Evaluation>,
    /// The groups whose number of allocations without a node has changed.
    pub queued: BTreeMap<Name, u32>,
    /// It leaves nothing to decide until the nodes report, so it is no news to the deciders.
    pub is_final: bool,
}

impl Step {
    pub fn is_empty(&self) -> bool {
        self.size() == 0
            && self.deployments.is_empty()
            && !self.ends_rebalance
            && self.queued.is_empty()
    }

    /// How many allocations and evaluations it changes.
    pub fn size(&self) -> usize {
        let edits = self.stops.len()
            + self.updates.len()
            + self.adoptions.len()
            + self.reinstatements.len();
        let edits = edits + self.preemptions.len();
        edits + self.discards.len() + self.placements.len() + self.evals.len()
    }
}

/// The epochs that a step rests on. `None` stands for a job or node that did not exist.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Guard {
    pub job: Option<Index>,
    /// Named by a step that disrupts an allocation because enough others are well.
    pub setback: Option<Index>,
    pub nodes: BTreeMap<NodeId, Option<Index>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum DeploymentChange {
    Start { id: DeploymentId, spec: SpecId, groups: BTreeMap<Name, Rollout> },
    Promote(DeploymentId),
    Succeed(DeploymentId),
    Fail(DeploymentId, DeploymentFailure),
}

/// Moves an allocation to a version whose tasks are the same.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InPlace {
    pub alloc: AllocId,
    pub spec: SpecId,
    pub deployment: Option<DeploymentId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    pub id: AllocId,
    pub spec: SpecId,
    pub group: Name,
    pub slot: u32,
    pub node: NodeId,
    pub ports: Vec<AssignedPort>,
    pub volumes: Vec<VolumeUse>,
    pub eval: EvalId,
    pub metrics: Arc<PlacementMetrics>,
    pub deployment: Option<DeploymentId>,
    pub canary: bool,
    pub previous: Option<AllocId>,
    pub spare_for: Option<AllocId>,
    pub reschedules: Vec<Reschedule>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grant: Option<Arc<decamp_model::Grant>>,
    /// Allocations on the node that are told to stop, and whose room it takes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub awaits: Vec<AllocId>,
}
