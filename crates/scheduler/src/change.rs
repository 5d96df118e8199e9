//! Tells a change that running tasks can take from one that needs new ones.

use decamp_model::job::{Group, Job, Task};
use decamp_model::{Allocation, JobVersion};
use decamp_state::State;

use crate::place::Requirements;

/// Moves allocations of one group to a newer version without a restart, where that is possible.
pub(crate) struct Upgrade<'a> {
    state: &'a State,
    to: &'a JobVersion,
    group: &'a Group,
    requirements: Requirements<'a>,
}

impl<'a> Upgrade<'a> {
    pub fn new(state: &'a State, to: &'a JobVersion, group: &'a Group) -> Self {
        Self { state, to, group, requirements: Requirements::of(state, &to.job, group) }
    }

    pub fn works_in_place(&self, alloc: &Allocation) -> bool {
        let runs_the_same = self.state.spec(alloc.spec).is_some_and(|from| {
            let old = from.job.group(&alloc.group);
            old.is_some_and(|old| same_tasks((&from.job, old), (&self.to.job, self.group)))
        });
        runs_the_same
            && self.state.node(alloc.node).is_some_and(|node| self.requirements.lets_stay(node))
    }
}

fn same_tasks((old_job, old): (&Job, &Group), (new_job, new): (&Job, &Group)) -> bool {
    let same_task = |task: &Task| {
        new.task(&task.name).is_some_and(|new_task| {
            fixed_part(old_job, old, task) == fixed_part(new_job, new, new_task)
        })
    };
    (&old.networks, &old.volumes, &old.ephemeral_disk, &old.consul)
        == (&new.networks, &new.volumes, &new.ephemeral_disk, &new.consul)
        && old_job.name == new_job.name
        && old.tasks.len() == new.tasks.len()
        && old.tasks.iter().all(same_task)
}

/// The task as its process sees it. What can change under a running process is listed here, so a
/// setting that is added later restarts the task until someone decides otherwise.
fn fixed_part(job: &Job, group: &Group, task: &Task) -> Task {
    let meta = job.meta.iter().chain(&group.meta).chain(&task.meta);
    Task {
        meta: meta.map(|(key, value)| (key.clone(), value.clone())).collect(),
        services: Vec::new(),
        constraints: Vec::new(),
        affinities: Vec::new(),
        restart: Default::default(),
        kill_timeout: Default::default(),
        kill_signal: String::new(),
        shutdown_delay: Default::default(),
        actions: Vec::new(),
        scaling_policies: Vec::new(),
        ..task.clone()
    }
}
