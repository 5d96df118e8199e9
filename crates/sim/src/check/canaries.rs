//! A deployment has no more canaries than it asks for, and is promoted only on their good health.

use super::Change;
use crate::{Verdict, ensure};

pub(super) fn check(Change { before, after, .. }: &Change<'_>) -> Verdict {
    for deployment in after.deployments(..).filter(|it| it.modify_index == after.index()) {
        let job = &deployment.job;
        for (group, rollout) in &deployment.groups {
            let canaries = |state: &decamp_state::State, only_healthy: bool| {
                let members = state.allocs_of(job).filter(|it| it.group == *group);
                let own = members.filter(|it| it.canary && it.deployment == Some(deployment.id));
                let holders = own.filter(|it| it.is_wanted() && it.spare_for.is_none());
                holders.filter(|it| it.is_healthy() || !only_healthy).count()
            };
            let (id, desired) = (&job.id, rollout.desired_canaries as usize);
            ensure!(canaries(after, false) <= desired, "{id} has more than {desired} canaries");
            let was = before.deployment(deployment.id).and_then(|it| it.groups.get(group));
            if was.is_some_and(|it| it.is_unpromoted()) && !rollout.is_unpromoted() {
                let healthy = canaries(before, true);
                ensure!(healthy >= desired, "{id} is promoted with {healthy} healthy canaries");
            }
        }
    }
    Ok(())
}
