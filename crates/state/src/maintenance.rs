//! Reading runs of rolling maintenance.

use std::ops::RangeBounds;
use std::sync::Arc;

use decamp_model::{Maintenance, Name, NodeId, Visit};

use crate::State;

impl State {
    pub fn maintenance(&self, id: &str) -> Option<&Arc<Maintenance>> {
        self.runs.get(id)
    }

    pub fn maintenance_runs(&self) -> impl DoubleEndedIterator<Item = &Arc<Maintenance>> {
        self.runs.values()
    }

    /// The active run that the node belongs to.
    pub fn maintenance_of(&self, node: NodeId) -> Option<&Arc<Maintenance>> {
        let (found, run) = self.indexes.in_maintenance.range((node, Name::default())..).next()?;
        self.maintenance(run).filter(|_| *found == node)
    }

    /// How far the node has got in the active run that it belongs to.
    pub fn visit(&self, node: NodeId) -> Option<&Visit> {
        Some(self.maintenance_of(node)?.visits.get(&node)?)
    }

    /// The nodes that an active run is done with.
    pub fn maintained_nodes(&self, ids: impl RangeBounds<NodeId>) -> impl Iterator<Item = NodeId> {
        self.indexes.maintained.range(ids).copied()
    }
}
