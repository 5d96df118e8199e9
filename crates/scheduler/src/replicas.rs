//! Reconciles service and batch jobs, whose groups each have `count` numbered slots.

use std::collections::BTreeMap;

use decamp_model::job::{Group, HealthCheck};
use decamp_model::{Allocation, DeploymentId, DeploymentStatus, JobVersion, Name, StopReason};

use crate::change::Upgrade;
use crate::draft::{Draft, Newcomer};
use crate::evals::Cause;
use crate::place::Placer;
use crate::slots::{Occupant, Succession, occupant, succession};
use crate::{Eviction, Members, reschedule, rollout};

pub(crate) fn reconcile<'a>(draft: &mut Draft<'a>, version: &'a JobVersion, members: &Members<'a>) {
    let deployment = rollout::advance(draft, version, members);
    for group in &version.job.groups {
        let name = Name::from(&group.name);
        let allocs = members.get(&name).map_or(&[][..], Vec::as_slice);
        let (canaries, others): (Vec<_>, Vec<_>) = allocs.iter().partition(|alloc| alloc.canary);
        let part = deployment.as_ref().and_then(|d| Some((d.id, d.status, d.groups.get(&name)?)));
        let deployment = part.map(|(id, status, _)| (id, status));
        let mut pool = Pool::new(version, group, group.count, deployment);

        // Until their promotion, canaries have slots of their own, and all others stay with the
        // promoted version.
        let mut trial = Pool { size: 0, canary: true, ..Pool::new(version, group, 0, deployment) };
        if let Some((_, _, rollout)) = part.filter(|(_, _, rollout)| rollout.is_unpromoted()) {
            trial.size = if trial.joins().is_some() { rollout.desired_canaries } else { 0 };
            let promoted = rollout.promoted_spec.and_then(|spec| draft.state.spec(spec));
            if let Some((version, group)) = promoted.and_then(|v| Some((v, v.job.group(&name)?))) {
                pool = Pool { on_hold: true, ..Pool::new(version, group, pool.size, None) };
            }
        }
        let (ours, stale): (Vec<_>, Vec<_>) =
            canaries.into_iter().partition(|a: &&Allocation| a.deployment == trial.joins());
        for canary in stale {
            draft.dismiss(canary, StopReason::NotNeeded);
        }
        pool.reconcile(draft, &others);
        trial.reconcile(draft, &ours);
    }
}

/// Slots of one group whose newcomers are all alike.
struct Pool<'a> {
    version: &'a JobVersion,
    group: &'a Group,
    size: u32,
    /// The deployment of `version`.
    deployment: Option<(DeploymentId, DeploymentStatus)>,
    canary: bool,
    /// Canaries are being tried, so nothing here is updated.
    on_hold: bool,
    placer: Option<Placer<'a>>,
    /// How many slots are between one allocation and the next, or wait for a first verdict.
    in_flight: u32,
}

impl<'a> Pool<'a> {
    fn new(
        version: &'a JobVersion,
        group: &'a Group,
        size: u32,
        deployment: Option<(DeploymentId, DeploymentStatus)>,
    ) -> Self {
        let (canary, on_hold) = (false, false);
        Self { version, group, size, deployment, canary, on_hold, placer: None, in_flight: 0 }
    }

    /// The deployment that newcomers join.
    fn joins(&self) -> Option<DeploymentId> {
        use DeploymentStatus::{Paused, Running};
        self.deployment.filter(|(_, status)| matches!(status, Running | Paused)).map(|(id, _)| id)
    }

    /// A paused or failed deployment adds nothing, but what it has is still kept alive.
    fn is_halted(&self) -> bool {
        use DeploymentStatus::{Failed, Paused};
        matches!(self.deployment, Some((_, Paused | Failed { .. })))
    }

