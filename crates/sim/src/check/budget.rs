//! Drain rules 1 to 3: one budget for a group, across all draining nodes, deployments and
//! rebalancing.

use std::collections::{BTreeMap, BTreeSet};

use decamp_model::job::{Group, JobKind};
use decamp_model::{
    Allocation, ClientStatus, DeploymentStatus, JobVersion, LiveHealth, SpecId, StopReason,
    Strategy,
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
        let spares = change.placed.iter().filter(|alloc| alloc.spare_for.is_some());
        let jobs: BTreeSet<_> =
            change.stopped.iter().chain(spares).map(|alloc| &alloc.job).collect();
        let versions = jobs.into_iter().filter_map(|job| change.before.current(job));
        for version in versions.filter(|version| version.job.kind == JobKind::Service) {
            for group in self.0.get(&version.id).unwrap_or(&version.job.groups) {
                let step = GroupStep { change, knowledge, version, group };
                step.check_safe()?;
                step.check_surge()?;
                step.check_turns()?;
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
    fn members(&self, state: &'a State) -> impl Iterator<Item = &'a Allocation> {
        let all = state.allocs_of(&self.version.job.key()).map(|alloc| &**alloc);
        all.filter(|alloc| alloc.group == self.group.name)
    }

    /// The holders of its slots. A pair is one slot, which the old allocation holds.
    fn wanted(&self, state: &'a State) -> impl Iterator<Item = &'a Allocation> {
        self.members(state).filter(|alloc| alloc.is_wanted() && alloc.spare_for.is_none())
    }

    fn spare(&self, state: &'a State, old: &Allocation) -> Option<&'a Allocation> {
        self.members(state).find(|it| it.is_wanted() && it.spare_for == Some(old.id))
    }

    /// The spare that takes its place in this step, as it was before.
    fn heir(&self, old: &Allocation) -> Option<&'a Allocation> {
        let next = self.change.after.alloc(old.id)?.next?;
        self.change.before.alloc(next).map(|spare| &**spare)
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
        matches!(
            self.stop(alloc),
            Some(StopReason::Drained { forced: false } | StopReason::Rebalanced)
        ) && (alloc.plugins.is_empty() || !is_overdue)
            && strategy(self.change.before, alloc) == Some(how)
    }

    fn serves(&self, alloc: &Allocation) -> bool {
        let passes = self.knowledge.health.of(alloc) == LiveHealth::Serving;
        passes && alloc.status == ClientStatus::Running
    }

    fn is_free(&self, alloc: &Allocation) -> bool {
        matches!(self.knowledge.health.of(alloc), LiveHealth::Failing | LiveHealth::Warming)
    }

    fn is_judged(&self, alloc: &Allocation) -> bool {
        alloc.verdict.is_some() || self.serves(alloc)
    }

    /// Whether its slot has a replacement that has yet to show how well it does.
    fn is_in_flight(&self, state: &'a State, alloc: &Allocation) -> bool {
        (alloc.previous.is_some() && !self.is_judged(alloc))
            || self.spare(state, alloc).is_some_and(|spare| !self.is_judged(spare))
    }

    /// Whether it was so when the leader decided. Moving it on then takes no further turn.
    fn was_in_flight(&self, alloc: &Allocation) -> bool {
        let state = &self.knowledge.state;
        state.alloc(alloc.id).is_some_and(|known| self.is_in_flight(state, known))
    }

    fn max_parallel(&self) -> usize {
        self.group.migrate.as_ref().map_or(1, |migrate| migrate.max_parallel as usize)
    }

    /// Its count, less the slots that a paused or failed deployment has left empty.
    fn strength(&self) -> usize {
        let state = self.change.before;
        let deployment = state.latest_deployment(&self.version.job.key());
        let status = deployment.filter(|it| it.spec == self.version.id).map(|it| it.status);
        if !matches!(status, Some(DeploymentStatus::Paused | DeploymentStatus::Failed { .. })) {
            return self.group.count as usize;
        }
        let filled = self.members(state).filter(|it| {
            let is_holder = !it.canary && it.next.or(it.spare_for).is_none();
            let is_own = it.spec.0 >= self.version.job_created && it.slot < self.group.count;
            is_holder && is_own && it.stop.is_none()
        });
        filled.map(|it| it.slot).collect::<BTreeSet<_>>().len()
    }

    fn floor(&self) -> usize {
        self.strength().saturating_sub(self.max_parallel())
    }

    /// Those that the group can still count on once the moves under `how` are made.
    fn staying(&self, how: Strategy) -> impl Iterator<Item = &'a Allocation> {
        self.wanted(self.change.before).filter(move |alloc| match self.stop(alloc) {
            Some(StopReason::Drained { forced: false } | StopReason::Rebalanced) => {
                !self.moves(alloc, how)
            }
            // A deployment's own move, which its own limit governs.
            Some(StopReason::Updated) => {
                self.change.placed.iter().any(|new| new.previous == Some(alloc.id))
            }
            Some(_) => false,
            None => true,
        })
    }

    /// How many slots have someone who passes `test`, once the moves under `how` are made.
    fn slots_with(&self, how: Strategy, test: impl Fn(&Allocation) -> bool) -> usize {
        let taken_over =
            self.wanted(self.change.before).filter(|it| self.heir(it).is_some_and(&test));
        let all = self.staying(how).filter(|it| test(it)).chain(taken_over);
        all.map(|it| it.id).collect::<BTreeSet<_>>().len()
    }

    fn check_safe(&self) -> Verdict {
        let (before, job, floor) = (self.change.before, &self.version.job.id, self.floor());
        let moving: Vec<_> =
            self.wanted(before).filter(|a| self.moves(a, Strategy::Safe)).collect();
        let serving = self.slots_with(Strategy::Safe, |alloc| self.serves(alloc));
        ensure!(
            moving.iter().all(|it| self.is_free(it)) || serving >= floor,
            "rule 1: a drain left {serving} of {job} serving, and {floor} must"
        );
        Ok(())
    }

    /// The moves that this step begins, by a replacement or by a spare, each need a turn.
    fn check_turns(&self) -> Verdict {
        let Change { before, after, .. } = self.change;
        let begins = |it: &&Allocation| {
            let moves = self.moves(it, Strategy::Safe) || self.moves(it, Strategy::Surge);
            let had_spare = self
                .members(before)
                .any(|spare| spare.spare_for == Some(it.id) && spare.stop.is_none());
            !had_spare && (moves || self.spare(after, it).is_some())
        };
        let begun: Vec<_> = self.wanted(before).filter(begins).collect();
        let others =
            self.staying(Strategy::Safe).filter(|it| !begins(it) && self.heir(it).is_none());
        let in_flight = others.filter(|it| self.is_in_flight(before, it)).count() + begun.len();
        ensure!(
            begun.iter().all(|it| self.was_in_flight(it)) || in_flight <= self.max_parallel(),
            "rule 3: {in_flight} of {} are on the move at once",
            self.version.job.id
        );
        Ok(())
    }

    fn check_surge(&self) -> Verdict {
        let Change { before, after, .. } = self.change;
        let (job, count) = (&self.version.job.id, self.strength());
        let serving = self.slots_with(Strategy::Surge, |alloc| self.serves(alloc));
        for old in self.wanted(before).filter(|it| self.moves(it, Strategy::Surge)) {
            let (name, spare) = (old.name(), self.heir(old));
            if self.is_free(old) {
                let is_judged = spare.is_none_or(|spare| self.is_judged(spare));
                ensure!(is_judged, "a surge stopped {name} before its spare was judged");
                continue;
            }
            let is_covered = spare.is_some_and(|spare| self.serves(spare));
            ensure!(is_covered, "rule 1: a surge stopped {name} while no spare served");
            ensure!(
                !self.serves(old) || serving >= count,
                "rule 1: a surge left {serving} of {job} serving, and {count} must"
            );
        }
        let spares = |state| self.wanted(state).filter_map(|it| self.spare(state, it)).count();
        let (had, has) = (spares(before), spares(after));
        ensure!(has <= had.max(self.max_parallel()), "rule 1: {job} has {has} spares");
        Ok(())
    }

    fn check_classic(&self) -> Verdict {
        let moves = self.wanted(self.change.before).any(|it| self.moves(it, Strategy::Classic));
        let available = self.slots_with(Strategy::Classic, |alloc| self.is_judged(alloc));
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
        let key = self.version.job.key();
        let most = self.group.update.as_ref().map_or(0, |update| update.max_parallel as usize);
        let is_in_flight = |alloc: &&Allocation| self.is_in_flight(after, alloc);
        let updates = stopped
            .iter()
            .filter(|old| old.job == key && old.group == self.group.name)
            .any(|old| {
                old.stop == Some(StopReason::Updated)
                    && old.next.is_some()
                    && !self.was_in_flight(old)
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
