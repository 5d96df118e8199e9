//! The live health of allocations: the leader's soft state, which never enters the log.

use decamp_model::{AllocId, Allocation, ClientStatus, LiveHealth, NodeId};
use imbl::OrdMap;

/// The latest value wins, and what is absent is unknown. A clone costs O(1).
#[derive(Clone, Debug, Default)]
pub struct HealthTable(OrdMap<(NodeId, AllocId), LiveHealth>);

impl HealthTable {
    pub fn of(&self, alloc: &Allocation) -> LiveHealth {
        self.0.get(&(alloc.node, alloc.id)).copied().unwrap_or_default()
    }

    /// Running, not told to stop, and passing now as it has for long enough.
    pub fn is_serving(&self, alloc: &Allocation) -> bool {
        alloc.is_wanted()
            && alloc.status == ClientStatus::Running
            && self.of(alloc) == LiveHealth::Serving
    }

    /// Returns whether that changed anything.
    pub fn set(&mut self, node: NodeId, alloc: AllocId, health: LiveHealth) -> bool {
        let old = match health {
            LiveHealth::Unknown => self.0.remove(&(node, alloc)),
            _ => self.0.insert((node, alloc), health),
        };
        old.unwrap_or_default() != health
    }

    /// For a node whose stream has ended. Returns the allocations that became unknown.
    pub fn forget(&mut self, node: NodeId) -> Vec<AllocId> {
        let rows = self.0.range((node, AllocId::MIN)..=(node, AllocId::MAX));
        let allocs: Vec<_> = rows.map(|(&(_, alloc), _)| alloc).collect();
        for &alloc in &allocs {
            self.0.remove(&(node, alloc));
        }
        allocs
    }
}
