//! The leader's claim watcher: the same calls, on the same wake-ups, as the real server's.

use std::collections::BTreeMap;

use decamp_control::volumes::{self, Errand, Next};
use decamp_model::{Duration, FaultKind, NodeId, PluginAnswer, Timestamp, VolumeKey};
use decamp_state::{Changes, Command, Decision, Key, State};

use super::{CallId, fault};
use crate::clock::Timer;
use crate::network::StreamId;
use crate::world::{Then, World};
use crate::{Verdict, ensure};

const CALL_WAIT: Duration = Duration::from_secs(150);
/// How late a deposed leader's call arrives.
const STRAGGLING: Duration = Duration::from_secs(1);

/// What it is doing for each volume that is not at rest.
pub(crate) struct Watcher(BTreeMap<VolumeKey, Task>);

enum Task {
    Due,
    Waiting(Option<Timestamp>),
    Calling(CallId, StreamId, Errand),
    Committing,
}

impl Watcher {
    pub fn new(state: &State) -> Self {
        Self(state.volumes(..).map(|volume| (volume.spec.key.clone(), Task::Due)).collect())
    }

    /// Returns whether a volume is due.
    pub fn hear_of(&mut self, changes: &Changes) -> bool {
        let wake = |task: &mut Task| {
            if let Task::Waiting(_) = task {
                *task = Task::Due;
            }
        };
        for key in changes {
            match key {
                Key::Volume(volume) => wake(self.0.entry(volume.clone()).or_insert(Task::Due)),
                Key::Plugin(_) | Key::Nodes => self.0.values_mut().for_each(wake),
                _ => {}
            }
        }
        self.0.values().any(|task| matches!(task, Task::Due))
    }
}

impl Task {
    fn is_due(&self, now: Timestamp) -> bool {
        match *self {
            Self::Waiting(until) => until.is_some_and(|at| at <= now),
            _ => matches!(self, Self::Due),
        }
    }
}

impl World {
    fn tasks(&self) -> impl Iterator<Item = (&VolumeKey, &Task)> {
        self.leader.iter().flat_map(|leader| &leader.watcher.0)
    }

    fn open_calls(&self) -> impl Iterator<Item = (&VolumeKey, CallId, StreamId, &Errand)> {
        self.tasks().filter_map(|(key, task)| match task {
            Task::Calling(id, stream, errand) => Some((key, *id, *stream, errand)),
            _ => None,
        })
    }

    fn set_task(&mut self, key: VolumeKey, task: Option<Task>) {
        let Some(leader) = &mut self.leader else { return };
        match task {
            Some(task) => leader.watcher.0.insert(key, task),
            None => leader.watcher.0.remove(&key),
        };
    }

    pub fn tend_volumes(&mut self) {
        let now = self.leader_time();
        let due = self.tasks().filter(|(_, task)| task.is_due(now)).map(|(key, _)| key.clone());
        for key in due.collect::<Vec<_>>() {
            match volumes::next(self.log.state(), &key, self.log.term, now) {
                Next::Settled => self.set_task(key, None),
                Next::Wait(until) => self.set_task(key, Some(Task::Waiting(until))),
                Next::Commit(decision) => self.commit_stage(key, decision),
                Next::Call(errand) => self.run_errand(key, errand),
            }
        }
        let alarms = self.tasks().filter_map(|(_, task)| match task {
            Task::Waiting(until) => *until,
            _ => None,
        });
        if let Some(alarm) = alarms.min() {
            self.clock.at(alarm - self.skew, Timer::TendVolumes);
        }
    }

    pub fn tend_again(&mut self, key: VolumeKey) {
        self.set_task(key, Some(Task::Due));
        self.soon(Timer::TendVolumes);
    }

    fn commit_stage(&mut self, key: VolumeKey, decision: Decision) {
        self.set_task(key.clone(), Some(Task::Committing));
        self.propose(Command::Decide { term: self.log.term, decision }, Then::Tend(key));
    }

    fn run_errand(&mut self, key: VolumeKey, errand: Errand) {
        let Some(stream) = self.leader.as_ref().and_then(|it| it.stream_to(errand.to)) else {
            return self.conclude(key, &errand, &fault(FaultKind::Unknown, "no way to the node"));
        };
        let delay = self.dice.latency();
        let id = self.send_call(&errand, Some(stream), delay);
        self.clock.after(CALL_WAIT, Timer::AbandonCall(id));
        self.set_task(key, Some(Task::Calling(id, stream, errand)));
    }

    fn conclude(&mut self, key: VolumeKey, errand: &Errand, answer: &PluginAnswer) {
        match volumes::conclude(self.log.state(), errand, answer, self.leader_time()) {
            Some(decision) => self.commit_stage(key, decision),
            None => self.tend_again(key),
        }
    }

    pub(super) fn take_answer(&mut self, id: CallId, answer: &PluginAnswer) {
        self.clock.cancel(Timer::AbandonCall(id));
        let awaited = self.open_calls().find(|&(_, awaited, ..)| awaited == id);
        if let Some((key, errand)) = awaited.map(|(key, .., it)| (key.clone(), it.clone())) {
            self.conclude(key, &errand, answer);
        }
    }

    pub fn abandon_call(&mut self, id: CallId) {
        self.take_answer(id, &fault(FaultKind::Unknown, "the node gave no answer"));
    }

    pub fn abandon_calls_to(&mut self, node: NodeId) {
        let lost = self.open_calls().filter(|(.., errand)| errand.to == node).map(|(_, id, ..)| id);
        lost.collect::<Vec<_>>().into_iter().for_each(|id| self.abandon_call(id));
    }

    /// A leader that is being deposed tries its calls once more, and these are slow to arrive.
    pub fn send_last_calls(&mut self) {
        let calls = self.open_calls().map(|(_, _, stream, errand)| (stream, errand.clone()));
        for (stream, errand) in calls.collect::<Vec<_>>() {
            if self.is_open(errand.to, stream) {
                let delay = self.dice.about(STRAGGLING);
                self.send_call(&errand, None, delay);
            }
        }
    }

    /// Whether a call is under way, or will be tried again.
    pub fn is_storage_busy(&self) -> bool {
        !self.provider.pending.is_empty()
            || self.tasks().any(|(_, task)| !matches!(task, Task::Waiting(None)))
    }

    /// The watcher has missed no wake-up if it finds nothing to do for the volumes that it leaves be.
    pub fn check_no_volume_is_overlooked(&self) -> Verdict {
        let Some(leader) = &self.leader else { return Ok(()) };
        let (state, now) = (self.log.state(), self.leader_time());
        for key in state.volumes(..).map(|volume| &volume.spec.key) {
            let task = leader.watcher.0.get(key);
            if task.is_none_or(|task| matches!(task, Task::Waiting(_)) && !task.is_due(now)) {
                let next = volumes::next(state, key, self.log.term, now);
                let is_idle = matches!(next, Next::Settled | Next::Wait(_));
                ensure!(is_idle, "the watcher sleeps, though there is this to do: {next:?}");
            }
        }
        Ok(())
    }
}
