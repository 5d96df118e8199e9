//! What becomes of allocations whose node has fallen silent, and of those that then return.
//!
//! An unknown allocation may be replaced without being stopped. It is then *displaced*: it still
//! runs, but its `next` holds the slot. Once its node has reported on it, one of the two stops.

use std::collections::BTreeMap;

use decamp_model::job::{Group, JobKind};
use decamp_model::{Allocation, ClientStatus, JobVersion, StopReason, Timestamp};

use crate::Members;
use crate::draft::Draft;

/// Whether an allocation on a silent node is still waited for.
pub(crate) fn is_awaited(draft: &mut Draft<'_>, alloc: &Allocation) -> bool {
    let state = draft.state;
    let terms = state.disconnect_of(alloc).filter(|_| alloc.unknown && alloc.is_wanted());
    let Some((terms, node)) = terms.zip(state.node(alloc.node)) else { return false };
    // What may not be replaced is given up only by an operator.
    if !terms.replace {
        return true;
    }
    let expiry = node.status_since + terms.lost_after;
    if draft.now < expiry {
        draft.wake_at(expiry);
    }
    draft.now < expiry
}

/// Whether an unknown allocation is to have a replacement beside it.
pub(crate) fn wants_replacement(draft: &Draft<'_>, group: &Group, alloc: &Allocation) -> bool {
    draft.state.is_stranded(alloc)
        && draft.state.disconnect_of(alloc).is_some_and(|terms| terms.replace)
        && group.reschedule.as_ref().is_none_or(|it| it.unlimited || it.attempts > 0)
}

/// When the node of a lost allocation will have stopped it by itself, if it is to and has not.
pub(crate) fn stopped_by(draft: &Draft<'_>, lost: &Allocation) -> Option<Timestamp> {
    let wait = draft.state.disconnect_of(lost)?.stop_on_client_after?;
    let lost_at = if lost.is_live() { draft.now } else { lost.modified_at };
    Some(lost_at + wait).filter(|&at| draft.now < at)
}

/// Replaced though nobody stopped it. It may since have finished its work.
pub(crate) fn is_displaced(version: &JobVersion, alloc: &Allocation) -> bool {
    alloc.next.is_some()
        && (alloc.is_wanted() || (version.job.kind == JobKind::Batch && is_done(alloc)))
}

fn is_done(alloc: &Allocation) -> bool {
    alloc.status == ClientStatus::Finished && alloc.stop.is_none()
}

/// Decides between each displaced allocation that is back and the holder of its slot.
pub(crate) fn settle(
    draft: &mut Draft<'_>,
    version: &JobVersion,
    members: &Members<'_>,
    displaced: &[&Allocation],
) {
    let rank = |it: &Allocation| (draft.is_wanted(it), it.spec, it.create_index);
    let mut holders = BTreeMap::new();
    for &alloc in members.values().flatten().filter(|it| it.next.or(it.spare_for).is_none()) {
        let holder = holders.entry((&alloc.group, alloc.slot, alloc.canary)).or_insert(alloc);
        if rank(alloc) > rank(holder) {
            *holder = alloc;
        }
    }
    let mut beaten = Vec::new();
    for &original in displaced {
        let Some(group) = version.job.group(&original.group) else { continue };
        let holder = holders.get(&(&original.group, original.slot, original.canary));
        let has_slot = original.canary || original.slot < group.count;
        let Some(&holder) = holder.filter(|_| has_slot) else {
            draft.dismiss(original, StopReason::NotNeeded);
            continue;
        };
        if original.unknown || beaten.contains(&holder.id) || !draft.has_space() {
            continue;
        }
        if prevails(draft, version, original, holder) {
            draft.dismiss(holder, StopReason::Reconnected);
            draft.discard_disk(holder);
            draft.step.reinstatements.push((original.id, holder.id));
            // It must not have failed in the meantime.
            draft.step.guard.setback = draft.state.job(&original.job).map(|job| job.setback);
            beaten.push(holder.id);
        } else if draft.is_wanted(original) {
            draft.stop(original, StopReason::Reconnected);
            draft.step.guard.setback = draft.state.job(&original.job).map(|job| job.setback);
        }
    }
    // The slots are filled from what the state says of their holders, which is about to change.
    if !beaten.is_empty() {
        draft.cut_short();
    }
}

fn prevails(
    draft: &Draft<'_>,
    version: &JobVersion,
    original: &Allocation,
    holder: &Allocation,
) -> bool {
    let is_batch = version.job.kind.is_batch();
    if original.spec != holder.spec || (is_batch && holder.status == ClientStatus::Finished) {
        return false;
    }
    if is_done(original) || !draft.is_wanted(holder) || holder.unknown {
        return true;
    }
    let is_well = |it: &Allocation| {
        it.status == ClientStatus::Running
            && !it.is_unhealthy()
            && !draft.state.is_draining(it.node)
    };
    let since = |it: &Allocation| {
        it.tasks.iter().filter_map(|(_, task)| task.started_at).max().unwrap_or(draft.now)
    };
    match draft.state.disconnect_of(original).map_or("", |terms| &terms.reconcile) {
        _ if !is_well(original) => false,
        "keep_original" => true,
        "keep_replacement" => false,
        _ if !is_well(holder) => true,
        "longest_running" => since(original) <= since(holder),
        _ => original.metrics.score >= holder.metrics.score,
    }
}