    fn reconcile(&mut self, draft: &mut Draft<'a>, allocs: &[&'a Allocation]) {
        let mut by_slot = BTreeMap::<u32, Vec<_>>::new();
        for &alloc in allocs {
            if alloc.slot < self.size {
                by_slot.entry(alloc.slot).or_default().push(alloc);
            } else {
                draft.dismiss(alloc, StopReason::NotNeeded);
            }
        }
        let occupants: Vec<_> = (0..self.size)
            .map(|slot| occupant(draft, by_slot.get(&slot).map_or(&[], Vec::as_slice)))
            .collect();

        // Room goes first to slots that have nobody.
        let mut holders = Vec::new();
        for (slot, occupant) in (0..).zip(occupants) {
            match occupant {
                _ if !draft.has_space() => return,
                Occupant::Wanted(alloc) => holders.push(alloc),
                Occupant::Former(former) => self.succeed(draft, former),
                Occupant::Nobody => self.fill_afresh(draft, slot),
            }
        }
        let mut outdated = Vec::new();
        for alloc in holders {
            if let Some(&eviction) = draft.evictions.now.get(&alloc.id) {
                self.evict(draft, alloc, eviction);
            }
            if draft.is_wanted(alloc) {
                self.in_flight += u32::from(self.awaits_health(draft, alloc));
                outdated.extend((alloc.spec != self.version.id).then_some(alloc));
            }
        }
        if !self.on_hold && !outdated.is_empty() {
            self.update(draft, outdated);
        }
    }

    /// Whether it counts against the deployment's `max_parallel`: as a member that has yet to
    /// prove healthy, or as a move that a drain or an earlier deployment has in flight.
    fn awaits_health(&self, draft: &Draft<'_>, alloc: &Allocation) -> bool {
        match alloc.deployment {
            Some(id) if self.joins() == Some(id) => !alloc.is_healthy(),
            // Nobody judges for a deployment that is over.
            Some(_) if is_judged_by_hand(draft, alloc) => false,
            _ => alloc.previous.is_some() && alloc.verdict.is_none(),
        }
    }

    /// Whether it is in flight, and so can hand its turn on: a rollback waits for no verdict. One
    /// whose verdict was only cleared by an update in place may well be serving.
    fn has_turn(&self, draft: &Draft<'_>, alloc: &Allocation) -> bool {
        let is_as_placed = alloc.spec.0 < alloc.create_index;
        is_as_placed && self.awaits_health(draft, alloc)
    }

    fn fill_afresh(&mut self, draft: &mut Draft<'a>, slot: u32) {
        if !self.is_halted() {
            self.fill(draft, self.newcomer(slot, None, Cause::Demand), None);
        }
    }

    fn succeed(&mut self, draft: &mut Draft<'a>, former: &'a Allocation) {
        match succession(draft, self.version, self.group, former, self.version.id) {
            Succession::Settled => {}
            Succession::Vacant => self.fill_afresh(draft, former.slot),
            Succession::Replace(cause) => {
                let placed =
                    self.fill(draft, self.newcomer(former.slot, Some(former), cause), None);
                self.in_flight += u32::from(!placed && matches!(cause, Cause::Drain(_)));
            }
            Succession::Failed => self.reschedule(draft, former),
        }
    }

    fn reschedule(&mut self, draft: &mut Draft<'a>, failed: &'a Allocation) {
        let is_ours =
            failed.deployment.is_some() && failed.deployment == self.deployment.map(|d| d.0);
        if is_ours && self.is_halted() && !failed.is_healthy() {
            return;
        }
        let policy = self.group.reschedule.as_ref();
        let placed = match reschedule::due(failed, policy) {
            Some((at, delay)) if at <= draft.now => {
                let newcomer = Newcomer {
                    reschedules: reschedule::history(failed, policy, delay, draft.now),
                    ..self.newcomer(failed.slot, Some(failed), Cause::Failure)
                };
                self.fill(draft, newcomer, Some(StopReason::Rescheduled))
            }
            Some((at, _)) => {
                draft.retry_at(at);
                false
            }
            None => false,
        };
        // A version that fails must not spread while its replacement is awaited.
        self.in_flight += u32::from(is_ours && !placed);
    }

    fn evict(&mut self, draft: &mut Draft<'a>, alloc: &'a Allocation, eviction: Eviction) {
        if !draft.has_space() {
            return;
        }
        if eviction == Eviction::IfRoom {
            let newcomer = self.newcomer(alloc.slot, Some(alloc), Cause::Drain(alloc.node));
            self.fill(draft, newcomer, Some(eviction.reason()));
        } else {
            draft.stop(alloc, eviction.reason());
            if let Some(placer) = &mut self.placer {
                placer.forget(alloc);
            }
            self.succeed(draft, alloc);
        }
    }

    fn update(&mut self, draft: &mut Draft<'a>, outdated: Vec<&'a Allocation>) {
        let upgrade = Upgrade::new(draft.state, self.version, self.group);
        let (gentle, mut rest): (Vec<_>, Vec<_>) =
            outdated.into_iter().partition(|alloc| upgrade.works_in_place(alloc));
        for alloc in gentle {
            if draft.has_space() {
                draft.update(alloc, self.version.id, self.joins());
                let is_counted = self.awaits_health(draft, alloc);
                self.in_flight += u32::from(self.joins().is_some() && !is_counted);
            }
        }

        // Replacing one that is unwell costs the service least.
        rest.sort_by_key(|alloc| (!self.has_turn(draft, alloc), alloc.is_healthy(), alloc.slot));
        let gradual = rollout::gradual(self.group).filter(|_| self.deployment.is_some());
        let most = gradual.map_or(u32::MAX, |update| update.max_parallel);
        for alloc in rest {
            let has_turn = self.has_turn(draft, alloc);
            if self.is_halted() || (!has_turn && self.in_flight >= most) || !draft.has_space() {
                return;
            }
            let newcomer = self.newcomer(alloc.slot, Some(alloc), Cause::Update);
            let placed = self.fill(draft, newcomer, Some(StopReason::Updated));
            self.in_flight -= u32::from(placed && has_turn);
        }
    }

    fn newcomer(&self, slot: u32, previous: Option<&'a Allocation>, cause: Cause) -> Newcomer<'a> {
        Newcomer {
            spec: self.version.id,
            group: &self.group.name,
            slot,
            deployment: self.joins(),
            canary: self.canary,
            previous,
            reschedules: Vec::new(),
            cause,
        }
    }

    /// Places `newcomer` if there is room, and only then stops its predecessor with `stop`.
    fn fill(
        &mut self,
        draft: &mut Draft<'a>,
        newcomer: Newcomer<'a>,
        stop: Option<StopReason>,
    ) -> bool {
        let placer =
            self.placer.get_or_insert_with(|| Placer::new(draft, self.version, self.group));
        match placer.find(draft, &newcomer) {
            Ok(site) => {
                if let Some((previous, reason)) = newcomer.previous.zip(stop) {
                    draft.stop(previous, reason);
                }
                draft.place(newcomer, site);
                self.in_flight += 1;
                true
            }
            Err(metrics) => {
                draft.fall_short(&newcomer, metrics);
                false
            }
        }
    }
}

fn is_judged_by_hand(draft: &Draft<'_>, alloc: &Allocation) -> bool {
    let group = draft.state.spec(alloc.spec).and_then(|version| version.job.group(&alloc.group));
    group.and_then(|it| it.update.as_ref()).is_some_and(|it| it.health_check == HealthCheck::Manual)
}
