//! Everything in the simulation, and the loop that moves it from one timer to the next.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use decamp_model::{AllocId, Duration, LiveHealth, NodeId, Timestamp, VolumeKey};
use decamp_state::Command;

use crate::check::{Checker, Knowledge};
use crate::client::Client;
use crate::clock::{Clock, Timer};
use crate::dice::Dice;
use crate::leader::Leader;
use crate::log::{Commit, Log, Tamper};
use crate::network::StreamId;
use crate::script::Options;
use crate::storage::{Calls, Provider};
use crate::transcript::Transcript;
use crate::{Verdict, ensure};

/// Few, because the checker needs the state after each.
const COMMANDS_AN_ENTRY: usize = 2;
/// Far more timers than any run needs: something goes round in circles.
const MOST_TIMERS: u32 = 200_000;

pub(crate) struct World {
    pub clock: Clock,
    pub dice: Dice,
    pub log: Log,
    pub proposals: VecDeque<Proposal>,
    pub leader: Option<Leader>,
    /// How far ahead the clock of the leader, or of the next one, is.
    pub skew: Duration,
    pub clients: BTreeMap<NodeId, Client>,
    pub streams_opened: StreamId,
    pub provider: Provider,
    pub calls: Calls,
    /// The operator's job files.
    pub jobs: BTreeMap<String, Options>,
    /// No task fails and no check is sick any more.
    pub cured: bool,
    /// No disk can be copied.
    pub copies_fail: bool,
    pub checker: Checker,
    pub transcript: Transcript,
    timers_fired: u32,
}

pub(crate) struct Proposal {
    pub command: Command,
    pub then: Then,
}

/// Who waits for a command, and what for.
pub(crate) enum Then {
    Nothing,
    Lead,
    /// The deciders, which knew this when they asked for it.
    Decided(Rc<Knowledge>),
    GaveUp(NodeId),
    /// Garbage goes in waves, until none is left that was over by this time.
    Collect(Timestamp),
    Welcome(NodeId, StreamId),
    Acknowledge(NodeId, StreamId, Vec<(AllocId, LiveHealth)>),
    AwaitDrain(NodeId, StreamId),
    Tend(VolumeKey),
    Maintain,
}

impl World {
    pub fn new(dice: Dice, transcript: Transcript, tamper: Option<Tamper>) -> Self {
        let mut world = Self {
            clock: Clock::new(),
            dice,
            log: Log::new(tamper),
            proposals: VecDeque::new(),
            leader: None,
            skew: Duration::ZERO,
            clients: BTreeMap::new(),
            streams_opened: 0,
            provider: Provider::default(),
            calls: Calls::default(),
            jobs: BTreeMap::new(),
            cured: false,
            copies_fail: false,
            checker: Checker::default(),
            transcript,
            timers_fired: 0,
        };
        world.clock.after(Duration::ZERO, Timer::Elect);
        world
    }

    /// What the leader takes the time to be.
    pub fn leader_time(&self) -> Timestamp {
        (self.clock.now() + self.skew).max(self.log.state().time())
    }

    /// Sets a timer for when a message or a commit would arrive.
    pub fn soon(&mut self, timer: Timer) {
        self.clock.after(self.dice.latency(), timer);
    }

    pub fn propose(&mut self, command: Command, then: Then) {
        if self.proposals.is_empty() {
            self.soon(Timer::Commit);
        }
        self.proposals.push_back(Proposal { command, then });
    }

    pub fn advance(&mut self, length: Duration) -> Verdict {
        let end = self.clock.now() + length;
        while let Some(timer) = self.clock.next(end) {
            self.timers_fired += 1;
            ensure!(self.timers_fired < MOST_TIMERS, "the cluster never comes to rest");
            match timer {
                Timer::Commit => self.commit()?,
                Timer::Elect => self.elect()?,
                Timer::Decide => self.decide(),
                Timer::Maintain => self.maintain(),
                Timer::MarkSilentNodes => self.mark_silent_nodes(),
                Timer::SendOrders(node) => self.send_orders(node, false),
                Timer::HangUp(node) => self.hang_up(node),
                Timer::ReachLeader(node) => self.reach_leader(node),
                Timer::ReachNode(node) => self.reach_node(node),
                Timer::Dial(node) => self.dial(node),
                Timer::Heartbeat(node) => self.beat(node),
                Timer::Work(node) => self.work(node)?,
                Timer::TendVolumes => self.tend_volumes(),
                Timer::MoveCall(call) => self.move_call(call)?,
                Timer::AbandonCall(call) => self.abandon_call(call),
                Timer::FinishOperation(call) => self.finish_operation(call)?,
            }
        }
        self.check_no_volume_is_overlooked()?;
        self.check_nothing_is_overlooked()
    }

    fn commit(&mut self) -> Verdict {
        let length = self.proposals.len().min(COMMANDS_AN_ENTRY);
        let batch: Vec<_> = self.proposals.drain(..length).collect();
        if !self.proposals.is_empty() {
            self.soon(Timer::Commit);
        }
        let commands = batch.iter().map(|proposal| &proposal.command);
        let Commit { effects, changes, deposed } = self.log.commit(self.leader_time(), commands)?;
        self.hear_of(changes);
        for (Proposal { command, then }, effect) in batch.into_iter().zip(effects) {
            self.transcript.effect(self.clock.now(), &command, &effect);
            let knowledge = match &then {
                Then::Decided(knowledge) => Some(&**knowledge),
                _ => None,
            };
            self.checker.command(&command, &effect, knowledge, &self.clients, &self.provider)?;
            self.resume(then, effect.result.is_ok());
        }
        if deposed {
            self.transcript.event(self.clock.now(), || "Raft deposes the leader".to_owned());
            self.depose();
        }
        if self.dice.mishap(60) { self.log.rebuild_a_follower() } else { Ok(()) }
    }
}
