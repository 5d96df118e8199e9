//! Deployments. The stock command line matches on some of these descriptions.

use std::borrow::Cow;

use decamp_model::{Deployment, DeploymentFailure, DeploymentStatus, Rollout};
use decamp_state::State;
use serde::Serialize;

use crate::encode::{Map, or_null, rfc3339};

/// A list entry is the whole deployment too.
pub fn full(state: &State, deployment: &Deployment) -> impl Serialize {
    let version = state.spec(deployment.spec);
    let (status, description) = status(deployment);
    object! {
        ID: deployment.id,
        Namespace: &deployment.job.namespace,
        JobID: &deployment.job.id,
        JobVersion: version.map(|version| version.number),
        JobCreateIndex: version.map(|version| version.job_created),
        JobModifyIndex: deployment.spec,
        JobSpecModifyIndex: deployment.spec,
        IsMultiregion: false,
        TaskGroups: Map(deployment.groups.iter().map(|(name, group)| (name, rollout(group)))),
        Status: status,
        StatusDescription: description,
        CreateIndex: deployment.create_index,
        ModifyIndex: deployment.modify_index,
        CreateTime: deployment.created_at,
        ModifyTime: deployment.modified_at,
    }
}

fn rollout(group: &Rollout) -> impl Serialize {
    object! {
        AutoRevert: group.auto_revert,
        AutoPromote: group.auto_promote,
        ProgressDeadline: group.progress_deadline,
        RequireProgressBy: group.progress_by.map(rfc3339),
        Promoted: group.promoted,
        PlacedCanaries: or_null(&group.canaries),
        DesiredCanaries: group.desired_canaries,
        DesiredTotal: group.desired_total,
        PlacedAllocs: group.placed,
        HealthyAllocs: group.healthy,
        UnhealthyAllocs: group.unhealthy,
    }
}

fn status(deployment: &Deployment) -> (&'static str, Cow<'static, str>) {
    let (status, description) = match deployment.status {
        DeploymentStatus::Running => ("running", progress(deployment)),
        DeploymentStatus::Paused => ("paused", "Deployment is paused"),
        DeploymentStatus::Successful => ("successful", "Deployment completed successfully"),
        DeploymentStatus::Superseded => ("cancelled", "Cancelled due to newer version of job"),
        DeploymentStatus::JobStopped => ("cancelled", "Cancelled because job is stopped"),
        DeploymentStatus::Failed { cause, reverted_to: None } => ("failed", failure(cause)),
        DeploymentStatus::Failed { cause, reverted_to: Some(number) } => {
            let text = format!("{} - rolling back to job version {number}", failure(cause));
            return ("failed", text.into());
        }
    };
    (status, description.into())
}

fn progress(deployment: &Deployment) -> &'static str {
    let mut unpromoted = deployment.groups.values().filter(|group| group.is_unpromoted());
    if !deployment.needs_promotion() {
        "Deployment is running"
    } else if unpromoted.all(|group| group.auto_promote) {
        "Deployment is running pending automatic promotion"
    } else {
        "Deployment is running but requires manual promotion"
    }
}

fn failure(cause: DeploymentFailure) -> &'static str {
    match cause {
        DeploymentFailure::UnhealthyAllocations => "Failed due to unhealthy allocations",
        DeploymentFailure::ProgressDeadline => "Failed due to progress deadline",
        DeploymentFailure::Operator => "Deployment marked as failed",
    }
}
