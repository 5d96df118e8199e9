//! A deployment's counters, and the turns that it can take.

use decamp_model::{
    AllocId, Allocation, Deployment, DeploymentFailure, DeploymentId, DeploymentStatus, JobKey,
    JobRecord, Name, Rollout, Timestamp, Trigger, Verdict,
};

use crate::txn::Txn;
use crate::{DeploymentChange, Refusal, State, Steering};

impl State {
    /// How many of the deployment's canaries in `group` are healthy and still wanted.
    pub fn healthy_canaries(&self, rollout: &Rollout) -> u32 {
        let canaries = rollout.canaries.iter().filter_map(|&id| self.alloc(id));
        let holders = canaries.filter(|alloc| alloc.is_wanted() && alloc.spare_for.is_none());
        holders.map(|alloc| u32::from(alloc.is_healthy())).sum()
    }
}

impl Txn<'_> {
    pub(super) fn change_deployment(&mut self, job: &JobKey, change: DeploymentChange) {
        match change {
            DeploymentChange::Start { id, spec, groups } => self.put_deployment(Deployment {
                id,
                job: job.clone(),
                spec,
                status: DeploymentStatus::Running,
                groups,
                create_index: self.index,
                modify_index: self.index,
                created_at: self.now,
                modified_at: self.now,
            }),
            DeploymentChange::Promote(id) => self.promote(id, None),
            DeploymentChange::Succeed(id) => self.succeed(job, id),
            DeploymentChange::Fail(id, cause) => self.fail(id, cause),
        }
    }

    pub(super) fn steer(&mut self, id: DeploymentId, steering: Steering) -> Result<(), Refusal> {
        let deployment = self.state.deployment(id).ok_or(Refusal::NoSuchDeployment)?.clone();
        if !deployment.is_active() {
            return Err(Refusal::DeploymentOver);
        }
        match steering {
            Steering::Promote(groups) => {
                self.check_promotion(&deployment, groups.as_deref())?;
                self.promote(id, groups.as_deref());
            }
            Steering::Pause(pause) => self.pause(id, pause),
            Steering::Fail => self.fail(id, DeploymentFailure::Operator),
            Steering::Judge { healthy, unhealthy } => self.judge(id, &healthy, &unhealthy)?,
        }
        self.raise_epoch(&deployment.job);
        self.evaluate(&deployment.job, Trigger::DeploymentWatcher, |e| e.deployment = Some(id));
        Ok(())
    }

    fn check_promotion(&self, of: &Deployment, groups: Option<&[Name]>) -> Result<(), Refusal> {
        let mut chosen = of.groups.iter().filter(|(n, r)| is_promotable(n, r, groups)).peekable();
        chosen.peek().ok_or(Refusal::NoCanaries)?;
        chosen.try_for_each(|(group, rollout)| {
            let (healthy, desired) =
                (self.state.healthy_canaries(rollout), rollout.desired_canaries);
            if healthy < desired {
                return Err(Refusal::CanariesNotHealthy { group: group.clone(), healthy, desired });
            }
            Ok(())
        })
    }

    fn promote(&mut self, id: DeploymentId, groups: Option<&[Name]>) {
        let (now, mut canaries) = (self.now, Vec::new());
        self.edit_deployment(id, |deployment| {
            for (name, rollout) in &mut deployment.groups {
                if is_promotable(name, rollout, groups) {
                    (rollout.promoted, rollout.promoted_spec) = (true, None);
                    canaries.extend(&rollout.canaries);
                    extend_deadline(rollout, now);
                }
            }
        });
        for canary in canaries {
            self.edit_alloc(canary, |alloc| alloc.canary = false);
        }
    }

    fn pause(&mut self, id: DeploymentId, pause: bool) {
        let now = self.now;
        self.edit_deployment(id, |deployment| {
            deployment.status =
                if pause { DeploymentStatus::Paused } else { DeploymentStatus::Running };
            // Time spent paused is not held against it.
            let begun = deployment.groups.values_mut().filter(|r| r.progress_by.is_some());
            begun.for_each(|rollout| extend_deadline(rollout, now));
        });
    }

    fn judge(
        &mut self,
        id: DeploymentId,
        healthy: &[AllocId],
        unhealthy: &[AllocId],
    ) -> Result<(), Refusal> {
        for &alloc in healthy.iter().chain(unhealthy) {
            if self.state.alloc(alloc).ok_or(Refusal::NoSuchAlloc)?.deployment != Some(id) {
                return Err(Refusal::NotInDeployment(alloc));
            }
        }
        for (allocs, healthy) in [(healthy, true), (unhealthy, false)] {
            for &alloc in allocs {
                self.overrule(alloc, Verdict { healthy, at: self.now });
            }
        }
        if !unhealthy.is_empty() {
            self.fail(id, DeploymentFailure::UnhealthyAllocations);
        }
        Ok(())
    }

    fn overrule(&mut self, id: AllocId, verdict: Verdict) {
        let Some(mut alloc) = self.state.alloc(id).map(|a| Allocation::clone(a)) else { return };
        if let Some(old) = alloc.verdict.replace(verdict) {
            self.edit_rollout(&alloc, |rollout| {
                let count = if old.healthy { &mut rollout.healthy } else { &mut rollout.unhealthy };
                *count = count.saturating_sub(1);
            });
        }
        self.count_verdict(&alloc);
        self.put_alloc(alloc);
    }

    fn succeed(&mut self, job: &JobKey, id: DeploymentId) {
        self.edit_deployment(id, |deployment| deployment.status = DeploymentStatus::Successful);
        if let Some(mut record) = self.state.job(job).map(|record| JobRecord::clone(record)) {
            record.history.last_mut().into_iter().for_each(|current| current.stable = true);
            self.put_job(record);
        }
    }

    /// Under `auto_revert` the newest stable version is registered again, unless it is the very
    /// one that failed: that would go round for ever.
    fn fail(&mut self, id: DeploymentId, cause: DeploymentFailure) {
        let Some(deployment) = self.state.deployment(id).cloned() else { return };
        let failed = self.state.spec(deployment.spec).map(|version| &version.job);
        let stable = (self.state.job(&deployment.job))
            .filter(|_| deployment.groups.values().any(|rollout| rollout.auto_revert))
            .and_then(|job| job.history.iter().rfind(|entry| entry.stable))
            .and_then(|entry| self.state.spec(entry.spec))
            .filter(|stable| Some(&stable.job) != failed)
            .cloned();

        let reverted_to = stable.as_ref().map(|stable| stable.number);
        self.edit_deployment(id, |d| d.status = DeploymentStatus::Failed { cause, reverted_to });
        if let Some(stable) = stable {
            self.add_version(stable.job.clone(), None);
            self.receipt.reverted_to = reverted_to;
        }
    }

    /// Counts an allocation that has just been placed in, or moved to, its deployment.
    pub(super) fn count_joined(&mut self, alloc: &Allocation) {
        let now = self.now;
        self.edit_rollout(alloc, |rollout| {
            rollout.placed = rollout.placed.saturating_add(1);
            rollout.canaries.extend(alloc.canary.then_some(alloc.id));
            if rollout.progress_by.is_none() {
                extend_deadline(rollout, now);
            }
        });
    }

    /// Counts the verdict that an allocation has just been given.
    pub(super) fn count_verdict(&mut self, alloc: &Allocation) {
        let now = self.now;
        self.edit_rollout(alloc, |rollout| {
            if alloc.is_healthy() {
                rollout.healthy = rollout.healthy.saturating_add(1);
                extend_deadline(rollout, now);
            } else {
                rollout.unhealthy = rollout.unhealthy.saturating_add(1);
            }
        });
    }

    fn edit_rollout(&mut self, alloc: &Allocation, change: impl FnOnce(&mut Rollout)) {
        let Some(id) = alloc.deployment else { return };
        self.edit_deployment(id, |deployment| {
            deployment.groups.get_mut(&alloc.group).map(change);
        });
    }
}

fn is_promotable(name: &Name, rollout: &Rollout, chosen: Option<&[Name]>) -> bool {
    rollout.is_unpromoted() && chosen.is_none_or(|chosen| chosen.contains(name))
}

fn extend_deadline(rollout: &mut Rollout, now: Timestamp) {
    if !rollout.progress_deadline.is_zero() {
        rollout.progress_by = Some(now + rollout.progress_deadline);
    }
}
