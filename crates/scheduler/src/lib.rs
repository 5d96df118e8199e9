//! Compares what a job wants with what it has, and decides the next step.
//!
//! A snapshot goes in and a [`Step`] comes out. Nothing is remembered between calls, and a job that
//! has what it wants yields an empty step.

mod balance;
mod change;
mod disconnect;
mod draft;
mod evals;
mod place;
mod pool;
mod replicas;
mod reschedule;
mod rollout;
mod slots;
mod system;

use std::collections::BTreeMap;

use decamp_model::{
    AllocId, Allocation, IdSource, JobKey, JobVersion, Name, NodeId, StopReason, Timestamp,
};
use decamp_state::{State, Step};

pub use crate::balance::{Improvement, improvements};
use crate::draft::Draft;
use crate::evals::Cause;

/// What the drainer asks of the scheduler for one job.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Evictions {
    pub now: BTreeMap<AllocId, Eviction>,
    /// Those of `now` that leave for a better node and not for a drain, each with that node.
    pub rebalanced: BTreeMap<AllocId, NodeId>,
    pub ends_rebalance: bool,
    /// Others wait for their turn, so a demand for room that was shown still stands.
    pub more_to_come: bool,
}

/// How an allocation may leave its node now. If it has a spare, that is its replacement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Eviction {
    /// Not yet, but it is to have a spare. The spare of an allocation with no eviction is stopped.
    Surge,
    /// Only for its spare, which serves.
    HandOver,
    /// Only together with the placement of its replacement.
    IfRoom,
    /// With or without a replacement.
    Regardless,
    /// As `Regardless`, and only the deadline or force allows it.
    Forced,
}

impl Evictions {
    fn reason(&self, alloc: &Allocation) -> StopReason {
        if self.rebalanced.contains_key(&alloc.id) {
            return StopReason::Rebalanced;
        }
        StopReason::Drained { forced: self.now.get(&alloc.id) == Some(&Eviction::Forced) }
    }

    fn cause(&self, alloc: &Allocation) -> Cause {
        self.rebalanced.get(&alloc.id).map_or(Cause::Drain(alloc.node), |&to| Cause::Rebalance(to))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub step: Step,
    /// When the answer would change with no change to the state.
    pub wake_at: Option<Timestamp>,
    /// The evictions that found no room, each with a sentence that says what is lacking.
    pub stuck: BTreeMap<AllocId, String>,
    /// Something was left for the next step.
    pub is_partial: bool,
}

pub fn schedule(
    state: &State,
    job: &JobKey,
    evictions: &Evictions,
    now: Timestamp,
    ids: &mut IdSource,
) -> Outcome {
    let mut draft = Draft::new(state, job, evictions, now, ids);
    let version = state
        .current(job)
        .map(|version| &**version)
        .filter(|version| !version.job.stop && !version.job.is_parent());
    let members = sort_out(&mut draft, version);
    match version {
        Some(version) if version.job.kind.is_system() && state.is_spent_child(job) => {}
        Some(version) if version.job.kind.is_system() => {
            system::reconcile(&mut draft, version, &members);
        }
        Some(version) => replicas::reconcile(&mut draft, version, &members),
        None => {}
    }
    draft.finish()
}

/// A job's allocations, by group.
type Members<'a> = BTreeMap<&'a Name, Vec<&'a Allocation>>;

/// Gives up the allocations whose node is lost, stops those that belong to nothing in `version`,
/// and returns all that do belong.
fn sort_out<'a>(draft: &mut Draft<'a>, version: Option<&JobVersion>) -> Members<'a> {
    let (mut members, mut displaced) = (Members::new(), Vec::new());
    for alloc in draft.state.allocs_of(&draft.step.job) {
        if draft.state.is_stranded(alloc) && !disconnect::is_awaited(draft, alloc) {
            draft.stop(alloc, StopReason::Lost);
        }
        let belongs = |version: &JobVersion| {
            version.job_created <= alloc.spec.0 && version.job.group(&alloc.group).is_some()
        };
        match version.filter(|version| belongs(version)) {
            Some(version) if disconnect::is_displaced(version, alloc) => displaced.push(&**alloc),
            Some(_) => members.entry(&alloc.group).or_default().push(alloc),
            None => draft.dismiss(alloc, StopReason::NotNeeded),
        }
    }
    if let Some(version) = version.filter(|_| !displaced.is_empty()) {
        disconnect::settle(draft, version, &members, &displaced);
    }
    members
}
