//! The stream between each node and the leader, and a node's end of it.
//!
//! A stream keeps order and takes its time. When it breaks, all that is on it is lost.

use std::collections::VecDeque;

use decamp_model::{Duration, NodeId};
use decamp_protocol::{ToNode, ToServer};

use crate::Verdict;
use crate::client::Client;
use crate::clock::Timer;
use crate::leader::HEARTBEATS;
use crate::world::World;

const REDIAL: Duration = Duration::from_secs(1);
/// How long the leader goes on trusting a stream whose far end has vanished.
const KEEPALIVE: Duration = Duration::from_secs(8);

pub(crate) type StreamId = u64;

#[derive(Default)]
pub(crate) struct Stream {
    id: StreamId,
    to_leader: VecDeque<ToServer>,
    to_node: VecDeque<ToNode>,
    /// Set by the first orders, and cleared while an update is unanswered.
    may_update: bool,
    asked_for_drain: bool,
}

impl World {
    fn stream(&mut self, node: NodeId) -> Option<&mut Stream> {
        self.clients.get_mut(&node)?.stream.as_mut()
    }

    pub fn is_open(&mut self, node: NodeId, id: StreamId) -> bool {
        self.stream(node).is_some_and(|stream| stream.id == id)
    }

    pub fn power_off(&mut self, node: NodeId) {
        self.clients.entry(node).and_modify(Client::power_off);
        self.calls.forget(node);
        self.provider.lose_mounts(node);
        self.break_stream(node);
    }

    pub fn dial(&mut self, node: NodeId) {
        let client = self.clients.get_mut(&node).filter(|it| it.is_on && !it.is_cut_off);
        let Some(client) = client.filter(|client| client.stream.is_none()) else { return };
        if self.leader.is_none() {
            return self.clock.after(REDIAL, Timer::Dial(node));
        }
        self.streams_opened += 1;
        client.stream = Some(Stream { id: self.streams_opened, ..Stream::default() });
        client.forget_what_was_said();
        let leaving = client.leaving.is_some();
        self.greet(node, self.streams_opened, leaving);
        self.clock.after(HEARTBEATS.min_interval, Timer::Heartbeat(node));
    }

    /// The node knows at once, and tries again if it can. The leader finds out later.
    pub fn break_stream(&mut self, node: NodeId) {
        if self.clients.get_mut(&node).and_then(|client| client.stream.take()).is_some() {
            self.clock.after(self.dice.about(KEEPALIVE), Timer::HangUp(node));
        }
        self.clock.after(self.dice.about(REDIAL), Timer::Dial(node));
    }

    pub fn beat(&mut self, node: NodeId) {
        if self.stream(node).is_some() {
            self.send_to_leader(node, ToServer::Heartbeat);
            self.clock.after(HEARTBEATS.min_interval, Timer::Heartbeat(node));
        }
    }

    fn send_to_leader(&mut self, node: NodeId, message: ToServer) {
        if let Some(stream) = self.stream(node) {
            stream.to_leader.push_back(message);
            self.soon(Timer::ReachLeader(node));
        }
    }

    pub fn send_to_node(&mut self, node: NodeId, on: StreamId, message: ToNode) {
        if let Some(stream) = self.stream(node).filter(|stream| stream.id == on) {
            stream.to_node.push_back(message);
            self.soon(Timer::ReachNode(node));
        }
    }

    pub fn reach_leader(&mut self, node: NodeId) {
        while let Some((id, message)) =
            self.stream(node).and_then(|stream| Some((stream.id, stream.to_leader.pop_front()?)))
        {
            self.listen(node, id, message);
        }
    }

    pub fn reach_node(&mut self, node: NodeId) {
        let now = self.clock.now();
        while let Some(client) = self.clients.get_mut(&node)
            && let Some(stream) = &mut client.stream
            && let Some(message) = stream.to_node.pop_front()
        {
            match message {
                ToNode::Orders(orders) => {
                    stream.may_update |= orders.complete;
                    client.follow(orders);
                }
                ToNode::Updated => stream.may_update = true,
                ToNode::Drained => {
                    self.transcript.event(now, || format!("{} powers off", client.profile.name));
                    self.power_off(node);
                }
                _ => {}
            }
        }
        self.clock.at(now, Timer::Work(node));
    }

    /// Lets a node's tasks move on, and tells the leader what has changed.
    pub fn work(&mut self, node: NodeId) -> Verdict {
        if self.clients.get(&node).is_some_and(|it| it.is_on) {
            self.copy_disks(node);
        }
        let Some(client) = self.clients.get_mut(&node).filter(|it| it.is_on) else { return Ok(()) };
        let (started, wake_at) = client.work(self.clock.now(), &mut self.dice, self.cured);
        wake_at.into_iter().for_each(|time| self.clock.at(time, Timer::Work(node)));

        if let Some(mut stream) = client.stream.take_if(|stream| stream.may_update) {
            let drain = client.leaving.filter(|_| !stream.asked_for_drain);
            let update = client.news(self.clock.now(), self.provider.traits);
            stream.asked_for_drain |= drain.is_some();
            stream.may_update = update.is_none();
            client.stream = Some(stream);
            let messages = [drain.map(ToServer::DrainSelf), update.map(ToServer::Update)];
            messages.into_iter().flatten().for_each(|it| self.send_to_leader(node, it));
        }
        for alloc in started {
            self.checker.start(alloc, self.log.state(), &self.clients, &self.provider)?;
        }
        self.serve_calls(node)
    }
}
