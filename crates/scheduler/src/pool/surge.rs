//! Spares: replacements that start while the allocation that they replace still runs.
//!
//! Invariant: an allocation has at most one spare that has not been told to stop, and only for as
//! long as the drainer asks for one. So a cancelled drain needs no undoing of its own.

use std::collections::BTreeMap;

use decamp_model::{AllocId, Allocation, StopReason};

use super::Pool;
use crate::draft::{Draft, Newcomer};

/// The newest spare of each allocation, until a use has been found for it.
#[derive(Default)]
pub(super) struct Spares<'a>(BTreeMap<AllocId, &'a Allocation>);

impl<'a> Spares<'a> {
    pub fn add(&mut self, spare: &'a Allocation) {
        let Some(old) = spare.spare_for else { return };
        let newest = self.0.entry(old).or_insert(spare);
        if spare.create_index > newest.create_index {
            *newest = spare;
        }
    }

    pub fn wanted_for(&self, draft: &Draft<'_>, old: &Allocation) -> Option<&'a Allocation> {
        self.0.get(&old.id).copied().filter(|spare| draft.is_wanted(spare))
    }

    pub fn take_wanted(&mut self, draft: &Draft<'_>, old: &Allocation) -> Option<&'a Allocation> {
        self.wanted_for(draft, old).and_then(|_| self.0.remove(&old.id))
    }

    /// One that has failed is told too, so that it does not count against a later drain.
    pub fn dismiss_the_rest(self, draft: &mut Draft<'_>) {
        for spare in self.0.into_values() {
            if draft.stop_reason(spare).is_none() && draft.has_space() {
                draft.stop(spare, StopReason::NotNeeded);
            }
        }
    }
}

impl<'a> Pool<'a> {
    /// Makes the spare of `former` its replacement, if it has one.
    pub(super) fn adopt_spare(
        &mut self,
        draft: &mut Draft<'a>,
        former: &Allocation,
        spares: &mut Spares<'a>,
    ) -> bool {
        let Some(spare) = spares.take_wanted(draft, former) else { return false };
        if draft.stop_reason(former).is_none() {
            draft.stop(former, StopReason::Rescheduled);
        }
        draft.adopt(spare);
        self.in_flight += u32::from(spare.verdict.is_none() || self.awaits_health(draft, spare));
        true
    }

    /// Whether the spare can take over for good.
    pub(super) fn is_fit(&self, draft: &Draft<'a>, spare: &Allocation) -> bool {
        spare.spec == self.version.id && !is_draining(draft, spare)
    }

    /// Sees to it that `old` has a fit spare. Returns false if there is no room for one.
    pub(super) fn keep_spare(
        &mut self,
        draft: &mut Draft<'a>,
        old: &'a Allocation,
        spares: &mut Spares<'a>,
    ) -> bool {
        let last = spares.0.remove(&old.id).filter(|spare| spare.next.is_none());
        if let Some(spare) = last.filter(|spare| draft.stop_reason(spare).is_none()) {
            let is_outdated = spare.spec != self.version.id;
            if !spare.is_live() && !is_outdated {
                self.reschedule(draft, spare, Some(old));
                return true;
            } else if is_draining(draft, spare) {
                self.stop(draft, spare, StopReason::Drained { forced: false });
            } else if is_outdated && !(spare.is_live() && self.upgrade(draft).works_in_place(spare))
            {
                self.stop(draft, spare, StopReason::Updated);
            } else {
                if is_outdated {
                    draft.update(spare, self.version.id, self.joins());
                }
                self.in_flight += 1;
                return true;
            }
        }
        let cause = draft.evictions.cause(old);
        let newcomer = Newcomer { spare_for: Some(old), ..self.newcomer(old.slot, last, cause) };
        self.fill(draft, newcomer, None)
    }
}

fn is_draining(draft: &Draft<'_>, alloc: &Allocation) -> bool {
    alloc.is_live() && draft.state.node(alloc.node).is_some_and(|node| node.drain.is_some())
}
