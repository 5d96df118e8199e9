//! The live health of allocations: the leader's soft state, which never enters the log.

use std::sync::Arc;

use decamp_model::{AllocId, Allocation, ClientStatus, LiveHealth, NodeId};
use imbl::OrdMap;

/// The latest value wins, and what is absent is unknown. A clone costs O(1).
#[derive(Clone, Debug, Default)]
pub struct HealthTable(OrdMap<NodeId, Arc<Rows>>);

/// One node's allocations, sorted by id.
type Rows = Vec<(AllocId, LiveHealth)>;

impl HealthTable {
    pub fn of(&self, alloc: &Allocation) -> LiveHealth {
        self.get(alloc.node, alloc.id)
    }

    fn get(&self, node: NodeId, alloc: AllocId) -> LiveHealth {
        let found = self.0.get(&node).and_then(|rows| Some(rows[find(rows, alloc).ok()?].1));
        found.unwrap_or_default()
    }

    /// Running, not told to stop, and passing now as it has for long enough.
    pub fn is_serving(&self, alloc: &Allocation) -> bool {
        alloc.is_wanted()
            && !alloc.unknown
            && alloc.status == ClientStatus::Running
            && self.of(alloc) == LiveHealth::Serving
    }

    /// Returns whether that changed anything.
    pub fn set(&mut self, node: NodeId, alloc: AllocId, health: LiveHealth) -> bool {
        if self.get(node, alloc) == health {
            return false;
        }
        let rows = Arc::make_mut(self.0.entry(node).or_default());
        match find(rows, alloc) {
            Ok(at) if health == LiveHealth::Unknown => drop(rows.remove(at)),
            Ok(at) => rows[at].1 = health,
            Err(at) => rows.insert(at, (alloc, health)),
        }
        true
    }

    /// For a node whose stream has ended. Returns the allocations that became unknown.
    pub fn forget(&mut self, node: NodeId) -> Vec<AllocId> {
        self.0.remove(&node).unwrap_or_default().iter().map(|&(alloc, _)| alloc).collect()
    }
}

fn find(rows: &Rows, alloc: AllocId) -> Result<usize, usize> {
    rows.binary_search_by_key(&alloc, |&(id, _)| id)
}
