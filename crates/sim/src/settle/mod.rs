//! The end of a run: the faults stop, room is given where it is asked for, and everything must
//! come to rest.
//!
//! The operator here does only what the cluster cannot do for itself, so that a drain or a job
//! which is stuck by mistake stays stuck.

mod maintenance;
mod storage;

use decamp_model::{DeploymentStatus, EvalStatus, JobVersion};

use crate::check::at_rest;
use crate::clock::Timer;
use crate::world::World;
use crate::{Verdict, ensure};

const ROUNDS: u32 = 80;
/// More than the jobs of any run can use.
const MOST_NODES: usize = 60;

impl World {
    pub fn settle(&mut self) -> Verdict {
        self.cured = true;
        self.provider.trouble = Default::default();
        for node in self.clients.keys().copied().collect::<Vec<_>>() {
            self.soon(Timer::Work(node));
        }
        let mut outcome = Ok(());
        for _ in 0..ROUNDS {
            self.perform("advance 15s")?;
            let chores = self.chores();
            outcome =
                self.is_quiet(&chores).and_then(|()| at_rest(self.log.state(), &self.provider));
            if outcome.is_ok() {
                return self.log.rebuild_a_follower();
            }
            if self.clients.len() > MOST_NODES {
                break;
            }
            chores.iter().try_for_each(|line| self.perform(line))?;
        }
        outcome.map_err(|unrest| format!("it does not settle: {unrest}"))
    }

    fn is_quiet(&self, chores: &[String]) -> Verdict {
        ensure!(chores.is_empty(), "the operator still has to {chores:?}");
        ensure!(self.proposals.is_empty() && self.is_leader_idle(), "the leader is still busy");
        ensure!(!self.is_storage_busy(), "a plugin is still being called");
        Ok(())
    }

    fn chores(&self) -> Vec<String> {
        let (state, mut chores) = (self.log.state(), Vec::new());
        for client in self.clients.values() {
            chores.extend(client.is_cut_off.then(|| format!("heal {}", client.profile.name)));
            chores.extend((!client.is_on).then(|| format!("boot {}", client.profile.name)));
        }
        let versions = || state.jobs(..).filter_map(|job| state.spec(job.spec));
        chores.extend(versions().filter_map(|version| self.rescue_deployment(version)));

        // As an autoscaler would, which sees nothing but blocked evaluations.
        let mut replicated = versions().filter(|version| !version.job.kind.is_system());
        let lacks_room = replicated.any(|version| {
            state.open_evals_of(&version.job.key()).any(|eval| eval.status == EvalStatus::Blocked)
        });
        let lacks_room = (lacks_room && !self.is_storage_busy())
            || self.lacks_controller_room()
            || self.lacks_room_for_maintenance();
        for (n, rack) in (self.clients.len() + 1..).zip(["a", "b"]).filter(|_| lacks_room) {
            chores.push(format!("node n{n} memory=9000 rack={rack}"));
        }
        chores.extend(self.storage_chores());
        chores.extend(self.maintenance_chores());
        chores
    }

    fn rescue_deployment(&self, version: &JobVersion) -> Option<String> {
        let (state, job) = (self.log.state(), &version.job);
        let deployment = state.latest_deployment(&job.key()).filter(|it| it.spec == version.id)?;
        let wanted = state
            .allocs_of(&job.key())
            .filter(|it| it.is_wanted() && it.spare_for.is_none())
            .count();
        let is_short = wanted < job.groups.iter().map(|group| group.count as usize).sum();
        match deployment.status {
            DeploymentStatus::Paused => Some(format!("resume {}", job.id)),
            DeploymentStatus::Running if deployment.needs_promotion() => {
                Some(format!("promote {}", job.id))
            }
            // A failed deployment fills no new slot, and does not try its own failures again.
            DeploymentStatus::Failed { .. } if is_short => {
                Some(format!("job {} note=again{}", job.id, state.index()))
            }
            _ => None,
        }
    }
}
