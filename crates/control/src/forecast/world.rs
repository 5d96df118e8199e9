//! A private cluster: the leader's own deciders, model nodes, and a clock that jumps.
//!
//! Invariant: only what a change reaches is modelled, so the cost follows the drain and not the
//! size of the cluster.

use std::collections::{BTreeMap, BTreeSet};

use decamp_model::{
    AllocId, Duration, EvalId, IdSource, JobKey, PluginReply, Timestamp, VolumeKey,
};
use decamp_state::{Command, Decision, Entry, Key, Receipt, Refusal, State};

use super::client::{self, Event, Pace};
use super::history::History;
use crate::volumes::{self, Next};
use crate::{Agenda, HealthTable};

/// The deciders' alarms are waited for this long, as some would go on ringing for ever.
const HORIZON: Duration = Duration::from_hours(24);
/// Ends a world that never comes to rest. What is unfinished then counts as stuck.
const MOST_ROUNDS: usize = 200_000;
const TERM: u64 = 0;

pub struct World {
    state: State,
    health: HealthTable,
    agenda: Agenda,
    pace: Pace,
    ids: IdSource,
    now: Timestamp,
    changed_at: Timestamp,
    /// The jobs whose allocations are modelled.
    jobs: BTreeSet<JobKey>,
    /// The volumes that may have something left to do.
    volumes: BTreeSet<VolumeKey>,
    /// Each allocation's next event, and the same in order of time.
    events: BTreeMap<AllocId, (Timestamp, Event)>,
    queue: BTreeSet<(Timestamp, AllocId)>,
    pub(super) history: History,
}

