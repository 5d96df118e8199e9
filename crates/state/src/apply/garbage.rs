//! Forgets records that are over. Each is named with the index at which it was seen, and is spared
//! if it has changed since.

use decamp_model::{Index, JobKey, JobRecord, JobStatus};

use crate::Garbage;
use crate::txn::Txn;

impl Txn<'_> {
    pub(super) fn collect(&mut self, garbage: Garbage) {
        for (job, epoch) in &garbage.jobs {
            self.collect_job(job, *epoch);
        }
        for (id, seen) in garbage.allocs {
            if self.state.alloc(id).is_some_and(|alloc| alloc.modify_index == seen) {
                self.remove_alloc(id);
            }
        }
        // These have ended, and nothing that has ended begins again.
        garbage.evals.into_iter().for_each(|id| self.remove_eval(id));
        garbage.deployments.into_iter().for_each(|id| self.remove_deployment(id));
        for (id, seen) in garbage.runs {
            if self.state.maintenance(&id).is_some_and(|run| run.modify_index == seen) {
                self.remove_run(id);
            }
        }
        for (id, epoch) in garbage.nodes {
            if self.state.node(id).is_some_and(|node| node.epoch == epoch) {
                self.remove_node(id);
            }
        }
    }

    /// A job goes before its allocations do: without them, finished batch work would run again.
    fn collect_job(&mut self, key: &JobKey, epoch: Index) {
        let is_over = self
            .state
            .job(key)
            .is_some_and(|job| (job.epoch, job.status) == (epoch, JobStatus::Dead));
        let is_tagged = |job: &JobRecord| job.history.iter().any(|entry| entry.tag.is_some());
        if is_over
            && !self.state.job(key).is_some_and(|job| is_tagged(job))
            && self.state.open_evals_of(key).next().is_none()
        {
            self.remove_job(key);
        }
    }
}
