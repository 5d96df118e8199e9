//! The order in which an allocation's tasks start and stop.
//!
//! They start as prestart, main, poststart. They stop as leader, other tasks, sidecars, and only
//! then do poststop tasks run.

use decamp_model::ClientStatus;
use decamp_model::job::{Hook, Task};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Prestart,
    PrestartSidecar,
    Main,
    Poststart,
    PoststartSidecar,
    Poststop,
}

impl Role {
    pub fn of(task: &Task) -> Self {
        match task.lifecycle.as_ref().map(|life| (life.hook, life.sidecar)) {
            None => Self::Main,
            Some((Hook::Prestart, false)) => Self::Prestart,
            Some((Hook::Prestart, true)) => Self::PrestartSidecar,
            Some((Hook::Poststart, false)) => Self::Poststart,
            Some((Hook::Poststart, true)) => Self::PoststartSidecar,
            Some((Hook::Poststop, _)) => Self::Poststop,
        }
    }

    pub fn is_sidecar(self) -> bool {
        matches!(self, Self::PrestartSidecar | Self::PoststartSidecar)
    }

    /// Whether it runs once, beside the work proper.
    pub fn is_one_shot(self) -> bool {
        matches!(self, Self::Prestart | Self::Poststart | Self::Poststop)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// For its first start, or for a restart.
    Waiting,
    Starting,
    Running,
    Ended(Outcome),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    /// It came to its end by itself.
    Succeeded,
    Failed,
    /// It was stopped, or never started.
    Interrupted,
}

/// What these decisions need to know of one task.
#[derive(Clone, Copy, Debug)]
pub struct Member {
    pub role: Role,
    pub leader: bool,
    pub progress: Progress,
}

impl Member {
    fn has_ended(&self) -> bool {
        matches!(self.progress, Progress::Ended(_))
    }

    fn has_succeeded(&self) -> bool {
        self.progress == Progress::Ended(Outcome::Succeeded)
    }

    fn stop_rank(&self) -> u8 {
        match self.role {
            Role::Poststop => 3,
            role if role.is_sidecar() => 2,
            _ => u8::from(!self.leader),
        }
    }
}

/// Why an allocation winds down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Told,
    TaskFailed,
    LeaderEnded,
    MainEnded,
}

/// The reason, if the tasks themselves give one, to stop those that are left.
pub fn ending(tasks: &[Member]) -> Option<Ending> {
    let mut work = tasks.iter().filter(|task| matches!(task.role, Role::Main | Role::Poststart));
    if tasks.iter().any(|task| task.progress == Progress::Ended(Outcome::Failed)) {
        Some(Ending::TaskFailed)
    } else if tasks.iter().any(|task| task.leader && task.has_ended()) {
        Some(Ending::LeaderEnded)
    } else {
        work.all(Member::has_ended).then_some(Ending::MainEnded)
    }
}

/// Whether it is the turn of a waiting task in `role`.
pub fn may_start(role: Role, tasks: &[Member], ending: bool) -> bool {
    let is_up = |task: &Member| task.progress == Progress::Running || task.has_succeeded();
    match role {
        Role::Poststop => ending && tasks.iter().all(|t| t.role == Role::Poststop || t.has_ended()),
        _ if ending => false,
        Role::Prestart | Role::PrestartSidecar => true,
        Role::Main => tasks.iter().all(|task| match task.role {
            Role::Prestart => task.has_succeeded(),
            Role::PrestartSidecar => is_up(task),
            _ => true,
        }),
        Role::Poststart | Role::PoststartSidecar => {
            tasks.iter().filter(|task| task.role == Role::Main).all(is_up)
        }
    }
}

/// Whether it is the turn of `task` to be stopped, in an allocation that winds down.
pub fn may_stop(task: &Member, tasks: &[Member]) -> bool {
    task.role != Role::Poststop
        && tasks.iter().all(|other| other.stop_rank() >= task.stop_rank() || other.has_ended())
}

/// `begun` says whether any task has ever started.
pub fn status(tasks: &[Member], begun: bool) -> ClientStatus {
    let mut main = tasks.iter().filter(|task| task.role == Role::Main);
    if !tasks.iter().all(Member::has_ended) {
        if begun { ClientStatus::Running } else { ClientStatus::Pending }
    } else if ending(tasks) == Some(Ending::TaskFailed) {
        ClientStatus::Failed
    } else if tasks.iter().any(|task| task.leader && task.has_succeeded())
        || main.all(Member::has_succeeded)
    {
        ClientStatus::Finished
    } else {
        ClientStatus::Stopped
    }
}

