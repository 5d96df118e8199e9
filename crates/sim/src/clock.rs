//! True time, which no machine in the simulation can read, and what is due when.

use std::collections::{BTreeMap, BTreeSet};

use decamp_model::{Duration, NodeId, Timestamp};

use crate::storage::CallId;

pub(crate) const START: Timestamp = Timestamp::from_nanos(1_000_000_000_000_000_000);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Timer {
    Commit,
    Elect,
    MarkSilentNodes,
    SendOrders(NodeId),
    /// The leader notices that a stream is dead.
    HangUp(NodeId),
    ReachLeader(NodeId),
    ReachNode(NodeId),
    Dial(NodeId),
    Heartbeat(NodeId),
    Work(NodeId),
    TendVolumes,
    /// A call to a plugin arrives, its node tires of waiting for it, or its answer arrives.
    MoveCall(CallId),
    /// The leader tires of waiting for the node.
    AbandonCall(CallId),
    FinishOperation(CallId),
    /// Late, so that it knows all that happens in the same instant.
    Decide,
    Maintain,
}

/// Each timer is set at most once, so wake-ups merge as they do in a real agent.
pub(crate) struct Clock {
    now: Timestamp,
    due: BTreeMap<Timer, Timestamp>,
    by_time: BTreeSet<(Timestamp, Timer)>,
}

impl Clock {
    pub fn new() -> Self {
        Self { now: START, due: BTreeMap::new(), by_time: BTreeSet::new() }
    }

    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// Leaves a timer alone that is due sooner.
    pub fn at(&mut self, time: Timestamp, timer: Timer) {
        let time = time.max(self.now);
        if self.due.get(&timer).is_none_or(|&old| time < old) {
            self.cancel(timer);
            self.due.insert(timer, time);
            self.by_time.insert((time, timer));
        }
    }

    pub fn after(&mut self, wait: Duration, timer: Timer) {
        self.at(self.now + wait, timer);
    }

    pub fn cancel(&mut self, timer: Timer) {
        if let Some(time) = self.due.remove(&timer) {
            self.by_time.remove(&(time, timer));
        }
    }

    /// Moves on to the next timer, or to `end` if none is due by then.
    pub fn next(&mut self, end: Timestamp) -> Option<Timer> {
        let next = self.by_time.first().copied().filter(|&(time, _)| time <= end);
        self.now = next.map_or(end, |(time, _)| time);
        next.map(|(_, timer)| timer).inspect(|&timer| self.cancel(timer))
    }
}
