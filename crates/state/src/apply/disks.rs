//! Hands an ephemeral disk from one allocation to the next.
//!
//! Invariant: an heir starts only once its copy is committed. So one that still waits has written
//! nothing, and its successor can take the disk from the same source.

use decamp_model::job::EphemeralDisk;
use decamp_model::{AllocId, Allocation, DiskCopy, Inheritance, NodeId};

use crate::txn::Txn;

impl Txn<'_> {
    /// What the successor of `previous` inherits, if it asks for `disk` and lands on `node`.
    pub(super) fn hand_disk_on(
        &mut self,
        previous: AllocId,
        disk: &EphemeralDisk,
        node: NodeId,
    ) -> Option<Box<Inheritance>> {
        let old = self.state.alloc(previous)?.clone();
        let from = old.inherits.as_ref().map_or(previous, |inheritance| inheritance.from);
        if old.inherits.is_some() {
            self.edit_alloc(previous, |old| (old.inherits, old.keeps_disk) = (None, false));
        }
        let source = self.state.alloc(from).filter(|source| source.keeps_disk)?.node;
        let is_there = self.state.node(source).is_some_and(|node| node.is_ready());
        if is_there && (disk.migrate || (disk.sticky && source == node)) {
            return Some(Box::new(Inheritance { from, node: source, failure: None }));
        }
        self.release_disk(from);
        None
    }

    pub(super) fn note_copy(&mut self, heir: &mut Allocation, copy: DiskCopy) {
        match (copy, &mut heir.inherits) {
            (DiskCopy::Pending, _) | (_, None) => {}
            (DiskCopy::Failed(cause), Some(inheritance)) => inheritance.failure = Some(cause),
            (DiskCopy::Done, Some(inheritance)) => {
                self.release_disk(inheritance.from);
                heir.inherits = None;
            }
        }
    }

    /// Gives up the allocation's own disk, and the one that it waited for.
    pub(super) fn discard_disk(&mut self, id: AllocId) {
        if let Some(inheritance) = self.state.alloc(id).and_then(|it| it.inherits.clone()) {
            self.release_disk(inheritance.from);
        }
        self.edit_alloc(id, |alloc| (alloc.inherits, alloc.keeps_disk) = (None, false));
    }

    /// The node is lost, so those that wait for its disks start with empty ones.
    pub(super) fn lose_disks(&mut self, node: NodeId) {
        let heirs = self.state.heirs_of(node);
        let pairs = heirs.filter_map(|heir| Some((heir.id, heir.inherits.as_ref()?.from)));
        for (heir, source) in pairs.collect::<Vec<_>>() {
            self.release_disk(source);
            self.edit_alloc(heir, |heir| heir.inherits = None);
        }
    }

    fn release_disk(&mut self, id: AllocId) {
        self.edit_alloc(id, |alloc| alloc.keeps_disk = false);
    }
}
