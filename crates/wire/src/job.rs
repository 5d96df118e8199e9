//! Jobs: the specification's own form, and beside it what the cluster knows of that version.

use decamp_model::job::Job;
use decamp_model::{JobRecord, JobStatus, JobVersion};
use decamp_state::State;
use serde::Serialize;

use crate::encode::{Map, or_null};

pub fn full(state: &State, version: &JobVersion) -> impl Serialize {
    // An allocation may outlive its job's purge, and see another job take the id.
    let record = state.job(&version.job.key());
    let record = record.filter(|record| record.create_index == version.job_created);
    let current = record.filter(|record| record.spec == version.id);
    object! {
        ..specification(version),
        Version: version.number,
        Status: status_name(record.map_or(JobStatus::Dead, |record| record.status)),
        StatusDescription: "",
        Stable: record.is_some_and(|record| record.is_stable(version.id)),
        VersionTag: crate::version::tag_of(record.map(|record| &**record), version.id),
        SubmitTime: version.submitted_at,
        CreateIndex: version.job_created,
        ModifyIndex: current.map_or(version.id.0, |record| record.modify_index),
        JobModifyIndex: version.id,
    }
}

fn specification(version: &JobVersion) -> &Job {
    &version.job
}

/// `current` is the record's current version. Its `Meta` is shown only `with_meta`.
pub fn stub(record: &JobRecord, current: &JobVersion, with_meta: bool) -> impl Serialize {
    let job = &current.job;
    object! {
        ID: &job.id,
        ParentID: &job.parent_id,
        Name: &job.name,
        Namespace: &job.namespace,
        Datacenters: &job.datacenters,
        NodePool: &job.node_pool,
        Type: job.kind,
        Priority: job.priority,
        Periodic: job.periodic.is_some(),
        ParameterizedJob: job.parameterized.is_some() && !job.dispatched,
        Stop: job.stop,
        Status: status_name(record.status),
        StatusDescription: "",
        JobSummary: summary(record),
        SubmitTime: current.submitted_at,
        CreateIndex: record.create_index,
        ModifyIndex: record.modify_index,
        JobModifyIndex: current.id;
        Meta: or_null(&job.meta).filter(|_| with_meta),
    }
}

pub fn summary(record: &JobRecord) -> impl Serialize {
    let groups = record.summary.iter().map(|(name, group)| {
        let counts = object! {
            Queued: group.queued,
            Starting: group.starting,
            Running: group.running,
            Complete: group.complete,
            Failed: group.failed,
            Lost: group.lost,
            Unknown: group.unknown,
        };
        (name, counts)
    });
    let family = record.family();
    object! {
        JobID: &record.key.id,
        Namespace: &record.key.namespace,
        Summary: Map(groups),
        Children: object! { Pending: family.pending, Running: family.running, Dead: family.dead },
        CreateIndex: record.create_index,
        ModifyIndex: record.modify_index,
    }
}

/// What `/v1/validate/job` found.
pub fn validation(errors: &[String], warnings: &[String]) -> impl Serialize {
    object! {
        DriverConfigValidated: true,
        ValidationErrors: (!errors.is_empty()).then_some(errors),
        Error: errors.join("\n"),
        Warnings: warnings.join("\n"),
    }
}

pub(crate) fn status_name(status: JobStatus) -> &'static str {
    match status {
        JobStatus::Pending => "pending",
        JobStatus::Running => "running",
        JobStatus::Dead => "dead",
    }
}
