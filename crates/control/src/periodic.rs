//! When a periodic job launches a child.
//!
//! The job's record says through which time its schedule has been dealt with. All that has come due
//! since makes one launch, so an outage is followed by one catch-up, however long it was.

use decamp_calendar::Schedule;
use decamp_model::job::Job;
use decamp_model::{JobKey, Timestamp};
use decamp_state::{Decision, State};

/// Nothing for a job that is not periodic, is stopped or disabled, or is never due again.
pub fn next_launch(job: &Job, after: Timestamp) -> Option<Timestamp> {
    Schedule::new(job.schedule()?).ok()?.next(after)
}

/// The launch that is due, or else when to ask again.
pub fn review(state: &State, key: &JobKey, now: Timestamp) -> Result<Decision, Option<Timestamp>> {
    let record = state.job(key).filter(|record| record.kind.is_batch()).ok_or(None)?;
    let (version, family) = (state.spec(record.spec).ok_or(None)?, record.family());
    let block = version.job.schedule().ok_or(None)?;
    let since = family.launched_through.max(version.submitted_at);
    let due = next_launch(&version.job, since).ok_or(None)?;
    if now < due {
        return Err(Some(due));
    }
    let overlaps = block.prohibit_overlap && family.pending + family.running > 0;
    let skip = overlaps || family.is_full();
    Ok(Decision::Launch { job: key.clone(), spec: version.id, due, through: now, skip })
}