impl World {
    /// The drains that are in progress go on in it.
    pub fn new(state: State, health: HealthTable, now: Timestamp, pace: Pace) -> Self {
        let now = now.max(state.time());
        let drains = state.draining_nodes().map(Key::Node);
        let ongoing = drains.chain(state.rebalancing_jobs().cloned().map(Key::Standing)).collect();
        let mut world = Self {
            // A world made from the state of another must not draw the same ids.
            ids: IdSource::seeded(state.index().rotate_left(32) ^ now.as_nanos().cast_unsigned()),
            state,
            health,
            agenda: Agenda::default(),
            pace,
            now,
            changed_at: now,
            jobs: BTreeSet::new(),
            volumes: BTreeSet::new(),
            events: BTreeMap::new(),
            queue: BTreeSet::new(),
            history: History::default(),
        };
        world.notice(ongoing);
        world
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn health(&self) -> &HealthTable {
        &self.health
    }

    /// Once it has settled, the time at which the last thing happened.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// Nothing follows from the command until the world [settles](Self::settle).
    pub fn apply(&mut self, command: Command) -> Result<Receipt, Refusal> {
        self.commit(vec![command]).pop().unwrap_or(Err(Refusal::Stale))
    }

    /// Runs until nothing more happens.
    pub fn settle(&mut self) {
        self.settle_after(self.now);
    }

    /// The same, with the horizon counted from `moment`.
    pub(super) fn settle_after(&mut self, moment: Timestamp) {
        for _ in 0..MOST_ROUNDS {
            if self.run_clients() {
                continue;
            }
            let Err(retry_at) = self.run_volumes() else { continue };
            if !self.agenda.is_idle(self.now) {
                let decisions =
                    self.agenda.pass(&self.state, &self.health, self.now, &mut self.ids);
                self.decide(decisions);
                continue;
            }
            let alarms = self.agenda.next_alarm().into_iter().chain(retry_at);
            let alarms = alarms.filter(|&at| at <= moment + HORIZON);
            let Some(next) = alarms.chain(self.queue.first().map(|&(at, _)| at)).min() else {
                break;
            };
            self.now = next;
        }
        self.now = self.changed_at;
    }

    /// Plays the events that are due, and says whether there were any.
    fn run_clients(&mut self) -> bool {
        let (mut reports, mut played) = (Vec::new(), Vec::new());
        while let Some(&(_, id)) = self.queue.first().filter(|&&(at, _)| at <= self.now) {
            self.queue.pop_first();
            let Some(((_, event), alloc)) = self.events.remove(&id).zip(self.state.alloc(id))
            else {
                continue;
            };
            if let Some(health) = event.health() {
                self.health.set(alloc.node, id, health);
            }
            let report = event.report(&self.state, alloc, self.now);
            reports.push(Command::Report { node: alloc.node, reports: vec![report] });
            self.history.last_event.insert(id, self.now);
            played.push((id, alloc.job.clone()));
        }
        if played.is_empty() {
            return false;
        }
        self.commit(reports);
        // A change of live health alone changes nothing in the state.
        let news = played.into_iter().flat_map(|(id, job)| {
            [Key::Alloc(id), Key::JobAllocs(job.clone()), Key::Standing(job)]
        });
        self.notice(news.collect());
        true
    }

    /// Takes each volume one stage on. If none can go on, says when one may.
    fn run_volumes(&mut self) -> Result<(), Option<Timestamp>> {
        let (mut decisions, mut retries) = (Vec::new(), Vec::new());
        let (state, now) = (&self.state, self.now);
        self.volumes.retain(|key| {
            match volumes::next(state, key, TERM, now) {
                Next::Commit(decision) => decisions.push(decision),
                Next::Call(errand) => {
                    decisions.extend(volumes::conclude(
                        state,
                        &errand,
                        &Ok(PluginReply::Done),
                        now,
                    ));
                }
                Next::Wait(until) => retries.extend(until),
                Next::Settled => return false,
            }
            true
        });
        if decisions.is_empty() {
            return Err(retries.into_iter().min());
        }
        self.decide(decisions);
        Ok(())
    }

    pub(crate) fn decide(&mut self, decisions: Vec<Decision>) {
        if !decisions.is_empty() {
            let command = |decision| Command::Decide { term: TERM, decision };
            self.commit(decisions.into_iter().map(command).collect());
        }
    }

    fn commit(&mut self, commands: Vec<Command>) -> Vec<Result<Receipt, Refusal>> {
        let ids = IdSource::seeded(self.ids.draw::<EvalId>().as_u128() as u64);
        let applied = self.state.apply(TERM, Entry { at: self.now, ids, commands });
        self.changed_at = self.now;
        self.notice(applied.changes);
        applied.results
    }

    /// Tells the nodes, the claim watcher and the agenda what has changed.
    fn notice(&mut self, changes: BTreeSet<Key>) {
        let (mut jobs, mut allocs) = (BTreeSet::new(), BTreeSet::new());
        for key in &changes {
            match key {
                Key::Alloc(id) => drop(allocs.insert(*id)),
                Key::JobAllocs(job) => drop(jobs.insert(job.clone())),
                Key::Volume(volume) => drop(self.volumes.insert(volume.clone())),
                Key::Node(node) => {
                    for alloc in self.state.allocs_on(*node).filter(|it| it.is_live()) {
                        allocs.insert(alloc.id);
                        jobs.insert(alloc.job.clone());
                    }
                    let attached = self.state.attachments_on(*node);
                    self.volumes.extend(attached.map(|(volume, _)| volume.spec.key.clone()));
                    for heir in self.state.heirs_of(*node) {
                        jobs.insert(heir.job.clone());
                    }
                }
                _ => {}
            }
        }
        for job in jobs {
            self.history.note_serving(&self.state, &self.health, &job);
            if self.jobs.insert(job.clone()) {
                for alloc in self.state.allocs_of(&job).filter(|it| it.is_live()) {
                    allocs.insert(alloc.id);
                    self.volumes.extend(alloc.volumes.iter().map(|it| it.volume.clone()));
                }
            }
        }
        allocs.into_iter().for_each(|id| self.foresee(id));
        self.agenda.note(&self.state, changes);
    }

    /// Works out the allocation's next event. One that was already expected keeps its time.
    fn foresee(&mut self, id: AllocId) {
        let next = self.state.alloc(id).and_then(|alloc| {
            self.history.note_alloc(alloc, self.now);
            client::next(&self.state, alloc, self.health.of(alloc), self.pace, self.now)
        });
        if self.events.get(&id).map(|&(_, event)| event) == next.map(|(event, _)| event) {
            return;
        }
        if let Some((at, _)) = self.events.remove(&id) {
            self.queue.remove(&(at, id));
        }
        if let Some((event, takes)) = next {
            self.events.insert(id, (self.now + takes, event));
            self.queue.insert((self.now + takes, id));
        }
    }
}
