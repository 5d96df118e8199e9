//! Turns the state into what one node must be told, given what its stream has already carried.

use std::collections::{BTreeSet, HashMap};

use decamp_model::{AllocId, NodeId, SpecId};
use decamp_protocol::{Orders, Stamp};
use decamp_state::State;

pub(super) struct OrderBook {
    node: NodeId,
    /// The version of each live allocation that the node has been sent.
    sent: HashMap<AllocId, SpecId>,
}

impl OrderBook {
    /// The book of a new stream, and its first orders.
    pub fn open(node: NodeId, state: &State) -> (Self, Orders) {
        let mut book = Self { node, sent: HashMap::new() };
        let all = state.allocs_on(node).map(|alloc| alloc.id).collect();
        let orders = Orders { complete: true, ..book.update(state, all) };
        (book, orders)
    }

    pub fn update(&mut self, state: &State, changed: BTreeSet<AllocId>) -> Orders {
        let (mut live, mut ended, mut removed) = (Vec::new(), Vec::new(), Vec::new());
        for id in changed {
            match state.alloc(id).filter(|alloc| alloc.node == self.node) {
                Some(alloc) if alloc.is_live() => live.push(&**alloc),
                Some(_) => ended.push(id),
                None => removed.push(id),
            }
        }
        for id in ended.iter().chain(&removed) {
            self.sent.remove(id);
        }
        let mut known: BTreeSet<_> = self.sent.values().copied().collect();
        let unknown = live.iter().filter(|alloc| known.insert(alloc.spec));
        let specs = unknown.filter_map(|alloc| state.spec(alloc.spec).cloned()).collect();
        self.sent.extend(live.iter().map(|alloc| (alloc.id, alloc.spec)));

        let stamp = Stamp { epoch: state.epoch(), index: state.index() };
        let allocs = live.into_iter().map(Into::into).collect();
        let is_kept = |id: &AllocId| state.alloc(*id).is_some_and(|alloc| alloc.keeps_disk);
        let kept = ended.iter().copied().filter(is_kept).collect();
        Orders { stamp, complete: false, specs, allocs, ended, kept, removed }
    }
}
