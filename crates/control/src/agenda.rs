//! What the leader has yet to look at, and the pass that does so.
//!
//! Invariant: whatever could change a decision puts its job or node here, so the cost of a pass
//! follows the change and not the size of the cluster.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use decamp_model::{AllocId, IdSource, JobKey, Name, NodeId, Timestamp, VolumeKey};
use decamp_scheduler::schedule;
use decamp_state::{Decision, Key, State};

use crate::{HealthTable, drain, periodic};

/// A pass ends after this much work, so that what is urgent never waits long for the next.
const MOST_JOBS: usize = 500;
const MOST_CHANGES: usize = 2_000;
/// A pass over no more than this takes a few milliseconds.
const FEW_SUBJECTS: usize = 128;
const FEW_ALLOCS: usize = 8_000;

/// Highest priority first, and then in order of arrival.
type Turn = (Reverse<i32>, u64);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Subject {
    Job(JobKey),
    Node(NodeId),
}

#[derive(Debug, Default)]
pub struct Agenda {
    queue: BTreeMap<Turn, JobKey>,
    turns: BTreeMap<JobKey, Turn>,
    arrivals: u64,
    /// Draining nodes that may be empty.
    nodes: BTreeSet<NodeId>,
    alarms: BTreeSet<(Timestamp, Subject)>,
    alarm_of: BTreeMap<Subject, Timestamp>,
    /// The jobs with allocations that wait to leave a node. Only to them does live health matter.
    draining: BTreeSet<JobKey>,
    launches: bool,
}

impl Agenda {
    /// One that launches periodic jobs too. A forecast does without, or it would never come to rest.
    pub fn with_launches() -> Self {
        Self { launches: true, ..Self::default() }
    }

    /// Whether [`Self::note`] could make anything of the key.
    pub fn heeds(key: &Key) -> bool {
        use Key::{Alloc, Deployment, Eval, JobAllocs, JobEvals, JobSummary, Order};
        !matches!(
            key,
            Alloc(_)
                | Deployment(_)
                | Eval(_)
                | JobAllocs(_)
                | JobEvals(_)
                | JobSummary(_)
                | Order(..)
        )
    }

    /// Takes note of changes that `state` includes. A new leader notes [`Key::Everything`].
    pub fn note(&mut self, state: &State, changes: impl IntoIterator<Item = Key>) {
        let (mut may_have_room, mut has_node_news) = (false, false);
        let (mut volumes, mut plugins) = (BTreeSet::new(), BTreeSet::new());
        for key in changes {
            match key {
                Key::Job(job) | Key::Standing(job) | Key::JobDeployments(job) => {
                    self.add(state, &job);
                }
                Key::Nodes | Key::Allocs => has_node_news = true,
                Key::Node(node) => {
                    self.nodes.insert(node);
                    for alloc in state.allocs_on(node).filter(|a| a.is_live()) {
                        self.add(state, &alloc.job);
                        volumes.extend(alloc.volumes.iter().map(|it| it.volume.clone()));
                        plugins.extend(alloc.plugins.iter().map(|it| it.id.clone()));
                    }
                    // A system job that had no room on this node may have stopped asking for any.
                    let is_blocked = |job: &&JobKey| state.open_evals_of(job).next().is_some();
                    state.system_jobs().filter(is_blocked).for_each(|job| self.add(state, job));
                }
                Key::NodeAllocs(node) if state.is_draining(node) => {
                    self.nodes.insert(node);
                    let last_to_go = state
                        .allocs_on(node)
                        .filter(|a| a.is_wanted() && drain::goes_late(state, a));
                    last_to_go.for_each(|alloc| self.add(state, &alloc.job));
                }
                Key::Room(node) => {
                    may_have_room |= state.node(node).is_some_and(|it| it.takes_work())
                }
                // Preemption may have been turned on.
                Key::Scheduler => may_have_room = true,
                Key::Plugin(plugin) => drop(plugins.insert(plugin)),
                Key::Volume(volume) => drop(volumes.insert(volume)),
                Key::Everything => self.add_everything(state),
                _ => {}
            }
        }
        if !(volumes.is_empty() && plugins.is_empty()) {
            may_have_room = true;
            self.add_for_storage(state, &volumes, plugins);
        }
        if may_have_room {
            state.blocked_jobs().for_each(|job| self.add(state, job));
        }
        // Which move is best can change with any node.
        if may_have_room || has_node_news {
            for job in state.rebalancing_jobs() {
                self.add(state, job);
            }
        }
    }

    pub fn note_health(&mut self, state: &State, changed: impl IntoIterator<Item = AllocId>) {
        if self.draining.is_empty() {
            return;
        }
        for alloc in changed.into_iter().filter_map(|id| state.alloc(id)) {
            if alloc.is_wanted() && self.draining.contains(&alloc.job) {
                self.add(state, &alloc.job);
            }
        }
    }

