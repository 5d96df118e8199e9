//! A node's life: registration, eligibility, loss and purge.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use decamp_model::{
    Allocation, DrainOrigin, DrainOutcome, Eligibility, Index, JobKey, Node, NodeEvent, NodeId,
    NodeProfile, NodeStatus, SecretDigest, Subsystem,
};

use crate::txn::Txn;
use crate::{Key, Refusal};

const KEPT_EVENTS: usize = 10;

impl Txn<'_> {
    pub(super) fn register_node(
        &mut self,
        id: NodeId,
        secret: SecretDigest,
        profile: NodeProfile,
        leaving: bool,
    ) -> Result<(), Refusal> {
        let mut node = match self.state.node(id) {
            Some(known) if known.secret != secret => return Err(Refusal::WrongSecret),
            Some(known) => Node::clone(known),
            None => self.new_node(id, secret),
        };
        if !node.is_ready() {
            (node.status, node.status_since) = (NodeStatus::Ready, self.now);
            self.note(&mut node, Subsystem::Heartbeat, "Node reregistered by heartbeat");
        }
        self.note_driver_changes(&mut node, &profile);
        node.profile = Arc::new(profile);
        if !leaving {
            self.welcome_back(&mut node);
        }
        self.change_node(node);
        self.tell_users(id); // It may have rebooted, and lost its mounts.
        Ok(())
    }

    fn new_node(&self, id: NodeId, secret: SecretDigest) -> Node {
        let mut node = Node {
            id,
            secret,
            profile: Arc::default(),
            status: NodeStatus::Ready,
            status_since: self.now,
            eligibility: Eligibility::Eligible,
            drain: None,
            last_drain: None,
            events: Vec::new(),
            epoch: self.index,
            mounts_epoch: 0,
            create_index: self.index,
            modify_index: self.index,
        };
        self.note(&mut node, Subsystem::Cluster, "Node registered");
        node
    }

    fn note_driver_changes(&self, node: &mut Node, profile: &NodeProfile) {
        for (name, driver) in &profile.drivers {
            if node.profile.drivers.get(name).is_some_and(|old| old.healthy != driver.healthy) {
                let details = [("driver", name.as_str())];
                self.note_with(node, Subsystem::Driver, &driver.description, &details);
            }
        }
    }

    /// Undoes the drain that a node began itself. An operator's drain is never undone.
    fn welcome_back(&self, node: &mut Node) {
        if node.drain.as_ref().is_some_and(|drain| drain.origin == DrainOrigin::Shutdown) {
            self.end_drain(node, DrainOutcome::Canceled);
        }
        if node.eligibility == Eligibility::UntilReturn {
            node.eligibility = Eligibility::Eligible;
            self.note(node, Subsystem::Cluster, "Node marked as eligible for scheduling");
        }
    }

    pub(super) fn set_eligibility(&mut self, id: NodeId, eligible: bool) -> Result<(), Refusal> {
        let mut node = self.copy_of_node(id)?;
        let (eligibility, message) = match eligible {
            true if node.drain.is_some() => return Err(Refusal::Draining),
            true => (Eligibility::Eligible, "Node marked as eligible for scheduling"),
            false => (Eligibility::Ineligible, "Node marked as ineligible for scheduling"),
        };
        if node.eligibility != eligibility {
            node.eligibility = eligibility;
            self.note(&mut node, Subsystem::Cluster, message);
            self.change_node(node);
        }
        Ok(())
    }

    pub(super) fn mark_down(&mut self, id: NodeId, epoch: Index) -> Result<(), Refusal> {
        let mut node = self.copy_of_node_at(id, epoch)?;
        let status =
            if self.mark_unknown(id) { NodeStatus::Disconnected } else { NodeStatus::Down };
        (node.status, node.status_since) = (status, self.now);
        self.note(&mut node, Subsystem::Heartbeat, "Node heartbeat missed");
        self.change_node(node);
        self.lose_disks(id);
        self.evaluate_for_node(id, self.jobs_on(id, Allocation::is_live));
        Ok(())
    }

    pub(super) fn evaluate_node(&mut self, id: NodeId) -> Result<(), Refusal> {
        self.state.node(id).ok_or(Refusal::NoSuchNode)?;
        let mut jobs = self.jobs_on(id, |_| true);
        jobs.extend(self.state.system_jobs().cloned());
        self.evaluate_for_node(id, jobs);
        Ok(())
    }

    pub(super) fn purge_node(&mut self, id: NodeId) -> Result<(), Refusal> {
        self.evaluate_node(id)?;
        self.lose_disks(id);
        self.remove_node(id);
        Ok(())
    }

    pub(super) fn copy_of_node(&self, id: NodeId) -> Result<Node, Refusal> {
        self.state.node(id).map(|node| Node::clone(node)).ok_or(Refusal::NoSuchNode)
    }

    /// The node that a decision is about, unless it has changed since.
    pub(super) fn copy_of_node_at(&mut self, id: NodeId, epoch: Index) -> Result<Node, Refusal> {
        self.copy_of_node(id).ok().filter(|node| node.epoch == epoch).ok_or_else(|| {
            self.touch(Key::Node(id));
            Refusal::Stale
        })
    }

    /// Stores a change that bears on scheduling. Every way back to taking work passes through
    /// here, and so places the system jobs and wakes the blocked ones.
    pub(super) fn change_node(&mut self, mut node: Node) {
        let (id, takes_work) = (node.id, node.takes_work());
        let took_work = self.state.node(id).is_some_and(|old| old.takes_work());
        let profile = node.profile.clone();
        node.epoch = self.index;
        self.put_node(node);
        if takes_work {
            self.touch(Key::Room(id));
            self.evaluate_for_node(id, self.state.system_jobs_for(id, &profile, took_work));
        }
    }

    fn jobs_on(&self, node: NodeId, counts: fn(&Allocation) -> bool) -> BTreeSet<JobKey> {
        self.state.allocs_on(node).filter(|a| counts(a)).map(|alloc| alloc.job.clone()).collect()
    }

    pub(super) fn note(&self, node: &mut Node, subsystem: Subsystem, message: &str) {
        self.note_with(node, subsystem, message, &[]);
    }

    pub(super) fn note_with(
        &self,
        node: &mut Node,
        subsystem: Subsystem,
        message: &str,
        details: &[(&str, &str)],
    ) {
        if node.events.len() >= KEPT_EVENTS {
            node.events.remove(0);
        }
        let details: BTreeMap<_, _> =
            details.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect();
        let (message, at, index) = (message.to_owned(), self.now, self.index);
        node.events.push(Arc::new(NodeEvent { subsystem, message, details, at, index }));
    }
}
