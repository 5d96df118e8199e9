//! Finds the records that can be forgotten, so that the state stays flat under endless churn.
//!
//! Invariant: forgetting changes no decision. An allocation that says how its place stands (its
//! batch work is done, it may not be rescheduled, it awaits a replacement) stays with its job.
//!
//! Records go in waves: a job, then its allocations, then the evaluations and deployments that
//! those named. So the caller asks again until nothing is found.

use std::collections::{BTreeMap, BTreeSet};

use decamp_model::{
    Allocation, Duration, Index, JobKey, JobRecord, JobStatus, Name, NodeId, StopReason, Timestamp,
    VisitStage, VolumeUse,
};
use decamp_state::{Garbage, State};

/// How many records of one kind a decision forgets at most.
const MOST: usize = 5_000;

/// How long what has ended is kept. The default keeps nothing, as `system gc` asks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Retention {
    pub jobs: Duration,
    /// For allocations too.
    pub evals: Duration,
    pub batch_evals: Duration,
    pub deployments: Duration,
    /// For runs of maintenance too.
    pub nodes: Duration,
}

/// Reads the whole state, so it is run now and then, and away from the leader's loop.
pub fn find(state: &State, keep: &Retention, now: Timestamp) -> Garbage {
    let is_old = |since: Timestamp, kept: Duration| since + kept <= now;
    let for_kind = |is_batch| if is_batch { keep.batch_evals } else { keep.evals };

    let mut newest = BTreeMap::<Place<'_>, Index>::new();
    let mut paired = BTreeSet::new();
    let (mut named_evals, mut named_deployments) = (BTreeSet::new(), BTreeSet::new());
    for alloc in state.allocs(..) {
        // One that is back from a disconnect can succeed a newer one.
        if alloc.next.is_none() {
            let index = newest.entry(Place::of(state, alloc)).or_default();
            *index = alloc.create_index.max(*index);
        }
        named_evals.insert(alloc.eval);
        paired.extend(alloc.spare_for.filter(|_| alloc.stop.is_none()));
        named_deployments.extend(alloc.deployment);
    }

    // A run has yet to read how these ended, or a person has, if they failed.
    let visits =
        state.maintenance_runs().filter(|it| it.is_active()).flat_map(|it| it.visits.values());
    let work: BTreeSet<_> =
        visits.filter(|it| it.stage != VisitStage::Done).filter_map(|it| it.job.as_ref()).collect();

    let jobs = state.jobs(..).filter(|job| {
        is_old(job.modified_at, keep.jobs) && is_over(state, job) && !work.contains(&job.key)
    });
    let allocs = state.allocs(..).filter(|alloc| {
        let is_batch = state.spec(alloc.spec).is_some_and(|version| version.job.kind.is_batch());
        let is_newest = || newest.get(&Place::of(state, alloc)) == Some(&alloc.create_index);
        let is_orphan = state.job(&alloc.job).is_none();
        let has_claim = |used: &VolumeUse| {
            let volume = state.volume(&used.volume);
            volume.is_some_and(|it| it.claims().any(|(_, of, _)| of == alloc.id))
        };
        let is_needed_by_another = alloc.inherits.is_some()
            || (alloc.keeps_disk && state.heir_of(alloc).is_some())
            || paired.contains(&alloc.id);
        // One that never started is the only link to the predecessors that it waited for.
        !alloc.is_live()
            && alloc.awaits.is_empty()
            && !is_needed_by_another
            && !alloc.volumes.iter().any(has_claim)
            && is_old(alloc.modified_at, if is_orphan { keep.evals } else { for_kind(is_batch) })
            && !(alloc.next.is_none() && is_newest() && speaks_for_its_place(state, alloc))
    });
    let evals = state.evals(..).filter(|eval| {
        let is_batch = eval.kind.is_batch() && state.job(&eval.job).is_some();
        !eval.is_open()
            && is_old(eval.modified_at, for_kind(is_batch))
            && !named_evals.contains(&eval.id)
    });
    let deployments = state.deployments(..).filter(|it| {
        // Without its latest deployment, a job would begin that deployment again.
        let is_latest = state.latest_deployment(&it.job).is_some_and(|latest| latest.id == it.id);
        !is_latest
            && is_old(it.modified_at, keep.deployments)
            && !named_deployments.contains(&it.id)
    });
    let nodes = state.nodes(..).filter(|node| {
        let is_empty = || !state.allocs_on(node.id).any(|alloc| alloc.is_live());
        !node.is_ready()
            && node.drain.is_none()
            && is_old(node.status_since, keep.nodes)
            && is_empty()
            // It may still write, or return with its mounts. Only a purge vouches that it is off.
            && state.attachments_on(node.id).next().is_none()
    });
    let runs = state
        .maintenance_runs()
        .filter(|run| !run.is_active() && is_old(run.modified_at, keep.nodes));
    Garbage {
        jobs: jobs.map(|job| (job.key.clone(), job.epoch)).take(MOST).collect(),
        allocs: allocs.map(|alloc| (alloc.id, alloc.modify_index)).take(MOST).collect(),
        evals: evals.map(|eval| eval.id).take(MOST).collect(),
        deployments: deployments.map(|deployment| deployment.id).take(MOST).collect(),
        nodes: nodes.map(|node| (node.id, node.epoch)).take(MOST).collect(),
        runs: runs.map(|run| (run.id.clone(), run.modify_index)).take(MOST).collect(),
    }
}