    /// Claims decide where a plugin's instances must stay or come back.
    fn add_for_storage(
        &mut self,
        state: &State,
        volumes: &BTreeSet<VolumeKey>,
        mut plugins: BTreeSet<Name>,
    ) {
        let mut is_lacking = false;
        for volume in volumes.iter().filter_map(|key| state.volume(key)) {
            let users = state.users_of(&volume.spec.key).map(|alloc| alloc.node);
            let mut nodes = volume.attachments.keys().copied().chain(users);
            is_lacking |= nodes.any(|node| state.lacks_plugin(node, &volume.spec.plugin));
            plugins.insert(volume.spec.plugin.clone());
        }
        for node in state.draining_nodes() {
            self.nodes.insert(node);
            for plugin in &plugins {
                state.instances_on(plugin, node).for_each(|(alloc, _)| self.add(state, &alloc.job));
                is_lacking |= state.lacks_plugin(node, plugin);
            }
        }
        // A system job is not blocked by a node that cannot give it its volumes, but passes it by.
        for job in state.system_jobs() {
            let groups = state.current(job).into_iter().flat_map(|version| &version.job.groups);
            if is_lacking || groups.flat_map(|it| it.volumes.values()).any(|it| it.is_csi()) {
                self.add(state, job);
            }
        }
    }

    fn add_everything(&mut self, state: &State) {
        // A purged job has no record, but may still have allocations and evaluations.
        let live = state.allocs(..).filter(|alloc| alloc.is_live()).map(|alloc| &alloc.job);
        let jobs = state.jobs(..).map(|job| &job.key).chain(live).chain(state.evaluated_jobs());
        jobs.for_each(|job| self.add(state, job));
        self.nodes.extend(state.draining_nodes());
    }

    fn add(&mut self, state: &State, job: &JobKey) {
        if !self.turns.contains_key(job) {
            // Stopping a purged job only makes room, so it may as well come first.
            let priority = state.current(job).map_or(i32::MAX, |version| version.job.priority);
            self.arrivals += 1;
            let turn = (Reverse(priority), self.arrivals);
            self.turns.insert(job.clone(), turn);
            self.queue.insert(turn, job.clone());
        }
    }

    /// Whether a pass now would have nothing to look at.
    pub fn is_idle(&self, now: Timestamp) -> bool {
        self.queue.is_empty()
            && self.nodes.is_empty()
            && self.next_alarm().is_none_or(|at| now < at)
    }

    /// Whether the next pass has so little to look at that it is not worth a thread of its own.
    pub fn is_light(&self, state: &State) -> bool {
        self.queue.len() + self.nodes.len() <= FEW_SUBJECTS
            && self.queue.values().map(|job| state.alloc_count(job)).sum::<usize>() <= FEW_ALLOCS
    }

    pub fn next_alarm(&self) -> Option<Timestamp> {
        self.alarms.first().map(|&(at, _)| at)
    }

    /// Decides on the most urgent part of the agenda. The decisions must be committed, in order, or
    /// refused before the next pass, since each counts on the room that the earlier ones took.
    pub fn pass(
        &mut self,
        state: &State,
        health: &HealthTable,
        now: Timestamp,
        ids: &mut IdSource,
    ) -> Vec<Decision> {
        while let Some((_, subject)) = self.alarms.first().filter(|&&(at, _)| at <= now).cloned() {
            self.set_alarm(subject.clone(), None);
            match subject {
                Subject::Job(job) => self.add(state, &job),
                Subject::Node(node) => drop(self.nodes.insert(node)),
            }
        }
        let mut decisions = Vec::new();
        for node in std::mem::take(&mut self.nodes) {
            match drain::review(state, node, now) {
                Ok(decision) => decisions.push(decision),
                Err(wake_at) => self.set_alarm(Subject::Node(node), wake_at),
            }
        }

        let (mut private, mut changes) = (state.clone(), 0);
        for _ in 0..MOST_JOBS {
            let Some((_, job)) = self.queue.pop_first() else { break };
            self.turns.remove(&job);
            let mut launch_at = None;
            if self.launches {
                match periodic::review(state, &job, now) {
                    Ok(launch) => decisions.push(launch),
                    Err(at) => launch_at = at,
                }
            }
            let plan = drain::plan(&private, health, &job, now);
            let mut outcome = schedule(&private, &job, &plan.evictions, now, ids);
            self.set_alarm(
                Subject::Job(job.clone()),
                plan.wake_at.into_iter().chain(outcome.wake_at).chain(launch_at).min(),
            );
            let is_rebalancing = private.job(&job).is_some_and(|it| it.rebalancing.is_some());
            if plan.holds.is_empty() && plan.evictions.now.is_empty() && !is_rebalancing {
                self.draining.remove(&job);
            } else {
                self.draining.insert(job);
            }
            outcome.step.is_final = !is_rebalancing && plan.is_spent_by(&outcome);
            // Only what a step leaves standing is worth a person's attention.
            if outcome.step.placements.is_empty() && outcome.step.stops.is_empty() {
                decisions.extend(drain::notes(&private, plan, &outcome));
            }
            if outcome.step.is_empty() {
                continue;
            }

            changes += outcome.step.size();
            // It raises its victims' epochs, so their own steps must wait until it is committed.
            if !outcome.step.preemptions.is_empty() {
                changes = MOST_CHANGES;
            }
            if changes < MOST_CHANGES && !self.queue.is_empty() {
                private.anticipate(&outcome.step, now, ids);
            }
            decisions.push(Decision::Step(Box::new(outcome.step)));
            if changes >= MOST_CHANGES {
                break;
            }
        }
        decisions
    }

    fn set_alarm(&mut self, subject: Subject, at: Option<Timestamp>) {
        if let Some(old) = self.alarm_of.remove(&subject) {
            self.alarms.remove(&(old, subject.clone()));
        }
        if let Some(at) = at {
            self.alarm_of.insert(subject.clone(), at);
            self.alarms.insert((at, subject));
        }
    }
}
