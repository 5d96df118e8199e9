//! Which nodes have been silent for too long. Times are read off a monotonic clock.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use decamp_model::{Duration, NodeId, Timestamp};

/// When at least this many nodes, and more than a third of all, are late at once, the fault is
/// more likely the leader's. Then only a hundredth of all are given up in each `SLOW_PACE`.
const MANY_LATE: usize = 5;
const SLOW_PACE: Duration = Duration::from_secs(10);
/// A node gets its grace once more for each time that it was lost within `MEMORY`, so that one on
/// a bad link stops flapping.
const MEMORY: Duration = Duration::from_mins(10);
const MOST_EXTRA_GRACES: usize = 5;

#[derive(Clone, Copy, Debug)]
pub struct HeartbeatSettings {
    pub min_interval: Duration,
    pub grace: Duration,
    /// How long a node has to find a new leader.
    pub failover: Duration,
    /// The interval grows with the cluster, to keep to this many heartbeats a second.
    pub most_per_second: f64,
}

#[derive(Debug)]
pub struct Liveness {
    settings: HeartbeatSettings,
    /// When each node's next heartbeat is due, before the grace.
    due: BTreeMap<NodeId, Timestamp>,
    by_time: BTreeSet<(Timestamp, NodeId)>,
    paused_until: Timestamp,
    losses: Losses,
}

#[derive(Debug, Default)]
struct Losses {
    by_time: VecDeque<(Timestamp, NodeId)>,
    by_node: BTreeSet<(NodeId, Timestamp)>,
}

impl Losses {
    fn add(&mut self, node: NodeId, now: Timestamp) {
        self.by_time.push_back((now, node));
        self.by_node.insert((node, now));
    }

    /// How often the node was lost within `MEMORY`. Older losses are forgotten.
    fn recent(&mut self, node: NodeId, now: Timestamp) -> usize {
        let since = now - MEMORY;
        while let Some((at, node)) = self.by_time.pop_front_if(|(at, _)| *at < since) {
            self.by_node.remove(&(node, at));
        }
        self.by_node.range((node, since)..=(node, now)).count()
    }
}

impl Liveness {
    /// For a new leader, which has yet to hear from `nodes`.
    pub fn new(
        settings: HeartbeatSettings,
        nodes: impl IntoIterator<Item = NodeId>,
        now: Timestamp,
    ) -> Self {
        let (due, by_time, losses) = Default::default();
        let mut liveness = Self { settings, due, by_time, paused_until: now, losses };
        let due = now + settings.failover - settings.grace;
        nodes.into_iter().for_each(|node| liveness.expect(node, due));
        liveness
    }

    /// Returns the time within which the node is to be heard again.
    pub fn heard(&mut self, node: NodeId, now: Timestamp) -> Duration {
        let paced = self.due.len() as f64 / self.settings.most_per_second;
        let interval = self.settings.min_interval.max(Duration::from_millis((paced * 1e3) as i64));
        let graces = self.losses.recent(node, now).min(MOST_EXTRA_GRACES);
        self.expect(node, (0..graces).fold(now + interval, |due, _| due + self.settings.grace));
        interval
    }

    fn expect(&mut self, node: NodeId, due: Timestamp) {
        if let Some(old) = self.due.insert(node, due) {
            self.by_time.remove(&(old, node));
        }
        self.by_time.insert((due, node));
    }

    /// When [`Self::give_up`] should next be called. Hearing from a node never needs it sooner.
    pub fn next_check(&self, now: Timestamp) -> Timestamp {
        let soonest_new = now + self.settings.min_interval;
        let first = self.by_time.first().map_or(soonest_new, |&(due, _)| due.min(soonest_new));
        (first + self.settings.grace).max(self.paused_until)
    }

    /// The nodes to mark down now, which are then no longer expected.
    pub fn give_up(&mut self, now: Timestamp) -> Vec<NodeId> {
        let due_by = |time| self.by_time.range(..=(time, NodeId::MAX)).map(|&(_, node)| node);
        let mut lost: Vec<_> = due_by(now - self.settings.grace).collect();
        if lost.is_empty() || now < self.paused_until {
            return Vec::new();
        }
        let late = due_by(now).count();
        if late >= MANY_LATE && late * 3 > self.due.len() {
            lost.truncate(self.due.len().div_ceil(100));
            self.paused_until = now + SLOW_PACE;
        }
        for &node in &lost {
            self.losses.add(node, now);
            if let Some(due) = self.due.remove(&node) {
                self.by_time.remove(&(due, node));
            }
        }
        lost
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SETTINGS: HeartbeatSettings = HeartbeatSettings {
        min_interval: Duration::from_secs(10),
        grace: Duration::from_secs(5),
        failover: Duration::from_secs(60),
        most_per_second: 50.0,
    };

    fn at(seconds: i64) -> Timestamp {
        Timestamp::default() + Duration::from_secs(seconds)
    }

    fn nodes(count: u128) -> Vec<NodeId> {
        (0..count).map(NodeId::from_u128).collect()
    }

    #[test]
    fn a_node_is_lost_after_its_interval_and_grace_or_the_failover_time() {
        let [heard, unheard] = nodes(2)[..] else { unreachable!() };
        let mut liveness = Liveness::new(SETTINGS, [heard, unheard], at(0));
        assert_eq!(liveness.heard(heard, at(1)), SETTINGS.min_interval);

        assert_eq!(liveness.next_check(at(2)), at(16));
        assert_eq!(liveness.give_up(at(15)), []);
        assert_eq!(liveness.give_up(at(16)), [heard]);
        assert_eq!(liveness.give_up(at(59)), []);
        assert_eq!(liveness.give_up(at(60)), [unheard]);
    }

    #[test]
    fn when_most_nodes_fall_silent_they_are_given_up_slowly() {
        let mut liveness = Liveness::new(SETTINGS, nodes(200), at(0));
        let lost = [60, 61, 70].map(|second| liveness.give_up(at(second)).len());
        assert_eq!(lost, [2, 0, 2]);
    }

    #[test]
    fn the_interval_grows_with_the_cluster() {
        let mut liveness = Liveness::new(SETTINGS, nodes(1000), at(0));
        assert_eq!(liveness.heard(NodeId::MIN, at(0)), Duration::from_secs(20));
    }

    #[test]
    fn the_grace_grows_with_a_nodes_recent_losses() {
        let mut liveness = Liveness::new(SETTINGS, [], at(0));
        let mut silence_borne = |from: i64| {
            assert_eq!(liveness.heard(NodeId::MIN, at(from)), SETTINGS.min_interval);
            (0..60).find(|silence| !liveness.give_up(at(from + silence)).is_empty()).unwrap()
        };
        let flapping = [0, 60, 120, 180, 240, 300, 360].map(&mut silence_borne);
        assert_eq!(flapping, [15, 20, 25, 30, 35, 40, 40]);
        assert_eq!(silence_borne(1001), 15);
    }
}
