//! What happened in a world that its final state does not show.

use std::collections::{BTreeMap, BTreeSet};

use decamp_model::{AllocId, Allocation, JobKey, Name, Timestamp};
use decamp_state::State;

use crate::HealthTable;

#[derive(Debug, Default)]
pub(super) struct History {
    /// When each was told to stop or, if that came first, got a spare.
    pub move_began: BTreeMap<AllocId, Timestamp>,
    pub told_to_stop: BTreeMap<AllocId, Timestamp>,
    /// When its node last had something to say of each.
    pub last_event: BTreeMap<AllocId, Timestamp>,
    serving: BTreeMap<JobKey, BTreeSet<Name>>,
    outages: BTreeSet<(JobKey, Name)>,
}

impl History {
    pub fn note_alloc(&mut self, alloc: &Allocation, now: Timestamp) {
        if alloc.stop.is_some() {
            self.told_to_stop.entry(alloc.id).or_insert(now);
            self.move_began.entry(alloc.id).or_insert(now);
        } else if let Some(old) = alloc.spare_for {
            self.move_began.entry(old).or_insert(now);
        }
    }

    /// A group has an outage when it goes from something serving to nothing.
    pub fn note_serving(&mut self, state: &State, health: &HealthTable, job: &JobKey) {
        let serving = state.allocs_of(job).filter(|alloc| health.is_serving(alloc));
        let groups: BTreeSet<_> = serving.map(|alloc| alloc.group.clone()).collect();
        let had = self.serving.entry(job.clone()).or_default();
        self.outages.extend(had.difference(&groups).map(|group| (job.clone(), group.clone())));
        *had = groups;
    }

    pub fn has_outage(&self, alloc: &Allocation) -> bool {
        self.outages.contains(&(alloc.job.clone(), alloc.group.clone()))
    }
}
