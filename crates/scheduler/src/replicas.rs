//! Reconciles service and batch jobs, whose groups each have `count` numbered slots.

use decamp_model::{Allocation, JobVersion, Name, StopReason};

use crate::draft::Draft;
use crate::pool::Pool;
use crate::{Members, rollout};

pub(crate) fn reconcile<'a>(draft: &mut Draft<'a>, version: &'a JobVersion, members: &Members<'a>) {
    let deployment = rollout::advance(draft, version, members);
    for group in &version.job.groups {
        let name = Name::from(&group.name);
        let allocs = members.get(&name).map_or(&[][..], Vec::as_slice);
        let (canaries, others): (Vec<_>, Vec<_>) = allocs.iter().partition(|alloc| alloc.canary);
        let part = deployment.as_ref().and_then(|d| Some((d.id, d.status, d.groups.get(&name)?)));
        let deployment = part.map(|(id, status, _)| (id, status));
        let mut pool = Pool::new(version, group, group.count, deployment);

        // Until their promotion, canaries have slots of their own, and all others stay with the
        // promoted version.
        let mut trial = Pool::new(version, group, 0, deployment);
        trial.canary = true;
        if let Some((_, _, rollout)) = part.filter(|(_, _, rollout)| rollout.is_unpromoted()) {
            trial.size = if trial.joins().is_some() { rollout.desired_canaries } else { 0 };
            let promoted = rollout.promoted_spec.and_then(|spec| draft.state.spec(spec));
            if let Some((version, group)) = promoted.and_then(|v| Some((v, v.job.group(&name)?))) {
                pool = Pool::new(version, group, pool.size, None);
                pool.on_hold = true;
            }
        }
        let (ours, stale): (Vec<_>, Vec<_>) =
            canaries.into_iter().partition(|a: &&Allocation| a.deployment == trial.joins());
        for canary in stale {
            draft.dismiss(canary, StopReason::NotNeeded);
        }
        pool.reconcile(draft, &others);
        trial.reconcile(draft, &ours);
    }
}
