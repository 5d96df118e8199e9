//! The drainer: which allocations may leave their draining nodes now, and what the rest wait on.
//!
//! A drain moves services, lets batch work end, and then stops system jobs and plugins. It decides
//! for one job at a time and across all draining nodes, because a group has one budget wherever it
//! runs. The scheduler turns its evictions into one step with their replacements.
//!
//! Invariant: a drain is complete only when the machine is safe to power off.

mod budget;
mod disks;
mod finish;
mod holdup;
mod order;
mod rebalance;
mod status;
mod strategy;

use std::collections::BTreeMap;
use std::sync::Arc;

use decamp_model::job::{Group, JobKind};
use decamp_model::{Allocation, Drain, JobKey, Name, Strategy, Timestamp, WaitingOn};
use decamp_scheduler::{Eviction, Evictions, Outcome};
use decamp_state::{Placement, State};

use self::budget::Budget;
pub(crate) use self::finish::review;
pub(crate) use self::order::goes_late;
pub use self::rebalance::{Move, moves};
pub(crate) use self::status::notes;
pub use self::status::status;
pub use self::strategy::{Choice, choose};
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
    /// It leaves only together with a replacement, whatever the strategy or the deadline.
    needs_successor: bool,
}

pub fn plan(state: &State, health: &HealthTable, key: &JobKey, now: Timestamp) -> Plan {
    let mut plan = Plan::default();
    // The scheduler stops all of a job that is stopped or gone, and all of a group that is gone.
    let Some(version) = state.current(key).filter(|version| !version.job.stop) else { return plan };
    let job = &version.job;

    let mut by_group = BTreeMap::<&Name, Vec<_>>::new();
    for alloc in
        state.allocs_of(key).filter(|it| it.is_wanted() && it.spare_for.or(it.next).is_none())
    {
        if let Some(drain) = state.drain_of(alloc.node)
            && job.group(&alloc.group).is_some()
            && !state.stays(alloc, drain.spec)
        {
            let strategy = choose(state, alloc, drain.strategy, drain.origin).strategy;
            let needs_successor = order::is_last_controller(state, alloc);
            let leaver = Leaver { alloc, drain, strategy, needs_successor };
            match order::holdup(state, alloc, drain) {
                Some((waiting_on, detail)) => {
                    plan.evictions.more_to_come |= job.kind == JobKind::Service;
                    plan.hold(&leaver, waiting_on, detail);
                }
                None => by_group.entry(&alloc.group).or_default().push(leaver),
            }
        }
    }
    if let Some(strategy) = state.job(key).and_then(|record| record.rebalancing) {
        let is_draining = |group: &Group| by_group.contains_key(&Name::from(&group.name));
        plan.rebalance(state, health, version, strategy, is_draining, now);
    }
    for (group, leavers) in by_group.into_iter().filter_map(|(g, it)| Some((job.group(g)?, it))) {
        match job.kind {
            JobKind::Service => {
                plan.move_services(Budget::count(state, health, key, group, now), leavers, now);
            }
            JobKind::Batch | JobKind::SysBatch => {
                leavers.iter().for_each(|it| plan.await_batch(it, now))
            }
            JobKind::System => {
                leavers.iter().for_each(|it| plan.evict(it, Eviction::Regardless, now))
            }
        }
    }

    plan
}

impl Plan {
    /// Whether the step is just this plan's moves, all of them, and plain ones. Then the next thing
    /// to happen is their replacements' verdicts.
    pub(crate) fn is_spent_by(&self, outcome: &Outcome) -> bool {
        let (step, evictions) = (&outcome.step, &self.evictions.now);
        let is_plain = |new: &Placement| {
            let eviction = new.previous.and_then(|old| evictions.get(&old));
            eviction == Some(&Eviction::IfRoom)
                && new.deployment.is_none()
                && new.volumes.is_empty()
        };
        !evictions.is_empty()
            && [step.stops.len(), step.placements.len()] == [evictions.len(); 2]
            && step.size() == 2 * evictions.len() + step.evals.len()
            && !outcome.is_partial
            && step.placements.iter().all(is_plain)
            && step.deployments.is_empty()
            && step.evals.iter().all(|eval| !eval.is_open())
            && self.holds.iter().all(|hold| hold.waiting_on == WaitingOn::ReplacementHealth)
    }

    fn move_services(
        &mut self,
        mut budget: Budget<'_>,
        mut leavers: Vec<Leaver<'_>>,
        now: Timestamp,
    ) {
        // Those past their deadline go in any case, so the others must count them as gone.
        // A pair that ends frees its turn for the others.
        leavers.sort_by_key(|it| {
            let is_single = !budget.spares.contains_key(&it.alloc.id);
            (!it.drain.is_overdue(now), is_single, budget.cost(it.alloc), it.alloc.slot)
        });
        let (mut held, mut paired) = (Vec::new(), Vec::new());
        for leaver in &leavers {
            let eviction = if leaver.drain.is_overdue(now) {
                budget.spend(leaver.alloc);
                Some(Eviction::Forced)
            } else {
                budget.grant(leaver.alloc, leaver.strategy)
            };
            match eviction {
                None => held.push(leaver),
                Some(Eviction::Surge) => paired.push(leaver),
                Some(Eviction::Regardless | Eviction::Forced) if leaver.needs_successor => {
                    self.evict(leaver, Eviction::IfRoom, now);
                }
                Some(eviction) => self.evict(leaver, eviction, now),
            }
        }
        if !(held.is_empty() && paired.is_empty()) {
            self.wake_by(budget.expiry());
        }
        self.evictions.more_to_come |= !held.is_empty();
        for leaver in paired {
            let (waiting_on, detail) = budget.holdup_of_pair(leaver.alloc);
            self.evict(leaver, Eviction::Surge, now);
            self.hold(leaver, waiting_on, detail);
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
            self.evict(leaver, Eviction::Forced, now);
        } else {
            self.hold(leaver, WaitingOn::Batch, "batch work is left to finish".to_owned());
        }
    }

    fn evict(&mut self, leaver: &Leaver<'_>, eviction: Eviction, now: Timestamp) {
        self.evictions.now.insert(leaver.alloc.id, eviction);
        if matches!(eviction, Eviction::IfRoom | Eviction::HandOver) {
            self.wake_by(leaver.drain.force_at.filter(|&at| now < at));
        }
    }

    fn hold(&mut self, leaver: &Leaver<'_>, waiting_on: WaitingOn, detail: String) {
        if !matches!(waiting_on, WaitingOn::OtherAllocations | WaitingOn::VolumeRelease) {
            self.wake_by(leaver.drain.force_at);
        }
        let (alloc, strategy) = (leaver.alloc.clone(), leaver.strategy);
        self.holds.push(Hold { alloc, strategy, waiting_on, detail });
    }

    fn wake_by(&mut self, at: Option<Timestamp>) {
        self.wake_at = self.wake_at.into_iter().chain(at).min();
    }
}
