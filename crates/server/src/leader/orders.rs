//! Turns the state into what one node must be told, given what its stream has already carried.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use decamp_model::{AllocId, NodeId, SpecId};
use decamp_protocol::{Orders, Parcel, Stamp};
use decamp_state::State;
use parking_lot::Mutex;

const MOST_PARCELS: usize = 64;

/// Versions that were sent lately: other nodes are likely to need the same.
#[derive(Default)]
pub(super) struct Parcels(Mutex<BTreeMap<SpecId, Parcel>>);

impl Parcels {
    fn get(&self, state: &State, id: SpecId) -> Option<Parcel> {
        let (version, mut parcels) = (state.spec(id)?, self.0.lock());
        // A restored snapshot may give an id to another version.
        if let Some(parcel) = parcels.get(&id).filter(|parcel| Arc::ptr_eq(parcel, version)) {
            return Some(parcel.clone());
        }
        if parcels.len() >= MOST_PARCELS {
            parcels.pop_first();
        }
        let parcel = Parcel::from(version.clone());
        parcels.insert(id, parcel.clone());
        Some(parcel)
    }
}

pub(super) struct OrderBook<'a> {
    node: NodeId,
    parcels: &'a Parcels,
    /// The version of each live allocation that the node has been sent.
    sent: HashMap<AllocId, SpecId>,
}

impl<'a> OrderBook<'a> {
    /// The book of a new stream, and its first orders.
    pub fn open(node: NodeId, parcels: &'a Parcels, state: &State) -> (Self, Orders) {
        let mut book = Self { node, parcels, sent: HashMap::new() };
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
        let specs = unknown.filter_map(|alloc| self.parcels.get(state, alloc.spec)).collect();
        self.sent.extend(live.iter().map(|alloc| (alloc.id, alloc.spec)));

        let stamp = Stamp { epoch: state.epoch(), index: state.index() };
        let allocs = live.into_iter().map(Into::into).collect();
        let is_kept = |id: &AllocId| state.alloc(*id).is_some_and(|alloc| alloc.keeps_disk);
        let kept = ended.iter().copied().filter(is_kept).collect();
        Orders { stamp, complete: false, specs, allocs, ended, kept, removed }
    }
}
