//! What a plugin's answer means for the attachment that it was about.

use decamp_model::{
    AllocId, AttachStage, Attachment, CallFailure, ClaimStage, ClaimVerb, Duration, FaultKind,
    PluginAnswer, PluginFault, PluginReply, PluginRequest, Timestamp,
};
use decamp_state::{Decision, State};

use super::stages::{detached, is_abandoned, is_away, is_live, releasing};
use super::{Errand, decision};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// After an error that the specification says not to retry blindly. It is still tried now and
/// then, as what it needs may be mended at the provider.
const PERMANENT_PAUSE: Duration = Duration::from_mins(5);

/// Nothing if the volume has changed since the call was made; the call is then made again.
pub fn conclude(
    state: &State,
    errand: &Errand,
    answer: &PluginAnswer,
    now: Timestamp,
) -> Option<Decision> {
    let PluginRequest::Claim(call) = &errand.call.request else { return None };
    let volume = state.volume(&call.volume).filter(|it| it.modify_index == call.generation)?;
    let old = volume.attachments.get(&errand.about)?;
    let new = match answer {
        Ok(reply) => succeeded(state, old, errand.verb, reply),
        Err(fault) if is_as_good_as_done(old, errand.verb, fault) => {
            succeeded(state, old, errand.verb, &PluginReply::Done)
        }
        Err(fault) => {
            let is_away = is_away(state, volume, errand.about, old);
            Some(failed(state, old, errand.verb, is_away, fault, now))
        }
    };
    Some(decision(state, volume, errand.about, new))
}

fn succeeded(
    state: &State,
    old: &Attachment,
    verb: ClaimVerb,
    reply: &PluginReply,
) -> Option<Attachment> {
    let mut new = Attachment { failure: None, ..old.clone() };
    if let PluginReply::Attached { publish_context } = reply {
        new.publish_context.clone_from(publish_context);
    }
    match verb {
        ClaimVerb::Attach | ClaimVerb::Stage if is_abandoned(state, old) => {
            return Some(releasing(&new));
        }
        ClaimVerb::Attach => new.stage = AttachStage::Staging,
        ClaimVerb::Stage => new.stage = AttachStage::Staged,
        ClaimVerb::Publish(alloc) => set_stage(&mut new, alloc, ClaimStage::Published),
        ClaimVerb::Unpublish(alloc) => set_stage(&mut new, alloc, ClaimStage::Unpublished),
        ClaimVerb::Unstage if old.fenced => return None,
        ClaimVerb::Unstage => (new.stage, new.unstaged) = (AttachStage::Detaching, true),
        ClaimVerb::Detach => return detached(old),
    }
    Some(new)
}

/// A volume that does not exist is mounted nowhere. A controller may say the same of a node that
/// it merely cannot find, so there it takes an operator's word.
fn is_as_good_as_done(attachment: &Attachment, verb: ClaimVerb, fault: &PluginFault) -> bool {
    fault.kind == FaultKind::NotFound
        && match verb {
            ClaimVerb::Unpublish(_) | ClaimVerb::Unstage => true,
            ClaimVerb::Detach => attachment.forced,
            ClaimVerb::Attach | ClaimVerb::Stage | ClaimVerb::Publish(_) => false,
        }
}

fn failed(
    state: &State,
    old: &Attachment,
    verb: ClaimVerb,
    is_away: bool,
    fault: &PluginFault,
    now: Timestamp,
) -> Attachment {
    let mut new = Attachment { failure: None, ..old.clone() };
    // A definite failure of something that nobody wants any more is the moment to turn round. The
    // release then runs every stage, since a failed call may have done part of its work.
    match verb {
        _ if fault.kind == FaultKind::Unknown => {}
        ClaimVerb::Attach | ClaimVerb::Stage if is_abandoned(state, old) => return releasing(old),
        // The provider may be refusing because the node, which is back, still has it mounted.
        ClaimVerb::Detach if !old.unstaged && !is_away => return releasing(old),
        ClaimVerb::Publish(alloc) if !is_live(state, alloc) => {
            set_stage(&mut new, alloc, ClaimStage::Unpublishing);
            return new;
        }
        _ => {}
    }
    let attempts = old.failure.as_ref().map_or(0, |failure| failure.attempts).saturating_add(1);
    let pause = match fault.kind {
        FaultKind::Permanent if attempts > 1 => PERMANENT_PAUSE,
        _ => (FIRST_PAUSE * (1 << (attempts - 1).min(16))).min(LONGEST_PAUSE),
    };
    let message = format!("{}: {fault}", verb.rpc());
    new.failure = Some(CallFailure { message, attempts, at: now, retry_at: now + pause });
    new
}

fn set_stage(attachment: &mut Attachment, alloc: AllocId, stage: ClaimStage) {
    if let Some(claim) = attachment.claims.get_mut(&alloc) {
        claim.stage = stage;
    }
}
