//! The job that does a run's work on one node, and what its end means.

use decamp_model::job::{Constraint, Job, ReschedulePolicy, RestartMode};
use decamp_model::{
    Allocation, ClientStatus, EvalStatus, Maintenance, MaintenanceSpec, Node, StopReason,
    TaskEventKind, Visit,
};
use decamp_state::{Advance, Key, State};

use super::Wait;

/// A shell reports that its child was killed by a signal with this plus the signal's number.
const SIGNALLED: i32 = 128;
/// What a machine that goes down sends: HUP, INT, KILL and TERM. A crash ends with another.
const SHUTDOWN_SIGNALS: [i32; 4] = [1, 2, 9, 15];

pub(super) fn begin(state: &State, run: &Maintenance, node: &Node) -> Advance {
    let Some(template) = &run.spec.job else { return Advance::Work(None) };
    let job = pinned(template, run, node);
    if state.namespace(&job.namespace).is_none() {
        Advance::Fail(format!("its job's namespace {:?} no longer exists", job.namespace))
    } else if state.job(&job.key()).is_some() {
        Advance::Fail(format!("another job has the id {:?}, which its job needs", job.id))
    } else {
        Advance::Work(Some(Box::new(job)))
    }
}

fn pinned(template: &Job, run: &Maintenance, node: &Node) -> Job {
    let mut job = template.clone();
    // No two turns of any runs share an index, so no two attempts share an id.
    job.id = format!("{}-{}-{}", template.id, node.id.short(), run.modify_index);
    job.name.clone_from(&job.id);
    if job.node_pool == Job::DEFAULT_NODE_POOL {
        job.node_pool = node.profile.pool.to_string();
    }
    let (left, right) = ("${node.unique.id}".into(), node.id.to_string());
    job.constraints.insert(0, Constraint { left, operand: "=".into(), right });
    for group in &mut job.groups {
        group.reschedule = Some(ReschedulePolicy { unlimited: false, ..Default::default() });
        group.prevent_reschedule_on_lost = true;
        if run.spec.await_reboot {
            // Or a task that reboots its machine would do so again on its return.
            let of_tasks = group.tasks.iter_mut().map(|task| &mut task.restart);
            for restart in of_tasks.chain([&mut group.restart]) {
                (restart.attempts, restart.mode) = (0, RestartMode::Fail);
            }
        }
    }
    job
}

pub(super) fn has_rebooted(node: &Node, visit: &Visit) -> bool {
    visit.boot_id.as_ref().is_some_and(|before| *before != node.profile.boot_id)
}

/// Nothing while the work goes on, or if an outside tool does it.
pub(super) fn outcome(
    state: &State,
    spec: &MaintenanceSpec,
    node: &Node,
    visit: &Visit,
    wait: &mut Wait,
) -> Option<Advance> {
    let key = visit.job.as_ref()?;
    wait.keys.extend([Key::Job, Key::JobAllocs, Key::JobEvals].map(|of| of(key.clone())));
    let fail = |cause: &str| Some(Advance::Fail(format!("job {} {cause}", key.id)));
    if state.current(key).is_none_or(|version| version.job.stop) {
        return fail("was stopped");
    }

    let allocs: Vec<_> = state.allocs_of(key).collect();
    let unfinished = || allocs.iter().filter(|alloc| alloc.status != ClientStatus::Finished);
    let mut cut_short = unfinished().filter(|alloc| !alloc.is_wanted()).peekable();
    if cut_short.peek().is_some() {
        let is_reboot = |alloc: &Allocation| {
            spec.await_reboot && (has_rebooted(node, visit) || looks_like_a_reboot(node, alloc))
        };
        let failed = cut_short.find(|alloc| !is_reboot(alloc));
        return failed.map_or(Some(Advance::Return), |alloc| fail(&cause_of_end(alloc)));
    }

    if state.open_evals_of(key).any(|eval| eval.status == EvalStatus::Pending) {
        return None;
    }
    if let Some(shortfall) = state.open_evals_of(key).flat_map(|it| it.shortfalls.values()).next() {
        return fail(&format!("cannot be placed: {}", shortfall.metrics.detail));
    }
    let is_over = unfinished().next().is_none() && state.open_evals_of(key).next().is_none();
    is_over.then_some(Advance::Return)
}

/// Whether it ended as work does on a machine that goes down. Only a new boot id proves it.
fn looks_like_a_reboot(node: &Node, alloc: &Allocation) -> bool {
    let failed = alloc.tasks.iter().filter(|(_, task)| task.failed);
    let mut events = failed.flat_map(|(_, task)| &task.events);
    match alloc.stop {
        Some(StopReason::Lost) => true,
        Some(StopReason::Drained { .. }) => {
            node.last_drain.as_ref().is_some_and(|it| it.by_shutdown)
        }
        Some(_) => false,
        None => events.any(|event| {
            matches!(event.kind, TaskEventKind::Terminated { exit_code, signal, oom_killed: false }
                if SHUTDOWN_SIGNALS.iter().any(|&it| signal == it || exit_code == SIGNALLED + it))
        }),
    }
}

fn cause_of_end(alloc: &Allocation) -> String {
    let failure = || {
        let (name, task) = alloc.tasks.iter().find(|(_, task)| task.failed)?;
        // That it is not restarted comes last, and says nothing of why it ended.
        let mut events = task.events.iter().rev();
        let event = events.find(|event| match event.kind {
            TaskEventKind::Terminated { .. } | TaskEventKind::DriverFailure => true,
            TaskEventKind::NotRestarting => false,
            _ => event.fails_task,
        })?;
        Some(format!("failed: task {name}: {}", event.message))
    };
    match alloc.stop {
        Some(StopReason::Lost) => "was lost with its node".into(),
        Some(StopReason::Drained { .. }) => "was stopped by another drain".into(),
        Some(_) => "was stopped".into(),
        None => failure().unwrap_or_else(|| "failed".into()),
    }
}
