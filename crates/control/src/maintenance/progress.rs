//! When a node has done what its stage asks of it, or has failed to.

use std::collections::BTreeMap;

use decamp_model::job::JobKind;
use decamp_model::{
    Allocation, ClientStatus, DrainOutcome, EvalStatus, Maintenance, MaintenanceStatus, Node,
    NodeId, Timestamp, Visit, VisitStage,
};
use decamp_state::{Advance, Key, State};

use super::{Wait, work};

/// What is due for one node. If nothing is, `wait` learns what could change that.
pub(super) fn due(
    state: &State,
    run: &Maintenance,
    id: NodeId,
    visit: &Visit,
    now: Timestamp,
    wait: &mut Wait,
) -> Option<Advance> {
    let Some(node) = state.node(id) else {
        return match visit.stage {
            VisitStage::Waiting => Some(Advance::Skip),
            stage => stage.is_active().then(|| Advance::Fail("the node was purged".into())),
        };
    };
    wait.keys.extend(visit.stage.is_active().then_some(Key::Node(id)));
    let (lack, once_met) = match visit.stage {
        VisitStage::Waiting | VisitStage::Done | VisitStage::Failed => return None,
        VisitStage::Draining => return after_drain(state, run, node, visit),
        VisitStage::Working => return work::outcome(state, &run.spec, node, visit, wait),
        VisitStage::Returning => (absence(run, node, visit).map(String::from), Advance::Restore),
        VisitStage::Restored => (unsettled(state, node, visit, wait), Advance::Finish),
    };
    let Some(lack) = lack else { return Some(once_met) };
    let allowed = run.spec.return_deadline;
    wait.at_most_until(visit.since + allowed);
    (visit.since + allowed <= now)
        .then(|| Advance::Fail(format!("it did not return within {allowed}: {lack}")))
}

fn after_drain(state: &State, run: &Maintenance, node: &Node, visit: &Visit) -> Option<Advance> {
    if node.drain.is_some() {
        return None;
    }
    // A paused run may look long after the drain has ended, so the node is checked as it is now.
    let cause = match node.last_drain.as_ref().and_then(|last| last.outcome) {
        Some(DrainOutcome::Canceled) if is_last_drain(node, visit) => "its drain was cancelled",
        Some(DrainOutcome::NodeLost) if is_last_drain(node, visit) => {
            "it was lost while it drained"
        }
        _ if !node.is_ready() => "it went down before its work began",
        _ if node.is_eligible() => "it was made eligible before its work began",
        _ if state.departing(node.id, run.spec.drain).next().is_some() => {
            "it still has allocations, though its drain has ended"
        }
        _ => {
            let may_begin = run.status == MaintenanceStatus::Running;
            return may_begin.then(|| work::begin(state, run, node));
        }
    };
    Some(Advance::Fail(cause.into()))
}

fn is_last_drain(node: &Node, visit: &Visit) -> bool {
    node.last_drain.as_ref().map(|last| last.id) == visit.drain
}

/// Why the node cannot have its eligibility back yet.
fn absence(run: &Maintenance, node: &Node, visit: &Visit) -> Option<&'static str> {
    if !node.is_ready() {
        Some("it is down")
    } else if run.spec.await_reboot && !work::has_rebooted(node, visit) {
        Some("it has not rebooted")
    } else {
        node.drain.as_ref().map(|_| "it is being drained")
    }
}

/// Why the node's system jobs are not all running yet.
fn unsettled(state: &State, node: &Node, visit: &Visit, wait: &mut Wait) -> Option<String> {
    wait.keys.push(Key::NodeAllocs(node.id));
    if !node.is_ready() {
        return Some("it is down".into());
    }
    for job in state.system_jobs() {
        let mut evals = state.open_evals_of(job).filter(|eval| eval.node == Some(node.id));
        if evals.any(|eval| eval.status == EvalStatus::Pending) {
            wait.keys.push(Key::JobEvals(job.clone()));
            return Some(format!("system job {} has not been evaluated", job.id));
        }
    }

    let mut newest = BTreeMap::<_, &Allocation>::new();
    for alloc in state.allocs_on(node.id) {
        let known = newest.entry((&alloc.job, &alloc.group)).or_insert(alloc);
        if known.create_index < alloc.create_index {
            *known = alloc;
        }
    }
    let is_missing = |alloc: &&Allocation| {
        let job = state.current(&alloc.job).map(|version| &version.job);
        let has_failed = alloc.status == ClientStatus::Failed && alloc.modified_at >= visit.since;
        job.is_some_and(|job| job.kind == JobKind::System && !job.stop)
            && alloc.stop.is_none()
            && (alloc.status == ClientStatus::Pending || has_failed)
    };
    let missing = newest.into_values().find(is_missing)?;
    wait.keys.push(Key::Job(missing.job.clone()));
    Some(format!("system job {} is not running", missing.job.id))
}
