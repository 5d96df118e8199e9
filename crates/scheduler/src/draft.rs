//! A step while it is being decided. It reads as the state would after what is in it so far, and
//! names in its guard whatever each addition rests on.

use std::collections::BTreeMap;
use std::sync::Arc;

use decamp_model::{
    AllocId, Allocation, AssignedPort, ClientStatus, DeploymentId, Footprint, IdSource, JobKey,
    Name, NodeId, PlacementMetrics, Reschedule, Shortfall, Shortfalls, SpecId, StopReason,
    Timestamp,
};
use decamp_state::{DeploymentChange, InPlace, Placement, State, Step};

use crate::evals::{Cause, Ledger};
use crate::place::Site;
use crate::{Evictions, Outcome};

/// A step changes about this many allocations at most, so that a huge job neither makes a huge
/// entry nor holds up the others. The rest follows in the next.
const MOST_CHANGES: usize = 2_000;

pub(crate) struct Draft<'a> {
    pub state: &'a State,
    pub evictions: &'a Evictions,
    pub now: Timestamp,
    pub ids: &'a mut IdSource,
    pub step: Step,
    /// The deployment that the evaluations of this step name.
    pub deployment: Option<DeploymentId>,
    stopped: BTreeMap<AllocId, StopReason>,
    claims: BTreeMap<NodeId, Claim>,
    ledger: Ledger<'a>,
    shortfalls: Shortfalls,
    /// When a failed allocation may next be replaced.
    retry_at: Option<Timestamp>,
    /// Something was left for the next step, so this one does not know what cannot be placed.
    unfinished: bool,
    wake_at: Option<Timestamp>,
    stuck: BTreeMap<AllocId, String>,
}

/// What this step's placements take from one node.
#[derive(Default)]
pub(crate) struct Claim {
    pub footprint: Footprint,
    pub ports: Vec<AssignedPort>,
    pub cores: Vec<u16>,
}

/// An allocation that is to be placed.
#[derive(Clone)]
pub(crate) struct Newcomer<'a> {
    pub spec: SpecId,
    pub group: &'a str,
    pub slot: u32,
    pub deployment: Option<DeploymentId>,
    pub canary: bool,
    pub previous: Option<&'a Allocation>,
    pub spare_for: Option<&'a Allocation>,
    pub reschedules: Vec<Reschedule>,
    pub cause: Cause,
}

impl<'a> Newcomer<'a> {
    /// The allocation that holds the slot until the newcomer does.
    pub fn relieves(&self) -> Option<&'a Allocation> {
        self.spare_for.or(self.previous)
    }
}

impl<'a> Draft<'a> {
    pub fn new(
        state: &'a State,
        job: &JobKey,
        evictions: &'a Evictions,
        now: Timestamp,
        ids: &'a mut IdSource,
    ) -> Self {
        let mut step = Step { job: job.clone(), ..Step::default() };
        step.guard.job = state.job(job).map(|job| job.epoch);
        step.ends_rebalance = evictions.ends_rebalance;
        Self {
            state,
            evictions,
            now,
            ids,
            step,
            deployment: None,
            stopped: BTreeMap::new(),
            claims: BTreeMap::new(),
            ledger: Ledger::open(state, job, now),
            shortfalls: Shortfalls::new(),
            retry_at: None,
            unfinished: false,
            wake_at: None,
            stuck: BTreeMap::new(),
        }
    }

    pub fn stop_reason(&self, alloc: &Allocation) -> Option<StopReason> {
        alloc.stop.or_else(|| self.stopped.get(&alloc.id).copied())
    }

    pub fn status(&self, alloc: &Allocation) -> ClientStatus {
        match self.stopped.get(&alloc.id) {
            Some(StopReason::Lost) => ClientStatus::Lost,
            _ => alloc.status,
        }
    }

    pub fn is_wanted(&self, alloc: &Allocation) -> bool {
        alloc.is_wanted() && !self.stopped.contains_key(&alloc.id)
    }

    pub fn claim_on(&self, node: NodeId) -> Option<&Claim> {
        self.claims.get(&node)
    }

    /// Whether the step may take one more change. If not, the caller leaves it to the next.
    pub fn has_space(&mut self) -> bool {
        self.unfinished |= self.step.size() >= MOST_CHANGES;
        !self.unfinished
    }

    /// Leaves the rest of the job to the next step.
    pub fn cut_short(&mut self) {
        self.unfinished = true;
    }

    pub fn stop(&mut self, alloc: &Allocation, reason: StopReason) {
        if matches!(reason, StopReason::Lost | StopReason::Drained { .. }) {
            self.rely_on(alloc.node);
        }
        if matches!(
            reason,
            StopReason::Updated | StopReason::Drained { .. } | StopReason::Rebalanced
        ) {
            self.step.guard.setback = self.state.job(&alloc.job).map(|job| job.setback);
        }
        self.stopped.insert(alloc.id, reason);
        self.step.stops.push((alloc.id, reason));
    }

    /// Stops an allocation that nothing replaces, unless it is stopping already.
    pub fn dismiss(&mut self, alloc: &Allocation, reason: StopReason) {
        if self.is_wanted(alloc) && self.has_space() {
            self.stop(alloc, reason);
        }
        if reason == StopReason::NotNeeded {
            self.discard_disk(alloc);
        }
    }

