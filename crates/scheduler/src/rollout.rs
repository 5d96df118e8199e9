//! Starts the deployment of a service's new version, and decides how it ends.

use std::collections::BTreeMap;

use decamp_model::job::{Group, JobKind, UpdateStrategy};
use decamp_model::{
    Allocation, Deployment, DeploymentFailure, DeploymentId, DeploymentStatus, JobVersion, Name,
    Rollout,
};
use decamp_state::DeploymentChange;

use crate::change::Upgrade;
use crate::draft::Draft;
use crate::{Members, reschedule};

/// The deployment of the job's current version, as it is after this step.
pub(crate) struct Current {
    pub id: DeploymentId,
    pub status: DeploymentStatus,
    pub groups: BTreeMap<Name, Rollout>,
}

/// The group's `update` block, if it asks for a gradual one.
pub(crate) fn gradual(group: &Group) -> Option<&UpdateStrategy> {
    group.update.as_ref().filter(|update| update.max_parallel > 0)
}

/// Finds or starts the deployment of `version`. If it takes a turn, that is all this step does.
pub(crate) fn advance(
    draft: &mut Draft<'_>,
    version: &JobVersion,
    members: &Members<'_>,
) -> Option<Current> {
    let latest = draft.state.latest_deployment(&draft.step.job);
    let Some(deployment) = latest.filter(|deployment| deployment.spec == version.id) else {
        return start(draft, version, members);
    };
    if deployment.status == DeploymentStatus::Running
        && let Some(turn) = next_turn(draft, version, deployment, members)
    {
        draft.step.deployments.push(turn);
        draft.cut_short();
    }
    draft.deployment = deployment.is_active().then_some(deployment.id);
    Some(Current {
        id: deployment.id,
        status: deployment.status,
        groups: deployment.groups.clone(),
    })
}

fn start(draft: &mut Draft<'_>, version: &JobVersion, members: &Members<'_>) -> Option<Current> {
    let mut groups = BTreeMap::new();
    for group in &version.job.groups {
        if let Some(update) = gradual(group).filter(|_| group.count > 0) {
            let name = Name::from(&group.name);
            let allocs = members.get(&name).map_or(&[][..], Vec::as_slice);
            groups.insert(name, plan_rollout(draft, version, group, update, allocs));
        }
    }
    if groups.is_empty() || version.job.kind != JobKind::Service {
        return None;
    }
    let id = draft.ids.draw();
    draft.step.deployments.push(DeploymentChange::Start {
        id,
        spec: version.id,
        groups: groups.clone(),
    });
    draft.deployment = Some(id);
    Some(Current { id, status: DeploymentStatus::Running, groups })
}

/// Canaries go ahead only of a change that would restart something.
fn plan_rollout(
    draft: &Draft<'_>,
    version: &JobVersion,
    group: &Group,
    update: &UpdateStrategy,
    allocs: &[&Allocation],
) -> Rollout {
    let upgrade = Upgrade::new(draft.state, version, group);
    let promoted = || allocs.iter().filter(|alloc| draft.is_wanted(alloc) && !alloc.canary);
    let needs_canaries = update.canary > 0 && promoted().any(|a| !upgrade.works_in_place(a));
    Rollout {
        auto_revert: update.auto_revert,
        auto_promote: update.auto_promote,
        progress_deadline: update.progress_deadline,
        desired_total: group.count,
        desired_canaries: if needs_canaries { update.canary } else { 0 },
        promoted_spec: promoted().map(|alloc| alloc.spec).max().filter(|_| needs_canaries),
        ..Rollout::default()
    }
}

fn next_turn(
    draft: &mut Draft<'_>,
    version: &JobVersion,
    deployment: &Deployment,
    members: &Members<'_>,
) -> Option<DeploymentChange> {
    let id = deployment.id;
    let (mut all_done, mut promotable) = (true, deployment.needs_promotion());
    for (name, rollout) in &deployment.groups {
        let allocs = members.get(name).map_or(&[][..], Vec::as_slice);
        if is_beyond_repair(draft, version.job.group(name)?, id, rollout, allocs) {
            return Some(DeploymentChange::Fail(id, DeploymentFailure::UnhealthyAllocations));
        }
        let done = is_done(draft, id, rollout, allocs);
        match rollout.progress_by.filter(|_| !done) {
            Some(deadline) if deadline <= draft.now => {
                return Some(DeploymentChange::Fail(id, DeploymentFailure::ProgressDeadline));
            }
            Some(deadline) => draft.wake_at(deadline),
            None => {}
        }
        all_done &= done && !rollout.is_unpromoted();
        promotable &= !rollout.is_unpromoted() || (done && rollout.auto_promote);
    }
    let promotion = promotable.then_some(DeploymentChange::Promote(id));
    promotion.or(all_done.then_some(DeploymentChange::Succeed(id)))
}

/// Whether an unhealthy allocation fails the deployment without waiting for its deadline.
fn is_beyond_repair(
    draft: &Draft<'_>,
    group: &Group,
    id: DeploymentId,
    rollout: &Rollout,
    allocs: &[&Allocation],
) -> bool {
    let is_last_try = |alloc: &&&Allocation| {
        let policy = group.reschedule.as_ref();
        !policy.is_some_and(|p| reschedule::has_attempts_left(p, &alloc.reschedules, draft.now))
    };
    let mut unhealthy = allocs.iter().filter(|alloc| {
        alloc.deployment == Some(id) && alloc.is_unhealthy() && alloc.stop.is_none()
    });
    (rollout.unhealthy > 0 && rollout.progress_deadline.is_zero())
        || unhealthy.any(|a| is_last_try(&a))
}

/// Whether the group has all the healthy allocations that it can have before, or after, promotion.
fn is_done(draft: &Draft<'_>, id: DeploymentId, rollout: &Rollout, allocs: &[&Allocation]) -> bool {
    if rollout.is_unpromoted() {
        return draft.state.healthy_canaries(rollout) >= rollout.desired_canaries;
    }
    let mut wanted = allocs.iter().filter(|it| draft.is_wanted(it) && it.spare_for.is_none());
    wanted.clone().count() >= rollout.desired_total as usize
        && wanted.all(|alloc| alloc.deployment == Some(id) && alloc.is_healthy())
}
