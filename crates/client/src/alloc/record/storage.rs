//! What an allocation records of the plugins that it runs, and of the volumes that it waits for.

use decamp_model::{PluginInstance, TaskEventKind};
use decamp_protocol::{Intent, Order};

use super::Record;
use crate::alloc::Assignment;
use crate::alloc::health::Condition;
use crate::alloc::task::{Now, Stage, TaskRecord};
use crate::csi::Ruling;

/// A plugin may word every error anew.
const KEPT_REASONS: usize = 32;

impl Record {
    /// Tells the tasks why they wait, once for each reason.
    pub(super) fn explain_waiting(&mut self, now: Now) {
        if self.order.intent != Intent::Prepare {
            return self.explained.clear();
        }
        for (kind, reason) in reasons_to_wait(&self.order) {
            if !self.explained.contains(&reason) {
                let waiting = |task: &&mut TaskRecord| matches!(task.stage, Stage::Waiting { .. });
                for task in self.tasks.iter_mut().filter(waiting) {
                    task.note(kind, reason.as_str(), now);
                }
                self.explained.truncate(KEPT_REASONS - 1);
                self.explained.insert(0, reason);
            }
        }
    }

    /// After a restore, the servers may take back a mount that they had no record of. The tasks
    /// make way, and start again once it has been made anew.
    pub(super) fn make_way(&mut self, assignment: &Assignment, now: Now) {
        for at in 0..self.tasks.len() {
            let (spec, task) = (self.spec(assignment, at), &mut self.tasks[at]);
            if task.stage == Stage::Running {
                task.note(TaskEventKind::RestartSignaled, "A volume has to be mounted again", now);
                task.leave(spec.shutdown_delay, now);
            }
        }
    }

    /// No task runs, and none will before another order.
    pub(in crate::alloc) fn is_idle(&self) -> bool {
        self.order.intent == Intent::Prepare && !self.tasks.iter().any(TaskRecord::is_launched)
    }

    pub(in crate::alloc) fn plugin_is_healthy(&self, task: usize) -> bool {
        self.plugins.iter().any(|it| it.task == self.tasks[task].name && it.healthy)
    }

    /// A plugin's health counts as one more check of its allocation.
    pub(super) fn plugins_condition(&self, assignment: &Assignment) -> Condition {
        let mut plugins =
            (0..self.tasks.len()).filter(|&at| self.spec(assignment, at).csi_plugin.is_some());
        if plugins.all(|at| self.plugin_is_healthy(at)) {
            Condition::Passing
        } else {
            Condition::Failing
        }
    }

    pub(in crate::alloc) fn rule_on_plugin(
        &mut self,
        assignment: &Assignment,
        at: usize,
        ruling: Ruling,
        now: Now,
    ) {
        let (spec, task) = (self.spec(assignment, at), &mut self.tasks[at]);
        let Some(declared) = PluginInstance::declared_by(spec).filter(|_| serves(task)) else {
            return;
        };
        let place = self.plugins.iter().position(|it| it.task == task.name);
        let known = place.map_or(declared, |place| self.plugins.remove(place));
        let is_overdue = matches!(ruling, Ruling::Overdue(_));
        let (kind, healthy, description, known) = match ruling {
            Ruling::Healthy(found) => {
                (TaskEventKind::PluginHealthy, true, "healthy".into(), *found)
            }
            Ruling::Unhealthy(cause) | Ruling::Overdue(cause) => {
                (TaskEventKind::PluginUnhealthy, false, cause, known)
            }
        };
        task.note(kind, format!("Plugin {}: {description}", known.id), now);
        if is_overdue && task.stage == Stage::Running {
            task.leave(spec.shutdown_delay, now);
        }
        self.plugins.push(PluginInstance { healthy, description, updated_at: now.wall, ..known });
    }

    /// A plugin whose task has ended, or is about to, is given no more calls.
    pub(super) fn withdraw_plugins(&mut self, now: Now) {
        for plugin in self.plugins.iter_mut().filter(|it| it.healthy) {
            if !self.tasks.iter().any(|task| task.name == plugin.task && serves(task)) {
                (plugin.healthy, plugin.updated_at) = (false, now.wall);
                plugin.description = "its task is not running".into();
            }
        }
    }
}

fn serves(task: &TaskRecord) -> bool {
    matches!(task.stage, Stage::Running | Stage::Leaving { .. })
}

/// An order does not say whether a predecessor still runs, but with every volume mounted and no
/// disk to copy nothing else is left.
fn reasons_to_wait(order: &Order) -> Vec<(TaskEventKind, String)> {
    if order.disk_from.is_none() && order.volumes.iter().all(|used| used.mounted) {
        let reason = "Waiting for the allocation that this one replaces to stop";
        return vec![(TaskEventKind::WaitingForPredecessor, reason.into())];
    }
    let reasons = order.volumes.iter().filter(|used| !used.mounted).map(|used| {
        let id = &used.volume.id;
        let reason = match &used.error {
            Some(error) => format!("Volume {id} is not mounted yet: {error}"),
            None => format!("Waiting for volume {id} to be free and mounted"),
        };
        (TaskEventKind::WaitingForVolume, reason)
    });
    reasons.collect()
}
