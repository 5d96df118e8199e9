//! The log as memory knows it: where each entry is, and copies of the newest.
//!
//! Invariant: every entry is in `slots` with a place, or in `cache`, or both.

use std::collections::BTreeMap;
use std::ops::RangeBounds;

use openraft::EntryPayload;

use super::segment::{Place, Record};
use crate::consensus::{Entry, LogId, Vote};

/// Enough to apply and replicate a burst without reading it back.
const CACHE_BYTES: usize = 256 * 1024;

struct Slot {
    id: LogId,
    weight: usize,
    /// Set once the entry is written.
    place: Option<Place>,
}

pub(super) enum Source {
    Memory(Entry),
    Disk(Place),
}

#[derive(Default)]
pub(super) struct Index {
    pub(super) vote: Option<Vote>,
    pub(super) purged: Option<LogId>,
    pub(super) committed: Option<LogId>,
    slots: BTreeMap<u64, Slot>,
    cache: BTreeMap<u64, Entry>,
    cached_bytes: usize,
}

/// About how much memory an entry takes.
fn weight(entry: &Entry) -> usize {
    match &entry.payload {
        EntryPayload::Normal(command) => size_of::<Entry>() + command.0.len(),
        _ => size_of::<Entry>(),
    }
}

impl Index {
    pub(super) fn last(&self) -> Option<LogId> {
        self.slots.last_key_value().map(|(_, slot)| slot.id).or(self.purged)
    }

    pub(super) fn holds(&self, id: LogId) -> bool {
        self.slots.get(&id.index).is_some_and(|slot| slot.id == id)
    }

    /// The first index that is missing between the start of the log and its end.
    pub(super) fn first_gap(&self) -> Option<u64> {
        let start = self.purged.map_or(0, |id| id.index + 1);
        (start..)
            .zip(self.slots.keys())
            .find(|(expected, found)| expected != *found)
            .map(|(gap, _)| gap)
    }

    /// Applies a record. `place` says where it is, if it is on disk already.
    pub(super) fn apply(&mut self, record: &Record, place: Option<Place>) {
        match record {
            Record::Entry(entry) => {
                let (id, weight) = (entry.log_id, weight(entry));
                if place.is_none() {
                    self.cached_bytes += weight;
                    self.cached_bytes -=
                        self.cache.insert(id.index, entry.clone()).as_ref().map_or(0, self::weight);
                }
                self.slots.insert(id.index, Slot { id, weight, place });
                return;
            }
            Record::Vote(vote) => self.vote = Some(*vote),
            Record::Truncate(from) => {
                self.slots.split_off(from);
                self.cache.split_off(from);
            }
            Record::Purge(id) => {
                self.purged = Some(*id);
                self.slots = self.slots.split_off(&(id.index + 1));
                self.cache = self.cache.split_off(&(id.index + 1));
            }
        }
        self.cached_bytes = self.cache.values().map(weight).sum();
    }

    /// Notes where an entry was written, which lets the cache shrink.
    pub(super) fn written(&mut self, id: LogId, place: Place) {
        if let Some(slot) = self.slots.get_mut(&id.index).filter(|slot| slot.id == id) {
            slot.place = Some(place);
        }
        while self.cached_bytes > CACHE_BYTES
            && let Some(oldest) = self.cache.first_entry()
            && self.slots.get(oldest.key()).is_some_and(|slot| slot.place.is_some())
        {
            self.cached_bytes -= weight(&oldest.remove());
        }
    }

    /// Where to get the entries in `range`, up to the one that reaches `budget` bytes.
    pub(super) fn locate(&self, range: impl RangeBounds<u64>, budget: usize) -> Vec<Source> {
        let from = (range.start_bound().cloned(), std::ops::Bound::Unbounded);
        let mut spent = 0;
        self.slots
            .range(from)
            .take_while(|(index, slot)| {
                let wanted = range.contains(index) && spent < budget;
                spent += slot.weight;
                wanted
            })
            .filter_map(|(index, slot)| match self.cache.get(index) {
                Some(entry) => Some(Source::Memory(entry.clone())),
                None => slot.place.clone().map(Source::Disk),
            })
            .collect()
    }
}
