//! How much disruption one group can take, across all draining nodes.
//!
//! Two limits hold together:
//! - A drain never takes the number serving below `count - max_parallel`. So one sick replacement
//!   or sibling holds the allocations that serve where they are.
//! - At most `max_parallel` replacements await a verdict. That alone paces allocations which do not
//!   serve, and any verdict frees the slot, so a wholly broken job holds no drain.
//!
//! A surge pair is one slot. It takes a turn until its spare is judged, at most `max_parallel` exist,
//! and its floor is `count`.

use std::collections::BTreeMap;

use decamp_model::job::{Group, HealthCheck, MigrateStrategy};
use decamp_model::{
    AllocId, Allocation, DeploymentStatus, JobKey, LiveHealth, StopReason, Strategy, Timestamp,
};
use decamp_scheduler::Eviction;
use decamp_state::State;

use crate::HealthTable;

pub(super) struct Budget<'a> {
    pub state: &'a State,
    pub health: &'a HealthTable,
    now: Timestamp,
    pub count: u32,
    pub migrate: MigrateStrategy,
    /// The holder of each slot, or its last one.
    pub members: Vec<&'a Allocation>,
    /// Those of them that do not serve.
    pub ailing: Vec<&'a Allocation>,
    /// The spare of each member that has one. It may have failed, and await its own replacement.
    pub spares: BTreeMap<AllocId, &'a Allocation>,
    /// Those that leave in this plan.
    pub spent: Vec<AllocId>,
    pub serving: u32,
    /// Those that the `classic` strategy takes to be available.
    pub judged: u32,
    in_flight: u32,
    pub pairs: u32,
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
        let (members, spares) = holders(state, job, group);
        let mut budget = Self {
            state,
            health,
            now,
            count: strength(state, job, group, &members),
            migrate: group.migrate.clone().unwrap_or_default(),
            members,
            ailing: Vec::new(),
            spares: BTreeMap::new(),
            spent: Vec::new(),
            serving: 0,
            judged: 0,
            in_flight: 0,
            pairs: 0,
        };

        for &alloc in &budget.members {
            let is_serving = health.is_serving(alloc);
            budget.ailing.extend((!is_serving).then_some(alloc));
            // The scheduler is about to stop the spare of any other.
            if alloc.is_wanted() && !state.is_stranded(alloc) {
                budget.spares.extend(spares.get(&alloc.id).map(|&spare| (alloc.id, spare)));
                budget.serving += u32::from(is_serving);
                budget.judged += u32::from(is_serving || alloc.verdict.is_some());
                budget.in_flight += u32::from(budget.has_turn(alloc));
            }
        }
        budget.pairs = budget.spares.len() as u32;
        budget
    }

    /// How the allocation may begin or go on with its move now; nothing if it must wait.
    pub fn grant(&mut self, alloc: &Allocation, strategy: Strategy) -> Option<Eviction> {
        let eviction = match (strategy, self.spares.get(&alloc.id)) {
            (Strategy::Surge, Some(spare)) => self.next_for_pair(alloc, spare),
            // One that has served, or is warming, may serve in a moment: it gets a spare if there is one.
            // It cannot wait for one: the pairs may be waiting for it.
            (Strategy::Surge, None)
                if self.cost(alloc) == Cost::Nothing
                    && !((alloc.is_healthy() || self.is_warming(alloc))
                        && self.pairs < self.migrate.max_parallel) =>
            {
                self.allows(alloc, Strategy::Safe).then_some(Eviction::IfRoom)?
            }
            _ if !self.allows(alloc, strategy) => return None,
            (Strategy::Surge, None) => {
                self.in_flight += u32::from(!self.has_turn(alloc));
                self.pairs += 1;
                self.spent.push(alloc.id);
                Eviction::Surge
            }
            (Strategy::Safe, _) => Eviction::IfRoom,
            (Strategy::Classic, _) => Eviction::Regardless,
        };
        if eviction != Eviction::Surge {
            self.spend(alloc);
        }
        Some(eviction)
    }

    fn next_for_pair(&self, old: &Allocation, spare: &Allocation) -> Eviction {
        let is_ready = match self.cost(old) {
            Cost::Nothing if self.is_warming(old) => self.can_take_over(spare),
            Cost::Nothing => spare.is_wanted() && self.is_judged(spare),
            Cost::Perhaps => self.can_take_over(spare),
            Cost::OneServing => self.can_take_over(spare) && self.serving >= self.count,
        };
        if is_ready { Eviction::HandOver } else { Eviction::Surge }
    }

    /// It passes its checks, so it takes requests, though it does not count as serving yet.
    fn is_warming(&self, alloc: &Allocation) -> bool {
        self.health.of(alloc) == LiveHealth::Warming
    }

    pub fn can_take_over(&self, spare: &Allocation) -> bool {
        let node = self.state.node(spare.node);
        self.health.is_serving(spare) && node.is_some_and(|it| it.is_ready() && it.drain.is_none())
    }

    pub fn cost(&self, alloc: &Allocation) -> Cost {
        match self.health.of(alloc) {
            _ if self.health.is_serving(alloc) => Cost::OneServing,
            LiveHealth::Failing | LiveHealth::Warming => Cost::Nothing,
            LiveHealth::Unknown | LiveHealth::Serving => Cost::Perhaps,
        }
    }

    pub fn floor(&self, strategy: Strategy) -> u32 {
        match strategy {
            Strategy::Surge => self.count,
            Strategy::Safe | Strategy::Classic => {
                self.count.saturating_sub(self.migrate.max_parallel)
            }
        }
    }

    fn allows(&self, alloc: &Allocation, strategy: Strategy) -> bool {
        if self.migrate.max_parallel == 0 {
            return false;
        }
        if strategy == Strategy::Classic {
            return self.judged >= self.floor(strategy) + u32::from(self.is_judged(alloc));
        }
        // A replacement that must move on again keeps the slot that it has.
        let has_slot = self.in_flight < self.migrate.max_parallel || self.has_turn(alloc);
        let may_pair = strategy != Strategy::Surge || self.pairs < self.migrate.max_parallel;
        has_slot && may_pair && self.keeps_floor(alloc, strategy)
    }

    /// Whether enough would still serve without it.
    pub fn keeps_floor(&self, alloc: &Allocation, strategy: Strategy) -> bool {
        let floor = self.floor(strategy);
        match (self.cost(alloc), strategy) {
            (Cost::Nothing, _) | (Cost::Perhaps, Strategy::Surge) => true,
            (Cost::Perhaps, _) | (Cost::OneServing, Strategy::Surge) => self.serving >= floor,
            (Cost::OneServing, _) => self.serving > floor,
        }
    }

    pub fn spend(&mut self, alloc: &Allocation) {
        self.serving = self.serving.saturating_sub(self.health.is_serving(alloc).into());
        self.judged = self.judged.saturating_sub(self.is_judged(alloc).into());
        let had_turn = self.has_turn(alloc);
        let spare = self.spares.remove(&alloc.id);
        self.pairs -= u32::from(spare.is_some());
        match spare.filter(|spare| spare.is_wanted()) {
            Some(spare) => {
                self.serving += u32::from(self.can_take_over(spare));
                self.in_flight -= u32::from(had_turn);
                self.in_flight += u32::from(self.is_in_flight(spare));
            }
            None => self.in_flight += u32::from(!had_turn),
        }
        self.spent.push(alloc.id);
    }

    /// Whether its slot is one of the `max_parallel` that await a verdict.
    fn has_turn(&self, alloc: &Allocation) -> bool {
        self.is_in_flight(alloc)
            || self.spares.get(&alloc.id).is_some_and(|it| self.is_in_flight(it))
    }

    pub fn is_judged(&self, alloc: &Allocation) -> bool {
        alloc.verdict.is_some() || self.health.is_serving(alloc)
    }

    /// Whether it replaces another allocation, for whatever reason, and has yet to show how well.
    pub fn is_in_flight(&self, alloc: &Allocation) -> bool {
        alloc.previous.or(alloc.spare_for).is_some()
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
        let in_flight = self
            .members
            .iter()
            .chain(self.spares.values())
            .filter(|it| it.is_wanted() && self.is_in_flight(it));
        in_flight.filter_map(|alloc| self.manual_expiry(alloc)).min()
    }
}