    /// Says that no successor will come for the disk that the allocation has, or waits for.
    pub fn discard_disk(&mut self, alloc: &Allocation) {
        if (alloc.keeps_disk || alloc.inherits.is_some()) && self.has_space() {
            self.step.discards.push(alloc.id);
        }
    }

    pub fn adopt(&mut self, spare: &Allocation) {
        self.rely_on(spare.node);
        self.step.adoptions.push(spare.id);
    }

    pub fn update(&mut self, alloc: &Allocation, spec: SpecId, deployment: Option<DeploymentId>) {
        self.step.updates.push(InPlace { alloc: alloc.id, spec, deployment });
    }

    pub fn place(&mut self, newcomer: Newcomer<'_>, site: Site) {
        let Some(version) = self.state.current(&self.step.job) else { return };
        self.rely_on(site.node);
        newcomer.spare_for.inspect(|old| self.rely_on(old.node));
        let claim = self.claims.entry(site.node).or_default();
        claim.footprint = claim.footprint + site.footprint;
        claim.ports.extend_from_slice(&site.ports);
        claim.cores.extend(site.grant.iter().flat_map(|grant| grant.all_cores()));

        let eval = self.ledger.eval_for(newcomer.cause, version, self.ids);
        let id = self.ids.draw();
        site.displaced.iter().for_each(|&other| self.evict_for(other, id));
        self.step.placements.push(Placement {
            id,
            spec: newcomer.spec,
            group: newcomer.group.into(),
            slot: newcomer.slot,
            node: site.node,
            ports: site.ports,
            volumes: site.volumes,
            eval,
            metrics: site.metrics,
            deployment: newcomer.deployment,
            canary: newcomer.canary,
            previous: newcomer.previous.map(|previous| previous.id),
            spare_for: newcomer.spare_for.map(|old| old.id),
            reschedules: newcomer.reschedules,
            grant: site.grant,
            awaits: site.displaced,
        });
    }

    /// Evicts another job's allocation, unless it is leaving anyway.
    fn evict_for(&mut self, victim: AllocId, placed: AllocId) {
        let Some(alloc) = self.state.alloc(victim).filter(|it| self.is_wanted(it)) else { return };
        self.step.displaced.extend(self.state.job(&alloc.job).map(|it| (it.key.clone(), it.epoch)));
        self.stopped.insert(victim, StopReason::Preempted);
        self.step.preemptions.push((victim, placed));
    }

    /// Records that `newcomer` found no node.
    pub fn fall_short(&mut self, newcomer: &Newcomer<'_>, metrics: Arc<PlacementMetrics>) {
        let still_running = newcomer.relieves().filter(|previous| self.is_wanted(previous));
        if let Some(alloc) =
            still_running.filter(|alloc| self.evictions.now.contains_key(&alloc.id))
        {
            self.stuck.insert(alloc.id, metrics.detail.clone());
        }
        let shortfall = (self.shortfalls.entry(newcomer.group.into())).or_insert(Shortfall {
            count: 0,
            queued: 0,
            metrics,
        });
        shortfall.count += 1;
        shortfall.queued += u32::from(still_running.is_none());
    }

    pub fn wake_at(&mut self, at: Timestamp) {
        self.wake_at = Some(self.wake_at.map_or(at, |sooner| sooner.min(at)));
    }

    pub fn retry_at(&mut self, at: Timestamp) {
        self.retry_at = Some(self.retry_at.map_or(at, |sooner| sooner.min(at)));
        self.wake_at(at);
    }

    fn rely_on(&mut self, node: NodeId) {
        self.step.guard.nodes.insert(node, self.state.node(node).map(|node| node.epoch));
    }

    pub fn finish(mut self) -> Outcome {
        // A promotion rests on its canaries, and one may fail before it is committed.
        if self.step.deployments.iter().any(|it| matches!(it, DeploymentChange::Promote(_))) {
            self.step.guard.setback = self.state.job(&self.step.job).map(|job| job.setback);
        }
        if self.unfinished {
            self.step.evals = self.ledger.close_partly(self.deployment);
        } else {
            self.step.queued = self.queued_changes();
            let keep_blocked = self.evictions.more_to_come && self.step.placements.is_empty();
            let findings = crate::evals::Findings {
                shortfalls: self.shortfalls,
                deployment: self.deployment,
                retry_at: self.retry_at,
                keep_blocked,
            };
            let version = self.state.current(&self.step.job).map(|version| &**version);
            self.step.evals = self.ledger.close(findings, version, self.ids);
        }
        Outcome {
            step: self.step,
            wake_at: self.wake_at,
            stuck: self.stuck,
            is_partial: self.unfinished,
        }
    }

    fn queued_changes(&self) -> BTreeMap<Name, u32> {
        let groups = self.state.job(&self.step.job).into_iter().flat_map(|job| &job.summary);
        let changed = groups.filter_map(|(group, summary)| {
            let queued = self.shortfalls.get(group).map_or(0, |shortfall| shortfall.queued);
            (queued != summary.queued).then(|| (group.clone(), queued))
        });
        changed.collect()
    }
}
