//! Who holds a place, and whether it needs someone new.
//!
//! A place is one of a group's numbered slots or, for a system job, a node. Invariant: it has at
//! most one wanted allocation, and an allocation that is stopping still holds it, in that its
//! successor is linked to it and waits for it.

use decamp_model::job::Group;
use decamp_model::{Allocation, ClientStatus, JobVersion, SpecId, StopReason};

use crate::draft::Draft;
use crate::evals::Cause;

pub(crate) enum Occupant<'a> {
    Wanted(&'a Allocation),
    /// Ended or told to stop, and not replaced.
    Former(&'a Allocation),
    Nobody,
}

/// Picks among the allocations of one place, and stops any that are one too many, as the
/// predecessor of a promoted canary is.
pub(crate) fn occupant<'a>(draft: &mut Draft<'_>, allocs: &[&'a Allocation]) -> Occupant<'a> {
    let wanted = allocs.iter().filter(|alloc| draft.is_wanted(alloc));
    if let Some(&newest) = wanted.max_by_key(|alloc| (alloc.spec, alloc.create_index)) {
        for other in allocs.iter().filter(|other| other.id != newest.id) {
            draft.dismiss(other, StopReason::Updated);
            if other.next.is_none() {
                draft.discard_disk(other);
            }
        }
        return Occupant::Wanted(newest);
    }
    let last = allocs.iter().filter(|alloc| alloc.next.is_none());
    last.max_by_key(|alloc| alloc.create_index).map_or(Occupant::Nobody, |&a| Occupant::Former(a))
}

/// What becomes of the place of a former occupant.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Succession {
    /// It needs nobody: its work is done, or may yet be.
    Settled,
    /// It is as if new.
    Vacant,
    Replace(Cause),
    /// It ended unasked, so a policy says whether and when it is tried again.
    Failed,
}

/// `target` is the version that a successor would run.
pub(crate) fn succession(
    draft: &Draft<'_>,
    version: &JobVersion,
    group: &Group,
    former: &Allocation,
    target: SpecId,
) -> Succession {
    use ClientStatus::Finished;
    use StopReason::{
        Drained, Lost, NotNeeded, Operator, Rebalanced, Reconnected, Rescheduled, Updated,
    };

    let (status, reason) = (draft.status(former), draft.stop_reason(former));
    let is_same_batch = version.job.kind.is_batch() && former.spec == target;
    let reruns = version.job.meta_for(group, "drain_batch") == Some("rerun");
    let has_disk = former.keeps_disk || former.inherits.is_some();
    let is_clear = status.is_terminal() && former.awaits.is_empty() && !has_disk;
    match reason {
        // Until it has stopped, it may turn out to have finished.
        _ if is_same_batch && (status == Finished || !status.is_terminal()) => Succession::Settled,
        Some(Drained { .. }) if is_same_batch && !reruns => Succession::Settled,
        Some(Drained { .. }) => Succession::Replace(Cause::Drain(former.node)),
        Some(Lost) if group.prevent_reschedule_on_lost => Succession::Settled,
        // Work that may run at most once, such as that of maintenance.
        Some(Operator) if group.prevent_reschedule_on_lost && is_same_batch => Succession::Settled,
        Some(Lost) => Succession::Replace(Cause::NodeLoss(former.node)),
        Some(Operator) => Succession::Replace(Cause::Operator),
        Some(StopReason::Preempted) => Succession::Replace(Cause::Preemption),
        // One that was stopped for a reason which a restored snapshot lacks has not failed.
        None if former.spec == target && status != ClientStatus::Stopped => Succession::Failed,
        None | Some(NotNeeded | Updated | Rescheduled | Rebalanced | Reconnected) if is_clear => {
            Succession::Vacant
        }
        // It still runs, one that it waited for does, or it has a disk to hand on.
        None | Some(NotNeeded | Updated | Rescheduled | Rebalanced | Reconnected) => {
            Succession::Replace(Cause::Demand)
        }
    }
}
