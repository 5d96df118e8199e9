//! When a drain is complete: everything that had to go has ended on the node, its volumes are
//! released and its migrating disk is copied.
//! A lost node's drain completes too, though its claims may not yet be free.

use decamp_model::{Duration, NodeId, Timestamp};
use decamp_state::{Decision, State};

use super::disks;
use crate::volumes;

/// A release that makes no progress for this long is stuck, though no call has failed.
const STALL: Duration = Duration::from_secs(30);

/// What is to be done about the node's drain as a whole, or else when to ask again.
pub(crate) fn review(
    state: &State,
    id: NodeId,
    now: Timestamp,
) -> Result<Decision, Option<Timestamp>> {
    let node = state.node(id).ok_or(None)?;
    let drain = node.drain.as_ref().ok_or(None)?;
    let mut claims = state.departing_claims(id, drain.spec).filter(|_| node.is_ready()).peekable();
    let has_disks = node.is_ready() && disks::holding(state, id, drain, now).next().is_some();
    if !has_disks && claims.peek().is_none() && state.departing(id, drain.spec).next().is_none() {
        return Ok(Decision::FinishDrain { node: id, epoch: node.epoch });
    }

    // The deadline cannot end a release, so the operator is told that it has not.
    let deadline = drain.force_at.ok_or(None)?;
    let mut wake_at = (has_disks && now < deadline).then_some(deadline);
    for (volume, _) in claims {
        let subject = format!("volume {}/{}", volume.spec.key.namespace, volume.spec.key.id);
        let holdup = volumes::holdup(state, volume, id).filter(|_| !drain.noted.contains(&subject));
        let Some(holdup) = holdup else { continue };
        let has_failed = volume.attachments.get(&id).is_some_and(|it| it.failure.is_some());
        let stuck_at = if has_failed { deadline } else { deadline.max(volume.modified_at + STALL) };
        if stuck_at <= now {
            let message = format!("Drain is past its deadline, and waits for {subject}: {holdup}");
            return Ok(Decision::Note { node: id, subject, message });
        }
        wake_at = Some(wake_at.unwrap_or(stuck_at).min(stuck_at));
    }
    Err(wake_at)
}
