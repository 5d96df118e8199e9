//! The rollout of one version of a service.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{AllocId, DeploymentId, Duration, Index, JobKey, Name, SpecId, Timestamp};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deployment {
    pub id: DeploymentId,
    pub job: JobKey,
    pub spec: SpecId,
    pub status: DeploymentStatus,
    pub groups: BTreeMap<Name, Rollout>,
    pub create_index: Index,
    pub modify_index: Index,
    pub created_at: Timestamp,
    pub modified_at: Timestamp,
}

impl Deployment {
    pub fn is_active(&self) -> bool {
        matches!(self.status, DeploymentStatus::Running | DeploymentStatus::Paused)
    }

    pub fn needs_promotion(&self) -> bool {
        self.groups.values().any(Rollout::is_unpromoted)
    }

    /// The versions that must be kept while this deployment is.
    pub fn specs(&self) -> impl Iterator<Item = SpecId> {
        let promoted = self.groups.values().filter_map(|rollout| rollout.promoted_spec);
        promoted.chain([self.spec])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DeploymentStatus {
    Running,
    Paused,
    Successful,
    /// `reverted_to` is the number of the version that `auto_revert` went back to.
    Failed {
        cause: DeploymentFailure,
        reverted_to: Option<u64>,
    },
    /// A newer version of the job was registered.
    Superseded,
    JobStopped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DeploymentFailure {
    UnhealthyAllocations,
    ProgressDeadline,
    Operator,
}

/// One group's part in a deployment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rollout {
    pub auto_revert: bool,
    pub auto_promote: bool,
    pub progress_deadline: Duration,
    /// Set by the first allocation to join, and put off by each that becomes healthy.
    pub progress_by: Option<Timestamp>,
    pub desired_total: u32,
    pub desired_canaries: u32,
    pub promoted: bool,
    /// With canaries, the version that all other allocations run until the promotion.
    pub promoted_spec: Option<SpecId>,
    pub canaries: Vec<AllocId>,
    /// Counts of all that ever joined, and of their verdicts.
    pub placed: u32,
    pub healthy: u32,
    pub unhealthy: u32,
}

impl Rollout {
    pub fn is_unpromoted(&self) -> bool {
        self.desired_canaries > 0 && !self.promoted
    }
}
