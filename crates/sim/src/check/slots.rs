//! Who holds a slot: never two at once, finished work never again (rule 6), and a replacement is
//! of the right kind and version, and linked (rule 7).

use std::collections::{BTreeMap, BTreeSet};

use decamp_model::{AllocId, Allocation, ClientStatus, Index, Name, NodeId, SpecId, StopReason};
use decamp_state::State;

use super::Change;
use super::drains::kind;
use crate::{Verdict, ensure};

/// When the job was created, the group, the number and, for a system job, the node.
type Slot = (Index, Name, u32, Option<NodeId>);

#[derive(Default)]
pub(super) struct Slots {
    /// The batch work that must not run again.
    done: BTreeSet<(SpecId, Slot)>,
    /// A canary or a spare runs beside the holder of its slot, so it begins a line of its own.
    lines: BTreeMap<AllocId, AllocId>,
}

fn slot(state: &State, alloc: &Allocation) -> Slot {
    let version = state.spec(alloc.spec).expect("an allocation's version is kept");
    let node = version.job.kind.is_system().then_some(alloc.node);
    (version.job_created, alloc.group.clone(), alloc.slot, node)
}

impl Slots {
    pub fn check(&mut self, change: &Change<'_>) -> Verdict {
        let state = change.after;
        for alloc in change.ended.iter().filter(|alloc| kind(state, alloc).is_batch()) {
            let reruns =
                state.spec(alloc.spec).is_some_and(|it| it.job.meta.contains_key("drain_batch"));
            let interrupted = matches!(alloc.stop, Some(StopReason::Drained { .. })) && !reruns;
            if alloc.status == ClientStatus::Finished || interrupted {
                self.done.insert((alloc.spec, slot(state, alloc)));
            }
        }
        // A node that was forgotten comes back as a new one.
        self.done.retain(|(_, (.., node))| node.is_none_or(|node| state.node(node).is_some()));
        for alloc in &change.placed {
            let inherited = alloc.previous.and_then(|previous| self.lines.get(&previous).copied());
            let is_beside = alloc.canary || alloc.spare_for.is_some();
            self.lines.extend(inherited.or(is_beside.then_some(alloc.id)).map(|it| (alloc.id, it)));
            self.check_not_done(state, alloc)?;
            check_version(state, alloc)?;
            check_links(state, alloc)?;
        }
        Ok(())
    }

    fn check_not_done(&self, state: &State, alloc: &Allocation) -> Verdict {
        let is_done = self.done.contains(&(alloc.spec, slot(state, alloc)));
        ensure!(!is_done, "rule 6: the batch work {} runs again", alloc.name());
        Ok(())
    }

    pub fn check_start(&self, state: &State, new: &Allocation, all: &[&Allocation]) -> Verdict {
        self.check_not_done(state, new)?;
        for old in all.iter().filter(|old| old.id != new.id && old.job == new.job) {
            let is_copy = slot(state, old) == slot(state, new)
                && self.lines.get(&old.id) == self.lines.get(&new.id);
            let (name, here, there) = (new.name(), &new.node_name, &old.node_name);
            ensure!(!is_copy, "{name} starts on {here} while it still runs on {there}");
        }
        Ok(())
    }
}

/// Only a canary runs a version whose canaries are not promoted; all else runs the latest.
fn check_version(state: &State, alloc: &Allocation) -> Verdict {
    let name = alloc.name();
    let is_on_trial = |spec| {
        let deployment = state.deployments_of(&alloc.job).find(|it| it.spec == spec);
        deployment.and_then(|it| it.groups.get(&alloc.group)).is_some_and(|it| it.is_unpromoted())
    };
    let latest = state.job(&alloc.job).ok_or("a job that is gone has been placed")?.spec;
    ensure!(is_on_trial(alloc.spec) == alloc.canary, "rule 7: {name} is of the wrong kind");
    ensure!(alloc.spec == latest || is_on_trial(latest), "rule 7: {name} is out of date");
    Ok(())
}

fn check_links(state: &State, new: &Allocation) -> Verdict {
    let name = new.name();
    if let Some(old) = new.previous.and_then(|id| state.alloc(id)) {
        let is_alike = slot(state, old) == slot(state, new) && old.canary == new.canary;
        ensure!(is_alike && old.next == Some(new.id), "rule 7: {name} is linked wrongly");
        ensure!(!old.is_wanted(), "{name} follows one that is still wanted");
    } else if !new.canary && new.spare_for.is_none() && !kind(state, new).is_system() {
        let earlier = state.allocs_of(&new.job).filter(|old| old.id != new.id && !old.canary);
        let last =
            earlier.filter(|old| old.spare_for.is_none() && slot(state, old) == slot(state, new));
        let stop = last.max_by_key(|old| old.create_index).and_then(|old| old.stop);
        ensure!(
            !matches!(
                stop,
                Some(StopReason::Drained { .. } | StopReason::Lost | StopReason::Preempted)
            ),
            "rule 7: {name} is not linked to the one that it replaces"
        );
    }
    Ok(())
}
