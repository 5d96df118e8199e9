//! When a failed allocation is replaced.

use decamp_model::job::{DelayFunction, ReschedulePolicy};
use decamp_model::{Allocation, Duration, Reschedule, Timestamp};

/// Enough to count any sensible number of attempts, and to continue any delay function.
const KEPT_WHEN_UNLIMITED: usize = 5;

/// The time from which `failed` may be replaced, and the delay in that; nothing if it never may.
pub(crate) fn due(
    failed: &Allocation,
    policy: Option<&ReschedulePolicy>,
) -> Option<(Timestamp, Duration)> {
    let policy = policy?;
    // The servers' clock: a node's may be far off.
    let failed_at = failed.modified_at;
    let delay = next_delay(policy, &failed.reschedules, failed_at);
    has_attempts_left(policy, &failed.reschedules, failed_at).then_some((failed_at + delay, delay))
}

pub(crate) fn has_attempts_left(
    policy: &ReschedulePolicy,
    history: &[Reschedule],
    now: Timestamp,
) -> bool {
    let recent = history.iter().filter(|attempt| now - attempt.at < policy.interval);
    policy.unlimited || recent.count() < policy.attempts as usize
}

/// The history that the replacement of `failed` carries on.
pub(crate) fn history(
    failed: &Allocation,
    policy: Option<&ReschedulePolicy>,
    delay: Duration,
    now: Timestamp,
) -> Vec<Reschedule> {
    let kept = policy.map_or(0, |policy| policy.attempts as usize).max(KEPT_WHEN_UNLIMITED);
    let forgotten = (failed.reschedules.len() + 1).saturating_sub(kept);
    let attempt = Reschedule { at: now, failed: failed.id, node: failed.node, delay };
    failed.reschedules.iter().copied().chain([attempt]).skip(forgotten).collect()
}

fn next_delay(policy: &ReschedulePolicy, history: &[Reschedule], now: Timestamp) -> Duration {
    let grown = match (policy.delay_function, history) {
        // One that outlasted the longest delay starts afresh.
        (_, [.., last]) if now - last.at > policy.max_delay => return policy.delay,
        (DelayFunction::Exponential, [.., last]) => last.delay * 2,
        (DelayFunction::Fibonacci, [.., before, last]) if before.delay <= last.delay => {
            before.delay + last.delay
        }
        _ => return policy.delay,
    };
    grown.min(policy.max_delay).max(policy.delay)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The delays, in seconds, of an allocation that always fails after `life` seconds.
    fn delays(delay_function: DelayFunction, life: i64) -> Vec<i64> {
        let (delay, max_delay) = (Duration::from_secs(5), Duration::from_secs(30));
        let policy = ReschedulePolicy { delay, max_delay, delay_function, ..Default::default() };
        let (mut history, mut now) = (Vec::new(), Timestamp::default());
        for _ in 0..6 {
            now = now + Duration::from_secs(life);
            let delay = next_delay(&policy, &history, now);
            now = now + delay;
            let (failed, node) = Default::default();
            history.push(Reschedule { at: now, failed, node, delay });
        }
        history.iter().map(|attempt| attempt.delay.as_nanos() / 1_000_000_000).collect()
    }

    #[test]
    fn delays_grow_to_their_cap_and_start_afresh_after_a_long_life() {
        assert_eq!(delays(DelayFunction::Constant, 1), [5; 6]);
        assert_eq!(delays(DelayFunction::Exponential, 1), [5, 10, 20, 30, 30, 30]);
        assert_eq!(delays(DelayFunction::Fibonacci, 1), [5, 5, 10, 15, 25, 30]);
        assert_eq!(delays(DelayFunction::Exponential, 31), [5; 6]);
    }
}