#[cfg(test)]
mod tests {
    use super::Outcome::{Failed, Interrupted, Succeeded};
    use super::Progress::{Ended, Running, Starting, Waiting};
    use super::Role::*;
    use super::*;

    const ROLES: [Role; 6] =
        [Prestart, PrestartSidecar, Main, Poststart, PoststartSidecar, Poststop];
    const DONE: Progress = Ended(Succeeded);
    const CUT: Progress = Ended(Interrupted);

    fn group(progress: [Progress; 6]) -> Vec<Member> {
        let member = |(role, progress)| Member { role, leader: false, progress };
        ROLES.into_iter().zip(progress).map(member).collect()
    }

    fn starts(progress: [Progress; 6], ending: bool) -> Vec<Role> {
        let tasks = group(progress);
        let waiting = tasks.iter().filter(|task| task.progress == Waiting);
        waiting.map(|task| task.role).filter(|&role| may_start(role, &tasks, ending)).collect()
    }

    fn stops(tasks: &[Member]) -> Vec<Role> {
        let due = tasks.iter().filter(|task| task.progress == Running && may_stop(task, tasks));
        due.map(|task| task.role).collect()
    }

    #[test]
    fn tasks_start_as_prestart_then_main_then_poststart() {
        assert_eq!(starts([Waiting; 6], false), [Prestart, PrestartSidecar]);
        assert_eq!(starts([Running, Running, Waiting, Waiting, Waiting, Waiting], false), []);
        assert_eq!(starts([DONE, Starting, Waiting, Waiting, Waiting, Waiting], false), []);
        assert_eq!(starts([DONE, Running, Waiting, Waiting, Waiting, Waiting], false), [Main]);
        for main in [Running, DONE] {
            let next = starts([DONE, Running, main, Waiting, Waiting, Waiting], false);
            assert_eq!(next, [Poststart, PoststartSidecar]);
        }
    }

    #[test]
    fn tasks_stop_as_main_then_sidecars_then_poststop() {
        let all = group([DONE, Running, Running, Running, Running, Waiting]);
        assert_eq!(stops(&all), [Main, Poststart]);
        let sidecars = [DONE, Running, CUT, CUT, Running, Waiting];
        assert_eq!(stops(&group(sidecars)), [PrestartSidecar, PoststartSidecar]);
        assert_eq!(starts(sidecars, true), []);
        assert_eq!(starts([DONE, CUT, CUT, CUT, CUT, Waiting], true), [Poststop]);
        assert_eq!(stops(&group([DONE, CUT, CUT, CUT, CUT, Running])), []);
    }

    #[test]
    fn a_leader_stops_first_and_its_end_ends_the_rest() {
        let mut tasks = group([DONE, Running, Running, Running, Running, Waiting]);
        tasks[2].leader = true;
        assert_eq!((stops(&tasks), ending(&tasks)), (vec![Main], None));
        tasks[2].progress = DONE;
        assert_eq!(ending(&tasks), Some(Ending::LeaderEnded));
    }

    #[test]
    fn the_work_ends_with_its_main_and_poststart_tasks_or_with_any_failure() {
        let ends = |progress| ending(&group(progress));
        assert_eq!(ends([DONE, Running, DONE, Running, Running, Waiting]), None);
        assert_eq!(ends([DONE, Running, DONE, DONE, Running, Waiting]), Some(Ending::MainEnded));
        let broken = [DONE, Ended(Failed), Running, DONE, Running, Waiting];
        assert_eq!(ends(broken), Some(Ending::TaskFailed));
    }

    #[test]
    fn a_status_is_terminal_only_once_every_task_has_ended() {
        let of = |progress| status(&group(progress), true);
        assert_eq!(status(&group([Waiting; 6]), false), ClientStatus::Pending);
        assert_eq!(of([DONE, CUT, Ended(Failed), CUT, CUT, Running]), ClientStatus::Running);
        assert_eq!(of([DONE, CUT, Ended(Failed), CUT, CUT, DONE]), ClientStatus::Failed);
        assert_eq!(of([DONE, CUT, DONE, CUT, CUT, DONE]), ClientStatus::Finished);
        assert_eq!(of([DONE, CUT, CUT, DONE, CUT, DONE]), ClientStatus::Stopped);
    }
}
