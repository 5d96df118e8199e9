//! A drain that waits says why, and what it says is true.

use decamp_control::{HealthTable, drain};
use decamp_model::job::JobKind;
use decamp_model::{Timestamp, WaitingOn};
use decamp_state::State;

use super::drains::kind;
use super::plugins::{is_controller, waits_for_release};
use crate::{Verdict, ensure};

/// For a state in which the leader has nothing left to decide.
pub(crate) fn check_explanations(state: &State, health: &HealthTable, now: Timestamp) -> Verdict {
    for node in state.nodes(..) {
        let Some(drain) = &node.drain else { continue };
        let holds = drain::status(state, health, node.id, now);
        ensure!(!holds.is_empty(), "rule 5: {} is draining, and empty", node.profile.name);

        for drain::Hold { alloc, waiting_on, detail, .. } in holds {
            let (name, kind) = (alloc.name(), kind(state, &alloc));
            let is_true = match waiting_on {
                WaitingOn::VolumeRelease => waits_for_release(state, &alloc),
                WaitingOn::DiskCopy => !alloc.is_live() && alloc.keeps_disk,
                _ if !alloc.is_live() => false,
                _ if alloc.stop.is_some() => waiting_on == WaitingOn::Stopping,
                WaitingOn::Stopping => false,
                WaitingOn::OtherAllocations => kind == JobKind::System || !alloc.plugins.is_empty(),
                WaitingOn::Capacity if is_controller(&alloc) => kind == JobKind::Service,
                _ if drain.force_at.is_some_and(|deadline| deadline <= now) => false,
                WaitingOn::Batch => kind.is_batch(),
                WaitingOn::Capacity | WaitingOn::ReplacementHealth => kind == JobKind::Service,
                WaitingOn::ReplacementUnhealthy | WaitingOn::SiblingUnhealthy => {
                    let mut others = state.allocs_of(&alloc.job).filter(|it| it.id != alloc.id);
                    others.any(|other| other.stop.is_none() && !health.is_serving(other))
                }
            };
            ensure!(is_true, "{name} is wrongly said to wait on {waiting_on:?}: {detail}");
        }
    }
    Ok(())
}
