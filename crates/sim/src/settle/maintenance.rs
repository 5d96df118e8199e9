//! What the operator must do for rolling maintenance: the work, the reboots, and resuming it.

use decamp_model::{Deadline, Maintenance, MaintenanceStatus, VisitStage};

use crate::world::World;

impl World {
    pub(super) fn maintenance_chores(&self) -> Vec<String> {
        let mut chores = Vec::new();
        for run in self.log.state().maintenance_runs().filter(|run| run.is_active()) {
            for (node, visit) in &run.visits {
                let (name, client) = (&visit.name, &self.clients[node]);
                let is_same_boot = visit.boot_id.as_ref() == Some(&client.profile.boot_id);
                match visit.stage {
                    VisitStage::Working if run.spec.job.is_none() => {
                        chores.push(format!("maintenance release {} node={name}", run.id));
                    }
                    VisitStage::Returning if run.spec.await_reboot && is_same_boot => {
                        chores.extend([format!("kill {name}"), format!("boot {name}")]);
                    }
                    _ => {}
                }
            }
            if run.status == MaintenanceStatus::Paused {
                // No room makes up for a deadline that is too short.
                let is_hopeless = is_stuck(run) && run.spec.drain.deadline != Deadline::Never;
                let verb = if is_hopeless { "cancel" } else { "resume" };
                chores.push(format!("maintenance {verb} {}", run.id));
            }
        }
        chores
    }

    pub(super) fn lacks_room_for_maintenance(&self) -> bool {
        !self.is_storage_busy() && self.log.state().maintenance_runs().any(|run| is_stuck(run))
    }
}

fn is_stuck(run: &Maintenance) -> bool {
    run.detail.starts_with("no node can be drained")
}
