//! How much disruption one group can take, across all draining nodes.
//!
//! Two limits hold together:
//! - A drain never takes the number serving below `count - max_parallel`. So one sick replacement
//!   or sibling holds the allocations that serve where they are.
//! - At most `max_parallel` replacements await a verdict. That alone paces allocations which do not
//!   serve, and any verdict frees the slot, so a wholly broken job holds no drain.

use std::collections::BTreeMap;

use decamp_model::job::{Group, HealthCheck, MigrateStrategy};
use decamp_model::{AllocId, Allocation, JobKey, LiveHealth, Strategy, Timestamp};
use decamp_state::State;

use crate::HealthTable;

pub(super) struct Budget<'a> {
    state: &'a State,
    pub health: &'a HealthTable,
    now: Timestamp,
    pub count: u32,
    pub migrate: MigrateStrategy,
    /// The holder of each slot, or its last one.
    pub members: Vec<&'a Allocation>,
    /// Those that leave in this plan.
    pub spent: Vec<AllocId>,
    pub serving: u32,
    /// Those that the `classic` strategy takes to be available.
    pub judged: u32,
    in_flight: u32,
}

/// What moving an allocation takes from its group, cheapest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cost {
    Nothing,
    /// Its health is unknown: it cannot be counted on, and it cannot be written off.
    Perhaps,
    OneServing,
}

impl<'a> Budget<'a> {
    pub fn count(
        state: &'a State,
        health: &'a HealthTable,
        job: &JobKey,
        group: &Group,
        now: Timestamp,
    ) -> Self {
        let mut budget = Self {
            state,
            health,
            now,
            count: group.count,
            migrate: group.migrate.clone().unwrap_or_default(),
            members: holders(state, job, group),
            spent: Vec::new(),
            serving: 0,
            judged: 0,
            in_flight: 0,
        };
        let is_heard = |alloc: &Allocation| state.node(alloc.node).is_some_and(|it| it.is_ready());
        for alloc in budget.members.iter().filter(|alloc| alloc.is_wanted() && is_heard(alloc)) {
            budget.serving += u32::from(health.is_serving(alloc));
            budget.judged += u32::from(budget.is_judged(alloc));
            budget.in_flight += u32::from(budget.is_in_flight(alloc));
        }
        budget
    }

    pub fn cost(&self, alloc: &Allocation) -> Cost {
        match self.health.of(alloc) {
            _ if self.health.is_serving(alloc) => Cost::OneServing,
            LiveHealth::Failing | LiveHealth::Warming => Cost::Nothing,
            LiveHealth::Unknown | LiveHealth::Serving => Cost::Perhaps,
        }
    }

    pub fn floor(&self) -> u32 {
        self.count.saturating_sub(self.migrate.max_parallel)
    }

    pub fn allows(&self, alloc: &Allocation, strategy: Strategy) -> bool {
        if self.migrate.max_parallel == 0 {
            return false;
        }
        if strategy == Strategy::Classic {
            return self.judged >= self.floor() + u32::from(self.is_judged(alloc));
        }
        // A replacement that must move on again keeps the slot that it has.
        let has_slot = self.in_flight < self.migrate.max_parallel || self.is_in_flight(alloc);
        has_slot && self.keeps_floor(alloc)
    }

    /// Whether enough would still serve without it.
    pub fn keeps_floor(&self, alloc: &Allocation) -> bool {
        match self.cost(alloc) {
            Cost::Nothing => true,
            Cost::Perhaps => self.serving >= self.floor(),
            Cost::OneServing => self.serving > self.floor(),
        }
    }

    pub fn spend(&mut self, alloc: &Allocation) {
        self.serving = self.serving.saturating_sub(self.health.is_serving(alloc).into());
        self.judged = self.judged.saturating_sub(self.is_judged(alloc).into());
        self.in_flight += u32::from(!self.is_in_flight(alloc));
        self.spent.push(alloc.id);
    }

    pub fn is_judged(&self, alloc: &Allocation) -> bool {
        alloc.verdict.is_some() || self.health.is_serving(alloc)
    }

    /// Whether it replaces another allocation, for whatever reason, and has yet to show how well.
    pub fn is_in_flight(&self, alloc: &Allocation) -> bool {
        alloc.previous.is_some()
            && !self.is_judged(alloc)
            && self.manual_expiry(alloc).is_none_or(|expiry| self.now < expiry)
    }

    /// Under manual health no verdict may ever come, so the slot is freed by time.
    fn manual_expiry(&self, alloc: &Allocation) -> Option<Timestamp> {
        let update = self.state.spec(alloc.spec)?.job.group(&alloc.group)?.update.as_ref()?;
        let is_manual = alloc.deployment.is_some() && update.health_check == HealthCheck::Manual;
        is_manual.then(|| alloc.created_at + self.migrate.healthy_deadline)
    }

    /// When time alone next frees a slot.
    pub fn expiry(&self) -> Option<Timestamp> {
        let in_flight = self.members.iter().filter(|it| it.is_wanted() && self.is_in_flight(it));
        in_flight.filter_map(|alloc| self.manual_expiry(alloc)).min()
    }
}

/// Leaves out those that the scheduler is about to stop anyway, as they cannot be counted on.
fn holders<'a>(state: &'a State, job: &JobKey, group: &Group) -> Vec<&'a Allocation> {
    let trial = state.latest_deployment(job).filter(|it| it.is_active()).map(|it| it.id);
    let has_slot = |alloc: &Allocation| match alloc.canary {
        true => trial.is_some() && alloc.deployment == trial,
        false => alloc.slot < group.count,
    };
    let created = state.job(job).map_or(0, |job| job.create_index);
    let own = state.allocs_of(job).filter(|it| it.group == group.name && created <= it.spec.0);

    let rank = |alloc: &Allocation| (alloc.is_wanted(), alloc.spec, alloc.create_index);
    let mut slots = BTreeMap::<_, &Allocation>::new();
    for alloc in own.filter(|alloc| alloc.next.is_none() && has_slot(alloc)) {
        let holder = slots.entry((alloc.canary, alloc.slot)).or_insert(alloc);
        if rank(alloc) > rank(holder) {
            *holder = alloc;
        }
    }
    slots.into_values().collect()
}
