//! Reconciles system and sysbatch jobs, whose groups want one allocation on every node that fits.

use std::collections::BTreeMap;

use decamp_model::job::{Group, JobKind, UpdateStrategy};
use decamp_model::{
    Allocation, ClientStatus, Duration, EvalStatus, JobVersion, Name, Node, NodeId, StopReason,
    Trigger,
};

use crate::change::Upgrade;
use crate::draft::{Draft, Newcomer};
use crate::evals::Cause;
use crate::place::{Placer, Requirements, Tally, is_owed_plugin};
use crate::slots::{Occupant, Succession, occupant, succession};
use crate::{Members, rollout};

/// How long after its failure a plugin that its node needs is placed again.
const PLUGIN_RETRY: Duration = Duration::from_secs(10);

pub(crate) fn reconcile<'a>(draft: &mut Draft<'a>, version: &'a JobVersion, members: &Members<'a>) {
    for group in &version.job.groups {
        let allocs = members.get(&Name::from(&group.name)).map_or(&[][..], Vec::as_slice);
        if group.count == 0 {
            allocs.iter().for_each(|alloc| draft.dismiss(alloc, StopReason::NotNeeded));
        } else {
            Everywhere::new(draft, version, group, allocs).reconcile(draft, allocs);
        }
    }
}

struct Everywhere<'a> {
    version: &'a JobVersion,
    group: &'a Group,
    requirements: Requirements<'a>,
    upgrade: Upgrade<'a>,
    placer: Placer<'a>,
    /// How many more allocations may be replaced by the new version now.
    updates_left: usize,
    tally: Tally,
    unplaced: Vec<Newcomer<'a>>,
}

impl<'a> Everywhere<'a> {
    fn new(
        draft: &mut Draft<'a>,
        version: &'a JobVersion,
        group: &'a Group,
        allocs: &[&Allocation],
    ) -> Self {
        let updates_left = rollout::gradual(group).map_or(usize::MAX, |update| {
            let updated = allocs.iter().filter(|a| a.spec == version.id && a.previous.is_some());
            let in_flight = updated.filter(|alloc| is_unproven(draft, alloc, update)).count();
            (update.max_parallel as usize).saturating_sub(in_flight)
        });
        Self {
            version,
            group,
            requirements: Requirements::of(draft.state, &version.job, group),
            upgrade: Upgrade::new(draft.state, version, group),
            placer: Placer::new(draft, version, group),
            updates_left,
            tally: Tally::default(),
            unplaced: Vec::new(),
        }
    }

    fn reconcile(mut self, draft: &mut Draft<'a>, allocs: &[&'a Allocation]) {
        let mut by_node = BTreeMap::<NodeId, Vec<_>>::new();
        for &alloc in allocs {
            by_node.entry(alloc.node).or_default().push(alloc);
        }
        let placed_before = draft.step.placements.len();
        for node in draft.state.nodes(..) {
            match occupant(draft, by_node.get(&node.id).map_or(&[], Vec::as_slice)) {
                _ if !draft.has_space() => return,
                Occupant::Wanted(alloc) => self.keep_up(draft, node, alloc),
                Occupant::Former(former) => self.succeed(draft, node, former),
                Occupant::Nobody => self.fill(draft, node, None, Cause::Demand),
            }
        }

        // A node that the job does not ask for is no failure, unless all are such.
        let runs_nowhere = allocs.is_empty() && draft.step.placements.len() == placed_before;
        if runs_nowhere && self.unplaced.is_empty() && self.tally.has_evaluated() {
            self.unplaced.push(self.newcomer(None, Cause::Demand));
        }
        let metrics = self.tally.explain(&self.version.job, self.group);
        for newcomer in &self.unplaced {
            draft.fall_short(newcomer, metrics.clone());
        }
    }

    fn keep_up(&mut self, draft: &mut Draft<'a>, node: &Node, alloc: &'a Allocation) {
        if draft.evictions.now.contains_key(&alloc.id) {
            draft.stop(alloc, draft.evictions.reason(alloc));
        } else if !self.requirements.lets_stay(node) {
            draft.stop(alloc, StopReason::NotNeeded);
        } else if alloc.spec == self.version.id {
        } else if self.upgrade.works_in_place(alloc) {
            draft.update(alloc, self.version.id, None);
        } else if self.updates_left > 0 {
            self.fill(draft, node, Some(alloc), Cause::Update);
        }
    }

    fn succeed(&mut self, draft: &mut Draft<'a>, node: &Node, former: &'a Allocation) {
        let again = match succession(draft, self.version, self.group, former, self.version.id) {
            Succession::Settled => false,
            Succession::Vacant | Succession::Replace(_) => true,
            Succession::Failed
                if self.version.job.kind == JobKind::System && is_asked_again(draft, former) =>
            {
                true
            }
            Succession::Failed if is_owed_plugin(draft.state, node, self.group) => {
                let retry_at = former.modified_at + PLUGIN_RETRY;
                if draft.now < retry_at {
                    draft.wake_at(retry_at);
                }
                retry_at <= draft.now
            }
            Succession::Failed => false,
        };
        if again {
            let is_in_the_way = former.is_live() || !former.awaits.is_empty() || former.keeps_disk;
            // Whoever stopped it by hand follows the link to its replacement.
            let is_linked = is_in_the_way || former.stop == Some(StopReason::Operator);
            self.fill(draft, node, is_linked.then_some(former), Cause::Demand);
        }
    }

    fn fill(
        &mut self,
        draft: &mut Draft<'a>,
        node: &Node,
        old: Option<&'a Allocation>,
        cause: Cause,
    ) {
        let (newcomer, full_before) = (self.newcomer(old, cause), self.tally.exhausted());
        if let Some(site) = self.placer.try_node(draft, &newcomer, node, &mut self.tally) {
            if let Some(old) = old.filter(|old| draft.is_wanted(old)) {
                draft.stop(old, StopReason::Updated);
                self.updates_left -= 1;
            }
            draft.place(newcomer, site);
        } else if self.tally.exhausted() > full_before {
            self.unplaced.push(newcomer);
        }
    }

    fn newcomer(&self, previous: Option<&'a Allocation>, cause: Cause) -> Newcomer<'a> {
        Newcomer {
            spec: self.version.id,
            group: &self.group.name,
            slot: 0,
            deployment: None,
            canary: false,
            previous,
            spare_for: None,
            reschedules: Vec::new(),
            cause,
        }
    }
}

/// System allocations get no verdict. An updated one makes way for the next once it has run for
/// `min_healthy_time`, so a version that fails at once spreads no further.
fn is_unproven(draft: &mut Draft<'_>, alloc: &Allocation, update: &UpdateStrategy) -> bool {
    let started = alloc.tasks.iter().filter_map(|(_, task)| task.started_at).max();
    let proven_at =
        started.unwrap_or(alloc.modified_at).min(alloc.modified_at) + update.min_healthy_time;
    match alloc.status {
        _ if alloc.stop.is_some() => false,
        ClientStatus::Running if draft.now < proven_at => {
            draft.wake_at(proven_at);
            true
        }
        ClientStatus::Pending | ClientStatus::Failed => true,
        _ => false,
    }
}

/// A failed system allocation is tried again when its job or its node has been evaluated since.
fn is_asked_again(draft: &Draft<'_>, failed: &Allocation) -> bool {
    draft.state.open_evals_of(&failed.job).any(|eval| {
        eval.status == EvalStatus::Pending
            && eval.create_index > failed.modify_index
            && (eval.trigger == Trigger::JobRegister || eval.node == Some(failed.node))
    })
}
