//! The drainer: which allocations may leave their draining nodes now, and what the rest wait on.
//!
//! A drain moves services, lets batch work end, and then stops system jobs. It decides for one job
//! at a time and across all draining nodes, because a group has one budget wherever it runs. The
//! scheduler turns its evictions into one step with their replacements.
//!
//! Invariant: a drain is complete only when the machine is safe to power off.

mod budget;
mod holdup;
mod status;

use std::collections::BTreeMap;
use std::sync::Arc;

use decamp_model::job::{Group, Job, JobKind};
use decamp_model::{
    Allocation, Drain, DrainOrigin, JobKey, Name, NodeId, Strategy, Timestamp, WaitingOn,
};
use decamp_scheduler::{Eviction, Evictions};
use decamp_state::{Decision, State};

use self::budget::Budget;
pub use self::status::status;
use crate::HealthTable;

#[derive(Debug, Default)]
pub struct Plan {
    pub evictions: Evictions,
    /// The wanted allocations that must leave, but not yet.
    pub holds: Vec<Hold>,
    /// When the plan would change with no change to the state or to health.
    pub wake_at: Option<Timestamp>,
}

/// An allocation that keeps its node's drain open.
#[derive(Clone, Debug)]
pub struct Hold {
    pub alloc: Arc<Allocation>,
    pub strategy: Strategy,
    pub waiting_on: WaitingOn,
    /// A sentence for the operator.
    pub detail: String,
}

/// A wanted allocation on a draining node.
struct Leaver<'a> {
    alloc: &'a Arc<Allocation>,
    drain: &'a Drain,
    strategy: Strategy,
}

pub fn plan(state: &State, health: &HealthTable, key: &JobKey, now: Timestamp) -> Plan {
    let mut plan = Plan::default();
    // The scheduler stops all of a job that is stopped or gone, and all of a group that is gone.
    let Some(version) = state.current(key).filter(|version| !version.job.stop) else { return plan };
    let job = &version.job;

    let mut by_group = BTreeMap::<&Name, Vec<_>>::new();
    for alloc in state.allocs_of(key).filter(|alloc| alloc.is_wanted()) {
        let node = state.node(alloc.node).filter(|node| node.is_ready());
        if let Some(drain) = node.and_then(|node| node.drain.as_ref())
            && let Some(group) = job.group(&alloc.group)
        {
            let strategy = strategy_for(job, group, drain);
            by_group.entry(&alloc.group).or_default().push(Leaver { alloc, drain, strategy });
        }
    }
    for (group, leavers) in by_group.into_iter().filter_map(|(g, it)| Some((job.group(g)?, it))) {
        match job.kind {
            JobKind::Service => {
                plan.move_services(Budget::count(state, health, key, group, now), leavers, now);
            }
            JobKind::Batch => leavers.iter().for_each(|it| plan.await_batch(it, now)),
            JobKind::System | JobKind::SysBatch => {
                leavers.iter().for_each(|it| plan.stop_last(state, job.kind, it, now));
            }
        }
    }
    plan.evictions.more_to_come = job.kind == JobKind::Service && !plan.holds.is_empty();
    plan
}

/// Ends the node's drain, if everything that had to go has ended.
pub(crate) fn finish(state: &State, id: NodeId) -> Option<Decision> {
    let node = state.node(id)?;
    let is_empty = state.departing(id, node.drain.as_ref()?.spec).next().is_none();
    is_empty.then_some(Decision::FinishDrain { node: id, epoch: node.epoch })
}

/// The group's or job's own choice comes before the drain's.
fn strategy_for(job: &Job, group: &Group, drain: &Drain) -> Strategy {
    let own = job.meta_for(group, "drain_strategy").and_then(|name| name.parse().ok());
    match own.unwrap_or(drain.strategy) {
        // That machine is leaving whether or not there is room.
        Strategy::Safe if drain.origin == DrainOrigin::Shutdown => Strategy::Classic,
        strategy => strategy,
    }
}

impl Plan {
    fn move_services(
        &mut self,
        mut budget: Budget<'_>,
        mut leavers: Vec<Leaver<'_>>,
        now: Timestamp,
    ) {
        // Those past their deadline go in any case, so the others must count them as gone.
        leavers.sort_by_key(|it| (!it.drain.is_overdue(now), budget.cost(it.alloc), it.alloc.slot));
        let mut held = Vec::new();
        for leaver in &leavers {
            let eviction = match leaver.strategy {
                _ if leaver.drain.is_overdue(now) => Eviction::Forced,
                strategy if !budget.allows(leaver.alloc, strategy) => {
                    held.push(leaver);
                    continue;
                }
                Strategy::Safe => Eviction::IfRoom,
                Strategy::Classic => Eviction::Regardless,
            };
            budget.spend(leaver.alloc);
            self.evict(leaver, eviction);
        }
        if !held.is_empty() {
            self.wake_by(budget.expiry());
        }
        let mut reasons = BTreeMap::new();
        for leaver in held {
            let need = budget.need(leaver.alloc, leaver.strategy);
            let (waiting_on, detail) = reasons.entry(need).or_insert_with(|| budget.holdup(need));
            self.hold(leaver, *waiting_on, detail.clone());
        }
    }

    fn await_batch(&mut self, leaver: &Leaver<'_>, now: Timestamp) {
        if leaver.drain.is_overdue(now) {
            self.evict(leaver, Eviction::Forced);
        } else {
            self.hold(leaver, WaitingOn::Batch, "batch work is left to finish".to_owned());
        }
    }

    /// System jobs serve the other allocations on their node, so not even force puts them first.
    fn stop_last(&mut self, state: &State, kind: JobKind, leaver: &Leaver<'_>, now: Timestamp) {
        let Leaver { alloc, drain, .. } = leaver;
        if drain.spec.ignore_system_jobs {
            return;
        }
        if kind == JobKind::SysBatch {
            return self.await_batch(leaver, now);
        }
        let goes_before = |other: &&Allocation| {
            state.spec(other.spec).is_none_or(|version| version.job.kind != JobKind::System)
        };
        match state.departing(alloc.node, drain.spec).filter(goes_before).count() {
            0 => self.evict(leaver, Eviction::Regardless),
            others => {
                let detail = format!("stops last; other allocations yet to end here: {others}");
                self.hold(leaver, WaitingOn::OtherAllocations, detail);
            }
        }
    }

    fn evict(&mut self, leaver: &Leaver<'_>, eviction: Eviction) {
        self.evictions.now.insert(leaver.alloc.id, eviction);
        if eviction == Eviction::IfRoom {
            self.wake_by(leaver.drain.force_at);
        }
    }

    fn hold(&mut self, leaver: &Leaver<'_>, waiting_on: WaitingOn, detail: String) {
        if waiting_on != WaitingOn::OtherAllocations {
            self.wake_by(leaver.drain.force_at);
        }
        let (alloc, strategy) = (leaver.alloc.clone(), leaver.strategy);
        self.holds.push(Hold { alloc, strategy, waiting_on, detail });
    }

    fn wake_by(&mut self, at: Option<Timestamp>) {
        self.wake_at = self.wake_at.into_iter().chain(at).min();
    }
}
