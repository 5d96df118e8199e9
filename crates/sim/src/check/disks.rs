//! An heir starts with what its last running predecessor wrote, and a drain is complete only once
//! its migrating disks are copied (rule 5).

use std::collections::BTreeMap;

use decamp_model::job::Group;
use decamp_model::{AllocId, Allocation, ClientStatus, Deadline, DrainOutcome, NodeId, StopReason};
use decamp_state::State;

use super::drains::kind;
use super::{Change, Clients};
use crate::{Verdict, ensure};

/// Every allocation whose disk is sticky or migrates, also those that the state has forgotten.
#[derive(Default)]
pub(super) struct Heritage(BTreeMap<AllocId, Owner>);

struct Owner {
    previous: Option<AllocId>,
    node: NodeId,
    migrates: bool,
    has_run: bool,
    is_copied: bool,
    /// Its node was lost, or its slot came to an end.
    is_forfeit: bool,
}

impl Heritage {
    pub fn check(&mut self, change: &Change<'_>) -> Verdict {
        let state = change.after;
        for alloc in &change.placed {
            let group = state.spec(alloc.spec).and_then(|it| it.job.group(&alloc.group));
            if let Some(disk) = group.map(|it| &it.ephemeral_disk).filter(|it| it.sticky) {
                let (previous, node, migrates) = (alloc.previous, alloc.node, disk.migrate);
                let (has_run, is_copied, is_forfeit) = Default::default();
                let owner = Owner { previous, node, migrates, has_run, is_copied, is_forfeit };
                self.0.insert(alloc.id, owner);
            }
        }
        for (&id, owner) in &mut self.0 {
            let Some(alloc) = state.alloc(id) else { continue };
            let is_lost = state.node(owner.node).is_none_or(|node| !node.is_ready());
            owner.is_forfeit |= (is_lost && alloc.inherits.is_none()) || has_no_heir(state, alloc);
        }
        self.check_drains(change)
    }

    fn check_drains(&self, change: &Change<'_>) -> Verdict {
        let state = change.after;
        for node in change.before.draining_nodes().filter_map(|id| change.before.node(id)) {
            let outcome = state.node(node.id).and_then(|it| it.last_drain.as_ref()?.outcome);
            let is_forced =
                node.drain.as_ref().is_some_and(|it| it.spec.deadline == Deadline::Force);
            if outcome != Some(DrainOutcome::Moved) || is_forced {
                continue;
            }
            for alloc in state.allocs_on(node.id) {
                // A promoted canary takes over a slot with a disk of its own.
                let update = group(state, alloc).and_then(|it| it.update.as_ref());
                let is_owed = matches!(alloc.stop, Some(StopReason::Drained { .. }))
                    && (alloc.next.is_some() || update.is_none_or(|it| it.canary == 0));
                let is_left = self
                    .0
                    .get(&alloc.id)
                    .is_some_and(|it| it.migrates && it.has_run && !it.is_copied && !it.is_forfeit);
                ensure!(
                    !(is_owed && is_left) || self.is_line_forfeit(alloc.id),
                    "rule 5: the drain of {} is complete without the disk of {}",
                    node.profile.name,
                    alloc.name()
                );
            }
        }
        Ok(())
    }

    /// Whether the slot came to an end while a successor still waited for the disk.
    fn is_line_forfeit(&self, id: AllocId) -> bool {
        let mut heirs = self.0.iter().filter(|(_, it)| it.previous == Some(id));
        heirs.any(|(&heir, it)| it.is_forfeit || self.is_line_forfeit(heir))
    }

    pub fn copied(&mut self, source: AllocId) {
        self.0.entry(source).and_modify(|owner| owner.is_copied = true);
    }

    pub fn ran(&mut self, alloc: AllocId) {
        self.0.entry(alloc).and_modify(|owner| owner.has_run = true);
    }

    pub fn check_start(&self, new: &Allocation, clients: &Clients) -> Verdict {
        let Some(mut heir) = self.0.get(&new.id) else { return Ok(()) };
        while let Some((id, owner)) = heir.previous.and_then(|id| Some((id, self.0.get(&id)?))) {
            if owner.is_forfeit || !(heir.migrates || heir.node == owner.node) {
                break;
            }
            if owner.has_run {
                let disk = clients[&new.node].disks.get(&new.id);
                let (name, node) = (new.name(), &new.node_name);
                ensure!(
                    disk.is_some_and(|disk| disk.writers.contains(&id)),
                    "{name} starts on {node} without its predecessor's disk"
                );
                break;
            }
            heir = owner;
        }
        Ok(())
    }
}

fn group<'a>(state: &'a State, alloc: &Allocation) -> Option<&'a Group> {
    let version = state.current(&alloc.job).filter(|it| it.job_created <= alloc.spec.0);
    version.filter(|it| !it.job.stop)?.job.group(&alloc.group)
}

fn has_no_heir(state: &State, alloc: &Allocation) -> bool {
    let reruns =
        state.current(&alloc.job).is_some_and(|it| it.job.meta.contains_key("drain_batch"));
    let is_on_trial =
        alloc.deployment.and_then(|id| state.deployment(id)).is_some_and(|it| it.is_active());
    let is_over = match alloc.stop {
        Some(StopReason::NotNeeded) => true,
        // A promoted canary has taken the slot, with a disk of its own.
        Some(StopReason::Updated) => alloc.next.is_none(),
        Some(StopReason::Drained { .. }) => kind(state, alloc).is_batch() && !reruns,
        _ => false,
    };
    is_over
        || alloc.status == ClientStatus::Finished
        || (alloc.canary && !is_on_trial)
        || group(state, alloc).is_none_or(|group| !alloc.canary && alloc.slot >= group.count)
}
