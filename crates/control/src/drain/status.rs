//! Why a node's drain is not complete. The reasons come from running the code that decides.

use std::collections::BTreeMap;
use std::sync::Arc;

use decamp_model::{
    AllocId, Allocation, IdSource, JobKey, NodeId, TaskPhase, Timestamp, WaitingOn,
};
use decamp_scheduler::{Outcome, schedule};
use decamp_state::{Decision, State};

use super::{Hold, Plan, choose, disks, plan};
use crate::{HealthTable, volumes};

/// One entry for each allocation that still holds the drain; none if the node is not draining.
pub fn status(state: &State, health: &HealthTable, node: NodeId, now: Timestamp) -> Vec<Hold> {
    let Some(drain) = state.node(node).and_then(|node| node.drain.as_ref()) else {
        return Vec::new();
    };
    let mut by_job = BTreeMap::new();
    let departing = state.departing(node, drain.spec).filter_map(|alloc| state.alloc(alloc.id));
    let live = departing.map(|alloc| {
        let reasons = by_job.entry(&alloc.job).or_insert_with(|| {
            let plan = plan(state, health, &alloc.job, now);
            let outcome =
                schedule(state, &alloc.job, &plan.evictions, now, &mut IdSource::seeded(0));
            reasons(state, plan, &outcome)
        });
        (alloc, reasons.remove(&alloc.id).unwrap_or_else(|| stopping(alloc)))
    });
    let mut ended = BTreeMap::new();
    for (source, detail) in disks::holding(state, node, drain, now) {
        ended.extend(state.alloc(source.id).map(|it| (it.id, (it, (WaitingOn::DiskCopy, detail)))));
    }
    for (volume, alloc) in state.departing_claims(node, drain.spec) {
        if let Some(alloc) = state.alloc(alloc).filter(|alloc| !alloc.is_live()) {
            let holdup = volumes::holdup(state, volume, node).unwrap_or_default();
            let detail = format!("volume {}: {holdup}", volume.spec.key.id);
            ended.insert(alloc.id, (alloc, (WaitingOn::VolumeRelease, detail)));
        }
    }
    let holds = live.chain(ended.into_values()).map(|(alloc, (waiting_on, detail))| {
        let strategy = choose(state, alloc, drain.strategy, drain.origin).strategy;
        Hold { alloc: Arc::clone(alloc), strategy, waiting_on, detail }
    });
    holds.collect()
}

/// The node events for what one job's drains wait on, where that needs a person and is news.
pub(crate) fn notes(state: &State, plan: Plan, outcome: &Outcome) -> Vec<Decision> {
    let mut notes = BTreeMap::new();
    for (id, (waiting_on, detail)) in reasons(state, plan, outcome) {
        let Some(alloc) = state.alloc(id).filter(|_| waiting_on.needs_a_person()) else { continue };
        let (JobKey { namespace, id: job }, reason) = (&alloc.job, waiting_on.name());
        let subject = format!("{reason} {namespace}/{job}/{}", alloc.group);
        let drain = state.node(alloc.node).and_then(|node| node.drain.as_ref());
        if drain.is_some_and(|drain| !drain.noted.contains(&subject)) {
            let message = || format!("Drain of {job}.{} waits on {reason}: {detail}", alloc.group);
            notes.entry((alloc.node, subject)).or_insert_with(message);
        }
    }
    let note = |((node, subject), message)| Decision::Note { node, subject, message };
    notes.into_iter().map(note).collect()
}

/// For each of the job's allocations that the next step would not stop, why not.
fn reasons(state: &State, plan: Plan, outcome: &Outcome) -> BTreeMap<AllocId, (WaitingOn, String)> {
    let stuck = outcome.stuck.iter().filter_map(|(&id, detail)| Some((state.alloc(id)?, detail)));
    let lacks: BTreeMap<_, _> = stuck.map(|(alloc, detail)| (&alloc.group, detail)).collect();

    let held = plan.holds.into_iter().map(|hold| {
        // Those in line behind one that has no room wait for room as well.
        let lack = lacks.get(&hold.alloc.group).filter(|_| {
            hold.waiting_on == WaitingOn::ReplacementHealth
                && !plan.evictions.now.contains_key(&hold.alloc.id)
        });
        let reason = lack.map(|&detail| (WaitingOn::Capacity, detail.clone()));
        (hold.alloc.id, reason.unwrap_or((hold.waiting_on, hold.detail)))
    });
    let stuck =
        outcome.stuck.iter().map(|(&id, detail)| (id, (WaitingOn::Capacity, detail.clone())));
    held.chain(stuck).collect()
}

fn stopping(alloc: &Allocation) -> (WaitingOn, String) {
    let running = alloc.tasks.iter().filter(|(_, task)| task.phase == TaskPhase::Running);
    let names: Vec<_> = running.map(|(name, _)| name.as_str()).collect();
    let detail = match names[..] {
        _ if alloc.unknown => {
            "its node is disconnected and may still run it; `alloc stop` gives it up".to_owned()
        }
        [] => "told to stop; its node has yet to confirm".to_owned(),
        _ => format!("told to stop; still running: {}", names.join(", ")),
    };
    (WaitingOn::Stopping, detail)
}
