//! Drain rules 1 to 3: one budget for a group, across all draining nodes and deployments.

use std::collections::{BTreeMap, BTreeSet};

use decamp_model::job::{Group, JobKind};
use decamp_model::{
    Allocation, ClientStatus, JobVersion, LiveHealth, SpecId, StopReason, Strategy,
};
use decamp_state::{Command, State};

use super::drains::strategy;
use super::{Change, Knowledge};
use crate::{Verdict, ensure};

/// The groups of each version as the operator submitted them, whatever the state makes of that.
#[derive(Default)]
pub(super) struct Budgets(BTreeMap<SpecId, Vec<Group>>);

impl Budgets {
    pub fn note(&mut self, command: &Command, after: &State) {
        if let Command::RegisterJob { job, .. } = command
            && let Some(version) = after.current(&job.key())
        {
            self.0.insert(version.id, job.groups.clone());
        }
    }

    pub fn check(&self, change: &Change<'_>, knowledge: &Knowledge) -> Verdict {
        let jobs: BTreeSet<_> = change.stopped.iter().map(|alloc| &alloc.job).collect();
        let versions = jobs.into_iter().filter_map(|job| change.before.current(job));
        for version in versions.filter(|version| version.job.kind == JobKind::Service) {
            for group in self.0.get(&version.id).unwrap_or(&version.job.groups) {
                let step = GroupStep { change, knowledge, version, group };
                step.check_safe()?;
                step.check_classic()?;
                step.check_update()?;
            }
        }
        Ok(())
    }
}

/// What one step did to one group.
struct GroupStep<'a> {
    change: &'a Change<'a>,
    knowledge: &'a Knowledge,
    version: &'a JobVersion,
    group: &'a Group,
}

impl<'a> GroupStep<'a> {
    fn wanted(&self, state: &'a State) -> impl Iterator<Item = &'a Allocation> {
        let all = state.allocs_of(&self.version.job.key()).map(|alloc| &**alloc);
        all.filter(|alloc| alloc.group == self.group.name && alloc.is_wanted())
    }

    /// Why an allocation that was wanted is stopped in this step, if it is.
    fn stop(&self, alloc: &Allocation) -> Option<StopReason> {
        self.change.after.alloc(alloc.id)?.stop
    }

    /// Whether it leaves within the budget, under this strategy.
    fn moves(&self, alloc: &Allocation, how: Strategy) -> bool {
        // The deadline lifts the budget for a last controller too, though not its need for room.
        let drain = self.change.before.node(alloc.node).and_then(|node| node.drain.as_ref());
        let is_overdue =
            drain.and_then(|it| it.force_at).is_some_and(|at| at <= self.knowledge.now);
        self.stop(alloc) == Some(StopReason::Drained { forced: false })
            && (alloc.plugins.is_empty() || !is_overdue)
            && strategy(self.change.before, alloc) == Some(how)
    }

    fn serves(&self, alloc: &Allocation) -> bool {
        let passes = self.knowledge.health.of(alloc) == LiveHealth::Serving;
        passes && alloc.status == ClientStatus::Running
    }

    /// Whether it is a replacement that has yet to show how well it does.
    fn is_in_flight(&self, alloc: &Allocation) -> bool {
        alloc.previous.is_some() && alloc.verdict.is_none() && !self.serves(alloc)
    }

    /// Whether it was so when the leader decided. Moving it on then takes no further turn.
    fn was_in_flight(&self, alloc: &Allocation) -> bool {
        self.knowledge.state.alloc(alloc.id).is_some_and(|known| self.is_in_flight(known))
    }

    fn max_parallel(&self) -> usize {
        self.group.migrate.as_ref().map_or(1, |migrate| migrate.max_parallel as usize)
    }

    fn floor(&self) -> usize {
        (self.group.count as usize).saturating_sub(self.max_parallel())
    }

    /// Those that the group can still count on once the moves under `how` are made.
    fn staying(&self, how: Strategy) -> impl Iterator<Item = &'a Allocation> {
        self.wanted(self.change.before).filter(move |alloc| match self.stop(alloc) {
            Some(StopReason::Drained { forced: false }) => !self.moves(alloc, how),
            // A deployment's own move, which its own limit governs.
            Some(StopReason::Updated) => {
                self.change.placed.iter().any(|new| new.previous == Some(alloc.id))
            }
            Some(_) => false,
            None => true,
        })
    }

    fn check_safe(&self) -> Verdict {
        let (before, job, floor) = (self.change.before, &self.version.job.id, self.floor());
        let moving: Vec<_> =
            self.wanted(before).filter(|a| self.moves(a, Strategy::Safe)).collect();
        let is_free = |alloc: &&Allocation| {
            matches!(self.knowledge.health.of(alloc), LiveHealth::Failing | LiveHealth::Warming)
        };
        let serving = self.staying(Strategy::Safe).filter(|alloc| self.serves(alloc)).count();
        ensure!(
            moving.iter().all(is_free) || serving >= floor,
            "rule 1: a drain left {serving} of {job} serving, and {floor} must"
        );

        let is_unproven = |alloc: &&Allocation| self.is_in_flight(alloc);
        let in_flight = self.staying(Strategy::Safe).filter(is_unproven).count() + moving.len();
        ensure!(
            moving.iter().all(|it| self.was_in_flight(it)) || in_flight <= self.max_parallel(),
            "rule 3: {in_flight} of {job} are on the move at once"
        );
        Ok(())
    }

    fn check_classic(&self) -> Verdict {
        let moves = self.wanted(self.change.before).any(|it| self.moves(it, Strategy::Classic));
        let is_available = |alloc: &&Allocation| alloc.verdict.is_some() || self.serves(alloc);
        let available = self.staying(Strategy::Classic).filter(is_available).count();
        let (job, floor) = (&self.version.job.id, self.floor());
        ensure!(
            !moves || available >= floor,
            "rule 1: a classic drain left {available} of {job} available, and {floor} must be"
        );
        Ok(())
    }

    /// A deployment replaces nothing while `max_parallel` moves, its own or not, are in flight.
    fn check_update(&self) -> Verdict {
        let Change { after, stopped, .. } = self.change;
        let most = self.group.update.as_ref().map_or(0, |update| update.max_parallel as usize);
        let is_in_flight = |alloc: &&Allocation| self.is_in_flight(alloc);
        let updates = stopped.iter().filter(|old| old.group == self.group.name).any(|old| {
            old.stop == Some(StopReason::Updated) && old.next.is_some() && !self.was_in_flight(old)
        });
        let in_flight = self.wanted(after).filter(is_in_flight).count();
        ensure!(
            !updates || most == 0 || in_flight <= most,
            "rule 1: a deployment made it {in_flight} of {} on the move at once",
            self.version.job.id
        );
        Ok(())
    }
}
