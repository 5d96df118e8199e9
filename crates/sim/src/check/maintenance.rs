//! Rolling maintenance: how many nodes are out, where and how often the work runs, and what a
//! node has when it is back.

use std::collections::{BTreeMap, BTreeSet};

use decamp_model::{
    Allocation, Eligibility, Index, JobKey, Maintenance, MaintenanceStatus, Node, NodeId,
    VisitStage,
};
use decamp_state::State;

use super::drains::check_empty;
use super::{Change, Clients};
use crate::{Verdict, ensure};

#[derive(Default)]
pub(super) struct Visits {
    /// By when the run was created, and the node.
    seen: BTreeMap<(Index, NodeId), Seen>,
    /// The jobs of the attempts whose work has been placed.
    worked: BTreeSet<JobKey>,
}

struct Seen {
    was_eligible: bool,
    /// When its work began.
    boot_id: String,
}

/// Whether it is the work that a run is doing on its node.
pub(super) fn is_work(state: &State, alloc: &Allocation) -> bool {
    let visit = state.visit(alloc.node).filter(|visit| visit.stage == VisitStage::Working);
    visit.is_some_and(|visit| visit.job.as_ref() == Some(&alloc.job))
}

impl Visits {
    pub fn check(&mut self, change: &Change<'_>, clients: &Clients) -> Verdict {
        let Change { before, after, .. } = change;
        for run in after.maintenance_runs().filter(|run| run.modify_index == after.index()) {
            check_run(after, run)?;
            let old = before.maintenance(&run.id).filter(|it| it.create_index == run.create_index);
            for (&id, visit) in &run.visits {
                let was = old.map_or(VisitStage::Waiting, |old| old.visits[&id].stage);
                if let Some(nodes) =
                    before.node(id).zip(after.node(id)).filter(|_| was != visit.stage)
                {
                    self.check_stage(before, run, [nodes.0, nodes.1], was, clients)?;
                }
            }
        }
        for alloc in change.placed.iter().filter(|alloc| alloc.job.id.starts_with("work-")) {
            let (name, node) = (alloc.name(), &alloc.node_name);
            ensure!(is_work(before, alloc), "{name} is placed on {node}, which is not its turn");
            ensure!(self.worked.insert(alloc.job.clone()), "{name} runs twice in one attempt");
        }
        Ok(())
    }

    fn check_stage(
        &mut self,
        state: &State,
        run: &Maintenance,
        [old, new]: [&Node; 2],
        was: VisitStage,
        clients: &Clients,
    ) -> Verdict {
        let (name, stage) = (&new.profile.name, run.visits[&new.id].stage);
        let was_eligible = old.eligibility != Eligibility::Ineligible;
        let first = Seen { was_eligible, boot_id: String::new() };
        let seen = self.seen.entry((run.create_index, new.id)).or_insert(first);
        match stage {
            VisitStage::Draining => {
                ensure!(run.status == MaintenanceStatus::Running, "{name} goes out in a pause");
            }
            VisitStage::Working => {
                let is_drained = was == VisitStage::Draining && new.drain.is_none();
                ensure!(is_drained && !new.is_eligible(), "work begins on {name}, undrained");
                ensure!(run.status == MaintenanceStatus::Running, "work begins in a pause");
                check_empty(state, new, run.spec.drain, clients)?;
                seen.boot_id.clone_from(&new.profile.boot_id);
            }
            VisitStage::Restored => {
                let has_rebooted = seen.boot_id != new.profile.boot_id;
                let is_back = new.is_ready() && (has_rebooted || !run.spec.await_reboot);
                ensure!(is_back, "{name} is restored before it is back");
                let is_due = seen.was_eligible || old.is_eligible();
                ensure!(new.is_eligible() == is_due, "{name} is back with another eligibility");
            }
            VisitStage::Failed => {
                let is_held = run.status == MaintenanceStatus::Paused && !new.is_eligible();
                ensure!(is_held, "{name} has failed, and the run goes on");
            }
            VisitStage::Done => ensure!(was == VisitStage::Restored, "{name} skipped a stage"),
            VisitStage::Waiting | VisitStage::Returning => {}
        }
        Ok(())
    }
}

fn check_run(state: &State, run: &Maintenance) -> Verdict {
    let is_in =
        |stage| matches!(stage, VisitStage::Waiting | VisitStage::Done | VisitStage::Failed);
    let out: Vec<_> = run.visits.iter().filter(|(_, visit)| !is_in(visit.stage)).collect();
    ensure!(out.len() <= run.spec.max_parallel as usize, "{} has {} nodes out", run.id, out.len());
    let racks = out.iter().filter_map(|&(&id, _)| state.node(id)?.profile.meta.get("rack"));
    let is_one_group = run.spec.group_by.is_none() || racks.collect::<BTreeSet<_>>().len() <= 1;
    ensure!(is_one_group, "{} has two racks out", run.id);
    for (&id, visit) in run.visits.iter().filter(|_| !run.is_active()) {
        let drain = state.node(id).and_then(|node| node.drain.as_ref());
        ensure!(drain.is_none_or(|it| Some(it.id) != visit.drain), "{} left a drain", run.id);
    }
    Ok(())
}
