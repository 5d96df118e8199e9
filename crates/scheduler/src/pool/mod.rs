//! Keeps the slots of one group filled and up to date, and carries out their evictions.

mod surge;

use decamp_model::job::{Group, HealthCheck};
use decamp_model::{Allocation, DeploymentId, DeploymentStatus, JobVersion, StopReason};

use self::surge::Spares;
use crate::change::Upgrade;
use crate::draft::{Draft, Newcomer};
use crate::evals::Cause;
use crate::place::Placer;
use crate::slots::{Occupant, Succession, occupant, succession};
use crate::{Eviction, disconnect, reschedule, rollout};

/// Slots of one group whose newcomers are all alike.
pub(crate) struct Pool<'a> {
    version: &'a JobVersion,
    group: &'a Group,
    pub size: u32,
    /// The deployment of `version`.
    deployment: Option<(DeploymentId, DeploymentStatus)>,
    pub canary: bool,
    /// Canaries are being tried, so nothing here is updated.
    pub on_hold: bool,
    placer: Option<Placer<'a>>,
    /// How many slots are between one allocation and the next, or wait for a first verdict.
    in_flight: u32,
}

impl<'a> Pool<'a> {
    pub fn new(
        version: &'a JobVersion,
        group: &'a Group,
        size: u32,
        deployment: Option<(DeploymentId, DeploymentStatus)>,
    ) -> Self {
        let (canary, on_hold) = (false, false);
        Self { version, group, size, deployment, canary, on_hold, placer: None, in_flight: 0 }
    }

    /// The deployment that newcomers join.
    pub fn joins(&self) -> Option<DeploymentId> {
        use DeploymentStatus::{Paused, Running};
        self.deployment.filter(|(_, status)| matches!(status, Running | Paused)).map(|(id, _)| id)
    }

    /// A paused or failed deployment adds nothing, but what it has is still kept alive.
    fn is_halted(&self) -> bool {
        use DeploymentStatus::{Failed, Paused};
        matches!(self.deployment, Some((_, Paused | Failed { .. })))
    }

