//! What the operator must do for volumes: provide what jobs ask for, and ask for nothing impossible.

use decamp_model::job::Job;
use decamp_model::{DEFAULT_NAMESPACE, JobKey, Name, Usage, VolumeKey};

use crate::storage::PLUGIN;
use crate::world::World;

impl World {
    pub(super) fn storage_chores(&self) -> Vec<String> {
        let (state, mut chores) = (self.log.state(), Vec::new());
        for id in self.jobs.iter().filter(|(_, file)| file.has("plugin")).map(|(id, _)| id) {
            let version = state.current(&JobKey::new(DEFAULT_NAMESPACE, id));
            if version.is_none_or(|version| version.job.stop) {
                chores.push(format!("job {id}"));
            } else if self.lacks_controller() {
                // A system job that has failed is not tried again unasked.
                chores.push(format!("evaluate {id}"));
            }
        }
        let versions = state.jobs(..).filter_map(|job| state.spec(job.spec));
        let mut jobs = versions.map(|version| &version.job).filter(|job| !job.stop);
        chores.extend(jobs.try_fold(Vec::new(), |asked, job| self.add_demands(asked, job)).err());
        chores
    }

    /// Adds the job's uses of volumes to those of other jobs. An error is what to do about one
    /// that cannot be met.
    fn add_demands(
        &self,
        mut asked: Vec<(Name, Usage)>,
        job: &Job,
    ) -> Result<Vec<(Name, Usage)>, String> {
        let by_others = asked.len();
        for group in &job.groups {
            let uses =
                (0..group.count).flat_map(|slot| group.volumes.values().map(move |it| (slot, it)));
            for (slot, request) in uses {
                let id = request.source_for(slot);
                let volume =
                    self.log.state().volume(&VolumeKey::new(DEFAULT_NAMESPACE, id.clone()));
                let volume = volume.ok_or_else(|| format!("volume {id}"))?;
                let usage = Usage::of(request, &volume.spec).expect("scripts name valid modes");
                match asked.iter().position(|(other, it)| *other == id && !it.goes_with(&usage)) {
                    Some(rival) if rival < by_others => return Err(format!("stop {}", job.id)),
                    Some(_) => return Err(format!("job {} count=1 groups=1", job.id)),
                    None => asked.push((id, usage)),
                }
            }
        }
        Ok(asked)
    }

    fn lacks_controller(&self) -> bool {
        let plugin = Name::from(PLUGIN);
        let mut instances = self.log.state().instances_of(&plugin);
        self.provider.traits.controller
            && self.jobs.values().any(|file| file.has("plugin"))
            && !instances.any(|(alloc, it)| alloc.is_wanted() && it.role.serves_controller())
    }

    /// A controller that is a system job asks for no node, even if it has none.
    pub(super) fn lacks_controller_room(&self) -> bool {
        self.lacks_controller() && !self.log.state().nodes(..).any(|node| node.takes_work())
    }
}
