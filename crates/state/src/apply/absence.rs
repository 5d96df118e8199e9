//! Allocations that outlast the silence of their node, as their `disconnect` block asks.
//!
//! Invariant: an unknown allocation is live. So it keeps its room and its claims, and holds its
//! node's drain, until its node reports on it or it is given up as lost.

use decamp_model::job::Disconnect;
use decamp_model::{AllocId, Allocation, Node, NodeId, NodeStatus, Subsystem};

use crate::State;
use crate::txn::Txn;

impl Txn<'_> {
    /// Returns whether the silent node has any such allocation.
    pub(super) fn mark_unknown(&mut self, node: NodeId) -> bool {
        let lasting = self.state.allocs_on(node).filter(|alloc| {
            let asks = self.state.disconnect_of(alloc).is_some_and(Disconnect::outlasts_silence);
            asks && alloc.is_wanted() && alloc.spare_for.is_none()
        });
        let ids = Vec::from_iter(lasting.map(|alloc| alloc.id));
        for &id in &ids {
            self.edit_alloc(id, |alloc| (alloc.unknown, alloc.services) = (true, Vec::new()));
        }
        !ids.is_empty()
    }

    /// A node is disconnected for as long as it has an unknown allocation, and is then down.
    pub(crate) fn review_absence(&mut self, id: NodeId) {
        let node = self.state.node(id).filter(|node| node.status == NodeStatus::Disconnected);
        if let Some(node) = node.filter(|_| !self.state.allocs_on(id).any(|alloc| alloc.unknown)) {
            let mut node = Node { status: NodeStatus::Down, ..Node::clone(node) };
            node.status_since = self.now;
            self.note(&mut node, Subsystem::Heartbeat, "Node is down: nothing awaits its return");
            self.put_node(node);
        }
    }

    /// Gives a slot back to the allocation that held it before its node fell silent.
    pub(super) fn reinstate(&mut self, original: AllocId, rival: AllocId) {
        let group = self
            .state
            .alloc(original)
            .filter(|it| it.is_live())
            .and_then(|alloc| self.state.spec(alloc.spec)?.job.group(&alloc.group));
        let keeps_disk = group.is_some_and(|group| group.ephemeral_disk.is_kept());
        self.edit_alloc(original, |alloc| (alloc.next, alloc.keeps_disk) = (None, keeps_disk));
        self.edit_alloc(rival, |alloc| alloc.next = Some(original));
    }
}

impl State {
    /// The `disconnect` block of the version that the allocation runs.
    pub fn disconnect_of(&self, alloc: &Allocation) -> Option<&Disconnect> {
        self.spec(alloc.spec)?.job.group(&alloc.group)?.disconnect.as_ref()
    }
}
