//! What an operator's signal or restart does to an allocation.

use decamp_drivers::Signal;
use decamp_model::{Duration, TaskEventKind};

use super::Record;
use crate::alloc::lifecycle::Outcome;
use crate::alloc::task::{Fate, Now, Stage};
use crate::alloc::{Assignment, ControlError};

impl Record {
    /// The task of that name or else all, as far as their stage is `wanted`. Never none.
    fn choose(
        &self,
        name: Option<&str>,
        wanted: impl Fn(Stage) -> bool,
    ) -> Result<Vec<usize>, ControlError> {
        if let Some(name) = name.filter(|name| self.tasks.iter().all(|task| task.name != *name)) {
            return Err(ControlError::UnknownTask(name.into()));
        }
        let is_chosen = |&at: &usize| {
            name.is_none_or(|name| self.tasks[at].name == name) && wanted(self.tasks[at].stage)
        };
        let chosen: Vec<_> = (0..self.tasks.len()).filter(is_chosen).collect();
        if chosen.is_empty() { Err(ControlError::not_running(name)) } else { Ok(chosen) }
    }

    /// Returns the tasks to send it to.
    pub(in crate::alloc) fn signal_by_hand(
        &mut self,
        name: Option<&str>,
        signal: Signal,
        now: Now,
    ) -> Result<Vec<usize>, ControlError> {
        let chosen = self.choose(name, |stage| {
            matches!(stage, Stage::Running | Stage::Leaving { .. } | Stage::Signalled { .. })
        })?;
        for &at in &chosen {
            let message = format!("Task being sent signal {signal}");
            self.tasks[at].note(TaskEventKind::Signaling, message, now);
        }
        Ok(chosen)
    }

    /// With `all_tasks`, those that have finished run again too, in the order of their lifecycle.
    pub(in crate::alloc) fn restart_by_hand(
        &mut self,
        assignment: &Assignment,
        name: Option<&str>,
        all_tasks: bool,
        now: Now,
    ) -> Result<(), ControlError> {
        if self.ending.is_some() {
            return Err(ControlError::NotRunning("the allocation is stopping".into()));
        }
        let (fate, reason) = match (name, all_tasks) {
            (_, true) => (Fate::RestartInOrder, "User requested all tasks to restart"),
            (None, false) => (Fate::Restart, "User requested running tasks to restart"),
            (Some(_), false) => (Fate::Restart, "User requested task to restart"),
        };
        let finished = Stage::Ended(Outcome::Succeeded);
        for at in self.choose(name, |it| it == Stage::Running || all_tasks && it == finished)? {
            let (spec, task) = (self.spec(assignment, at), &mut self.tasks[at]);
            if task.stage == Stage::Running {
                task.ask_restart(fate, spec, reason, now);
            } else {
                task.note(TaskEventKind::RestartSignaled, reason, now);
                task.restart(Duration::ZERO, "Task restarting in 0s", now);
            }
        }
        Ok(())
    }
}