    pub fn reconcile(&mut self, draft: &mut Draft<'a>, allocs: &[&'a Allocation]) {
        let (mut members, mut spares) = (Vec::with_capacity(allocs.len()), Spares::default());
        for &alloc in allocs {
            if alloc.slot >= self.size {
                draft.dismiss(alloc, StopReason::NotNeeded);
            } else if alloc.spare_for.is_some() {
                spares.add(alloc);
            } else {
                members.push(alloc);
            }
        }
        members.sort_by_cached_key(|alloc| alloc.slot);
        let mut by_slot = members.chunk_by(|a, b| a.slot == b.slot).peekable();
        let occupants: Vec<_> = (0..self.size)
            .map(|slot| {
                occupant(draft, by_slot.next_if(|it| it[0].slot == slot).unwrap_or_default())
            })
            .collect();

        // Room goes first to slots that have nobody.
        let mut holders = Vec::new();
        for (slot, occupant) in (0..).zip(occupants) {
            match occupant {
                _ if !draft.has_space() => return,
                Occupant::Wanted(alloc) if alloc.unknown => self.cover(draft, alloc, &mut spares),
                Occupant::Wanted(alloc) => holders.push(alloc),
                Occupant::Former(former) => self.succeed(draft, former, &mut spares),
                Occupant::Nobody => self.fill_afresh(draft, slot),
            }
        }
        let mut outdated = Vec::new();
        for alloc in holders {
            let eviction = draft.evictions.now.get(&alloc.id).copied();
            let is_paired = eviction.is_some_and(|it| self.evict(draft, alloc, it, &mut spares));
            if draft.is_wanted(alloc) {
                self.in_flight += u32::from(!is_paired && self.awaits_health(draft, alloc));
                // Its spare has the new version, so a restart would be wasted.
                let is_due = !is_paired || self.upgrade(draft).works_in_place(alloc);
                outdated.extend((alloc.spec != self.version.id && is_due).then_some(alloc));
            }
        }
        spares.dismiss_the_rest(draft);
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

    fn succeed(&mut self, draft: &mut Draft<'a>, former: &'a Allocation, spares: &mut Spares<'a>) {
        if self.adopt_spare(draft, former, spares) {
            return;
        }
        match succession(draft, self.version, self.group, former, self.version.id) {
            // Batch work that is still stopping may yet need a successor, and that its disk.
            Succession::Settled if !draft.status(former).is_terminal() => {}
            Succession::Settled => draft.discard_disk(former),
            Succession::Vacant => self.fill_afresh(draft, former.slot),
            Succession::Replace(Cause::NodeLoss(_))
                if let Some(at) = disconnect::stopped_by(draft, former) =>
            {
                draft.retry_at(at);
            }
            Succession::Replace(cause) => {
                let placed =
                    self.fill(draft, self.newcomer(former.slot, Some(former), cause), None);
                self.in_flight += u32::from(!placed && matches!(cause, Cause::Drain(_)));
            }
            Succession::Failed => self.reschedule(draft, former, None),
        }
    }

    /// Puts another beside an allocation whose node is silent, if its group allows that.
    fn cover(&mut self, draft: &mut Draft<'a>, unknown: &'a Allocation, spares: &mut Spares<'a>) {
        if !disconnect::wants_replacement(draft, self.group, unknown) {
            return;
        }
        if let Some(spare) = spares.take_wanted(draft, unknown) {
            draft.adopt(spare);
        } else {
            let cause = Cause::NodeLoss(unknown.node);
            self.fill(draft, self.newcomer(unknown.slot, Some(unknown), cause), None);
        }
        // The node may have returned since.
        let epoch = draft.state.node(unknown.node).map(|node| node.epoch);
        draft.step.guard.nodes.insert(unknown.node, epoch);
    }

    fn reschedule(
        &mut self,
        draft: &mut Draft<'a>,
        failed: &'a Allocation,
        spare_for: Option<&'a Allocation>,
    ) {
        let is_ours =
            failed.deployment.is_some() && failed.deployment == self.deployment.map(|d| d.0);
        // A spare is tried again all the same, or the failed deployment would hold its drain.
        if is_ours && self.is_halted() && !failed.is_healthy() && spare_for.is_none() {
            return;
        }
        let policy = self.group.reschedule.as_ref();
        let placed = match reschedule::due(failed, policy) {
            Some((at, delay)) if at <= draft.now => {
                let newcomer = Newcomer {
                    reschedules: reschedule::history(failed, policy, delay, draft.now),
                    spare_for,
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

    /// Returns whether the allocation stays for now, beside a spare.
    fn evict(
        &mut self,
        draft: &mut Draft<'a>,
        alloc: &'a Allocation,
        eviction: Eviction,
        spares: &mut Spares<'a>,
    ) -> bool {
        let (reason, spare) = (draft.evictions.reason(alloc), spares.wanted_for(draft, alloc));
        match eviction {
            _ if !draft.has_space() => {}
            Eviction::Surge => return self.keep_spare(draft, alloc, spares),
            Eviction::HandOver if !spare.is_some_and(|spare| self.is_fit(draft, spare)) => {
                return self.keep_spare(draft, alloc, spares);
            }
            Eviction::IfRoom if spare.is_none() => {
                let newcomer = self.newcomer(alloc.slot, Some(alloc), draft.evictions.cause(alloc));
                self.fill(draft, newcomer, Some(reason));
            }
            Eviction::HandOver | Eviction::IfRoom | Eviction::Regardless | Eviction::Forced => {
                self.stop(draft, alloc, reason);
                self.succeed(draft, alloc, spares);
            }
        }
        false
    }

    fn stop(&mut self, draft: &mut Draft<'a>, alloc: &Allocation, reason: StopReason) {
        if let Some(placer) = self.placer.as_mut().filter(|_| draft.is_wanted(alloc)) {
            placer.forget(alloc);
        }
        draft.stop(alloc, reason);
    }

    fn upgrade(&self, draft: &Draft<'a>) -> Upgrade<'a> {
        Upgrade::new(draft.state, self.version, self.group)
    }

    fn update(&mut self, draft: &mut Draft<'a>, outdated: Vec<&'a Allocation>) {
        let upgrade = self.upgrade(draft);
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
            spare_for: None,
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
