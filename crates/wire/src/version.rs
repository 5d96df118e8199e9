//! A job's history, its plans and its scaling.

use std::collections::BTreeMap;

use decamp_model::{
    AllocId, ClientStatus, Index, JobKey, JobRecord, JobVersion, ScalingEvent, ScalingPolicy,
    Shortfalls, SpecId, Submission, Timestamp, VersionTag,
};
use decamp_state::{Receipt, State};
use serde::Serialize;

use crate::encode::{List, Map, or_null, rfc3339};
use crate::{alloc, eval, job, receipt};

pub fn versions(
    state: &State,
    versions: &[&JobVersion],
    diffs: Option<impl Serialize>,
) -> impl Serialize {
    object! { Versions: List(versions.iter().map(|it| job::full(state, it))), Diffs: diffs }
}

pub(crate) fn tag_of(record: Option<&JobRecord>, spec: SpecId) -> Option<impl Serialize> {
    record?.history.iter().find(|entry| entry.spec == spec)?.tag.as_deref().map(tag)
}

fn tag(tag: &VersionTag) -> impl Serialize {
    object! { Name: &tag.name, Description: &tag.description, TaggedTime: tag.at }
}

pub fn tagged(receipt: &Receipt, applied: &VersionTag) -> impl Serialize {
    object! { ..tag(applied), Index: receipt.index }
}

pub fn submission(version: &JobVersion, submission: &Submission) -> impl Serialize {
    object! {
        JobID: &version.job.id,
        Namespace: &version.job.namespace,
        Version: version.number,
        JobModifyIndex: version.id,
        Source: &submission.source,
        Format: &submission.format,
        VariableFlags: or_null(&submission.variable_flags),
        Variables: &submission.variables,
    }
}

pub fn stability(written: &Receipt) -> impl Serialize {
    use receipt::plain;
    object! { ..plain(written), JobModifyIndex: written.index }
}

/// One group's entry in a plan's `DesiredTGUpdates`.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct DesiredUpdates {
    pub ignore: u32,
    pub place: u32,
    pub migrate: u32,
    pub stop: u32,
    pub in_place_update: u32,
    pub destructive_update: u32,
    pub canary: u32,
    pub preemptions: u32,
}

impl DesiredUpdates {
    /// The counts as a diff names them.
    pub fn in_words(self) -> BTreeMap<&'static str, u32> {
        let counts = [
            ("ignore", self.ignore),
            ("create", self.place),
            ("migrate", self.migrate),
            ("destroy", self.stop),
            ("in-place update", self.in_place_update),
            ("create/destroy update", self.destructive_update),
            ("canary", self.canary),
        ];
        counts.into_iter().filter(|&(_, count)| count > 0).collect()
    }
}

pub struct Plan<'a, Diff> {
    /// That of the job as it is now, or 0 if it is new.
    pub job_index: Index,
    pub diff: Option<Diff>,
    pub updates: BTreeMap<&'a str, DesiredUpdates>,
    pub shortfalls: &'a Shortfalls,
    pub preempted: &'a [AllocId],
    pub next_launch: Option<Timestamp>,
    pub warnings: &'a [String],
}

pub fn plan(state: &State, plan: &Plan<'_, impl Serialize>) -> impl Serialize {
    let failed = plan.shortfalls.iter().map(|(group, shortfall)| {
        (group, eval::metrics(&shortfall.metrics, None, shortfall.count.saturating_sub(1)))
    });
    let extras = alloc::Extras { resources: false, task_states: true };
    let victims = plan.preempted.iter().filter_map(|&id| state.alloc(id));
    let victims = List(victims.map(move |victim| alloc::stub(state, victim, extras)));
    object! {
        Index: state.index(),
        JobModifyIndex: plan.job_index,
        Diff: &plan.diff,
        Annotations: object! {
            DesiredTGUpdates: &plan.updates,
            PreemptedAllocs: (!plan.preempted.is_empty()).then_some(victims),
        },
        FailedTGAllocs: or_null(plan.shortfalls).map(|_| Map(failed)),
        NextPeriodicLaunch: plan.next_launch.map(rfc3339),
        Warnings: plan.warnings.join("\n"),
    }
}

#[derive(Default, Serialize)]
#[serde(rename_all = "PascalCase")]
struct Tally {
    desired: u32,
    placed: u32,
    running: u32,
    healthy: u32,
    unhealthy: u32,
}

pub fn scale_status(state: &State, record: &JobRecord, current: &JobVersion) -> impl Serialize {
    let desired = |desired| Tally { desired, ..Tally::default() };
    let mut tallies: BTreeMap<_, _> =
        current.job.groups.iter().map(|group| (&*group.name, desired(group.count))).collect();
    for alloc in state.allocs_of(&record.key).filter(|alloc| alloc.is_wanted()) {
        if let Some(tally) = tallies.get_mut(alloc.group.as_str()) {
            tally.placed += 1;
            tally.running += u32::from(alloc.status == ClientStatus::Running);
            tally.healthy += u32::from(alloc.is_healthy());
            tally.unhealthy += u32::from(alloc.verdict.is_some() && !alloc.is_healthy());
        }
    }
    let groups = tallies.into_iter().map(|(name, tally)| {
        let events = record.scaling_events.iter().filter(|event| event.group == name);
        let events: Vec<_> = events.map(|event| scaling_event(event)).collect();
        let counts = std::convert::identity::<Tally>;
        (name, object! { ..counts(tally), Events: (!events.is_empty()).then_some(events) })
    });
    object! {
        JobID: &record.key.id,
        Namespace: &record.key.namespace,
        JobCreateIndex: record.create_index,
        JobModifyIndex: current.id,
        JobStopped: current.job.stop,
        TaskGroups: groups.collect::<BTreeMap<_, _>>(),
    }
}

fn scaling_event(event: &ScalingEvent) -> impl Serialize {
    object! {
        Time: event.at,
        Count: event.action.count,
        PreviousCount: event.previous_count,
        Message: &event.action.message,
        Error: event.action.is_error,
        Meta: or_null(&event.action.meta),
        EvalID: event.eval,
        CreateIndex: event.index,
    }
}

pub fn policy_stub(job: &JobKey, policy: &ScalingPolicy) -> impl Serialize {
    object! {
        ID: policy.id,
        Enabled: policy.rule.enabled,
        Type: &policy.rule.kind,
        Target: object! { Namespace: &job.namespace, Job: &job.id, Group: &policy.group },
        CreateIndex: policy.create_index,
        ModifyIndex: policy.modify_index,
    }
}

pub fn policy(job: &JobKey, policy: &ScalingPolicy) -> impl Serialize {
    let rule = &policy.rule;
    object! { ..policy_stub(job, policy), Min: rule.min, Max: rule.max, Policy: or_null(&rule.policy) }
}
