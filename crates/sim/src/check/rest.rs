//! What a cluster with no faults and enough room comes to.

use decamp_model::job::{Group, JobKind};
use decamp_model::{
    Allocation, ClientStatus, DeploymentStatus, EvalStatus, JobVersion, StopReason,
};
use decamp_state::State;

use super::room::suits;
use super::{plugins, volumes};
use crate::storage::Provider;
use crate::{Verdict, ensure};

pub(crate) fn at_rest(state: &State, provider: &Provider) -> Verdict {
    volumes::check_at_rest(state, provider)?;
    for node in state.nodes(..) {
        ensure!(node.is_ready(), "{} is down", node.profile.name);
        ensure!(node.drain.is_none(), "{} is still draining", node.profile.name);
    }
    for deployment in state.deployments(..) {
        ensure!(!deployment.is_active(), "the deployment of {} goes on", deployment.job.id);
    }
    for run in state.maintenance_runs() {
        ensure!(!run.is_active(), "the maintenance {} goes on", run.id);
    }
    for job in state.jobs(..) {
        ensure!(job.rebalancing.is_none(), "{} is still being rebalanced", job.key.id);
    }
    for eval in state.evals(..).filter(|eval| eval.is_open()) {
        // No new node makes room for a system job on an old one.
        let may_stay = eval.status == EvalStatus::Blocked && eval.kind.is_system();
        ensure!(may_stay, "an evaluation of {} is {:?}", eval.job.id, eval.status);
    }
    for alloc in state.allocs(..).filter(|alloc| alloc.is_live()) {
        let job = state.current(&alloc.job).map(|version| &version.job);
        let is_kept = job.is_some_and(|job| {
            let has_slot = job.group(&alloc.group).is_some_and(|group| alloc.slot < group.count);
            has_slot && !job.stop && !job.kind.is_batch()
        });
        let runs = alloc.is_wanted() && alloc.status == ClientStatus::Running && !alloc.canary;
        ensure!(alloc.spare_for.is_none(), "{} still has a spare", alloc.name());
        ensure!(is_kept && runs, "{} on {} is {:?}", alloc.name(), alloc.node_name, alloc.status);
    }
    for version in state.jobs(..).filter_map(|job| state.spec(job.spec)).filter(|it| !it.job.stop) {
        for group in version.job.groups.iter().filter(|group| group.count > 0) {
            let all = state.allocs_of(&version.job.key()).map(|alloc| &**alloc);
            let own = all.filter(|it| it.group == group.name && it.spec.0 >= version.job_created);
            let allocs: Vec<_> = own.collect();
            match version.job.kind {
                JobKind::Service => has_its_count(state, version, group, &allocs),
                JobKind::Batch => has_done_its_work(version, group, &allocs),
                JobKind::System | JobKind::SysBatch => {
                    is_everywhere(state, version, group, &allocs)
                }
            }?;
        }
    }
    Ok(())
}

fn has_its_count(state: &State, of: &JobVersion, group: &Group, all: &[&Allocation]) -> Verdict {
    let wanted = || all.iter().filter(|alloc| alloc.is_wanted());
    let mut slots: Vec<_> = wanted().map(|alloc| alloc.slot).collect();
    slots.sort_unstable();
    ensure!(slots.iter().copied().eq(0..group.count), "{} has the slots {slots:?}", of.job.id);

    let deployment = state.latest_deployment(&of.job.key()).filter(|it| it.spec == of.id);
    let failed = deployment.is_some_and(|it| matches!(it.status, DeploymentStatus::Failed { .. }));
    ensure!(failed || wanted().all(|it| it.spec == of.id), "{} is out of date", of.job.id);
    Ok(())
}

/// Whether the work is finished, or has ended in a way that is not tried again.
fn is_final(version: &JobVersion, group: &Group, alloc: &Allocation) -> bool {
    let retries = group.reschedule.as_ref().is_some_and(|policy| policy.unlimited);
    match (alloc.status, alloc.stop) {
        (ClientStatus::Finished, _) => true,
        (_, Some(StopReason::Lost | StopReason::Operator)) => group.prevent_reschedule_on_lost,
        (_, Some(StopReason::Drained { .. })) => {
            version.job.kind.is_batch() && !version.job.meta.contains_key("drain_batch")
        }
        (status, stop) => status == ClientStatus::Failed && stop.is_none() && !retries,
    }
}

fn has_done_its_work(version: &JobVersion, group: &Group, all: &[&Allocation]) -> Verdict {
    for slot in 0..group.count {
        let is_done = all.iter().any(|it| it.slot == slot && is_final(version, group, it));
        ensure!(is_done, "{}.{}[{slot}] never ran to its end", version.job.id, group.name);
    }
    Ok(())
}

fn is_everywhere(state: &State, of: &JobVersion, group: &Group, all: &[&Allocation]) -> Verdict {
    let is_blocked = state.open_evals_of(&of.job.key()).next().is_some();
    for node in state.nodes(..).filter(|node| node.is_eligible() && suits(group, &node.profile)) {
        if !group.volumes.is_empty() && !plugins::can_give_volume(state, node.id) {
            continue;
        }
        let mut here = all.iter().filter(|alloc| alloc.node == node.id);
        let is_served = here.any(|alloc| alloc.is_wanted() || is_final(of, group, alloc));
        let name = &node.profile.name;
        ensure!(is_served || is_blocked, "rule 9: {} is missing on {name}", of.job.id);
    }
    Ok(())
}