/// How many the group should have. A paused or failed deployment fills no new slot, so those that it
/// has left empty are not waited for.
fn strength(state: &State, job: &JobKey, group: &Group, members: &[&Allocation]) -> u32 {
    let current = state.job(job).map(|job| job.spec);
    let is_halted = state.latest_deployment(job).is_some_and(|it| {
        let is_stopped =
            matches!(it.status, DeploymentStatus::Paused | DeploymentStatus::Failed { .. });
        is_stopped && Some(it.spec) == current
    });
    let is_filled = |it: &&&Allocation| !it.canary && it.stop != Some(StopReason::NotNeeded);
    if is_halted { members.iter().filter(is_filled).count() as u32 } else { group.count }
}

/// The holder of each slot, and the spares by the allocation that each stands beside. Leaves out
/// those that the scheduler is about to stop anyway, as they cannot be counted on.
fn holders<'a>(
    state: &'a State,
    job: &JobKey,
    group: &Group,
) -> (Vec<&'a Allocation>, BTreeMap<AllocId, &'a Allocation>) {
    let trial = state.latest_deployment(job).filter(|it| it.is_active()).map(|it| it.id);
    let has_slot = |alloc: &Allocation| match alloc.canary {
        true => trial.is_some() && alloc.deployment == trial,
        false => alloc.slot < group.count,
    };
    let created = state.job(job).map_or(0, |job| job.create_index);
    let (mut holders, mut spares) = (Vec::with_capacity(state.alloc_count(job)), BTreeMap::new());
    for alloc in state.allocs_of(job).filter(|it| it.group == group.name && created <= it.spec.0) {
        match alloc.spare_for {
            Some(old) => spares.extend(alloc.stop.is_none().then_some((old, &**alloc))),
            None if alloc.next.is_none() && has_slot(alloc) => holders.push(&**alloc),
            None => {}
        }
    }

    let rank = |alloc: &Allocation| (alloc.is_wanted(), alloc.spec, alloc.create_index);
    let slot = |alloc: &Allocation| (alloc.canary, alloc.slot);

    holders.sort_by_cached_key(|alloc| slot(alloc));
    holders.dedup_by(|rival, holder| {
        let is_same = slot(rival) == slot(holder);
        if is_same && rank(rival) > rank(holder) {
            *holder = *rival;
        }
        is_same
    });
    (holders, spares)
}