/// A service that has died or is scaled to nothing is still wanted, and stays.
fn is_over(state: &State, job: &JobRecord) -> bool {
    job.status == JobStatus::Dead
        && job.history.iter().all(|entry| entry.tag.is_none())
        && (job.kind.is_batch() || state.spec(job.spec).is_some_and(|version| version.job.stop))
        && state.open_evals_of(&job.key).next().is_none()
        && !state.allocs_of(&job.key).any(|alloc| alloc.is_live())
}

/// What allocations take turns to hold: a slot or, for a system job, a node.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Place<'a> {
    job: &'a JobKey,
    group: &'a Name,
    slot: u32,
    canary: bool,
    spare: bool,
    node: Option<NodeId>,
}

impl<'a> Place<'a> {
    fn of(state: &State, alloc: &'a Allocation) -> Self {
        let node = state.is_system(alloc).then_some(alloc.node);
        let (canary, spare) = (alloc.canary, alloc.spare_for.is_some());
        Self { job: &alloc.job, group: &alloc.group, slot: alloc.slot, canary, spare, node }
    }
}

/// Whether the last allocation of a place, which has ended, still tells the scheduler something.
fn speaks_for_its_place(state: &State, alloc: &Allocation) -> bool {
    let current =
        state.current(&alloc.job).filter(|it| !it.job.stop && it.job_created <= alloc.spec.0);
    let Some((version, group)) = current.and_then(|it| Some((it, it.job.group(&alloc.group)?)))
    else {
        return false;
    };
    let kind = version.job.kind;
    let place_exists = if kind.is_system() {
        state.node(alloc.node).is_some()
    } else if alloc.canary {
        alloc.deployment.and_then(|id| state.deployment(id)).is_some_and(|it| it.is_active())
    } else {
        alloc.slot < group.count
    };
    let has_news = match alloc.stop {
        _ if kind.is_batch() && alloc.spec == version.id => true,
        None => true,
        Some(_) if alloc.spare_for.is_some() => false,
        Some(_) if alloc.keeps_disk && !kind.is_system() => true,
        Some(StopReason::Preempted) => !kind.is_system(),
        Some(StopReason::Drained { .. } | StopReason::Lost | StopReason::Operator) => {
            !kind.is_system()
        }
        Some(
            StopReason::NotNeeded
            | StopReason::Updated
            | StopReason::Rescheduled
            | StopReason::Reconnected
            | StopReason::Rebalanced,
        ) => false,
    };
    place_exists && has_news
}
