//! Whether, and when, a task that has exited starts again.

use decamp_model::Duration;
use decamp_model::job::{RestartMode, RestartPolicy};
use serde::{Deserialize, Serialize};

use crate::clock::Moment;

/// The restarts that a task has used in the current interval.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Attempts {
    since: Moment,
    used: u32,
}

/// Each variant holds the sentence for the task's event.
#[derive(Debug, PartialEq)]
pub enum Decision {
    Restart(Duration, String),
    GiveUp(String),
}

impl Attempts {
    pub fn counted_from(since: Moment) -> Self {
        Self { since, used: 0 }
    }

    /// Spends an attempt. `jitter`, from 0 to 1, lengthens the delay by up to a quarter.
    pub fn spend(&mut self, policy: &RestartPolicy, now: Moment, jitter: f64) -> Decision {
        if now >= self.since + policy.interval {
            *self = Self::counted_from(now);
        }
        if self.used < policy.attempts {
            self.used += 1;
            let extra = policy.delay.as_nanos() as f64 * jitter / 4.0;
            let delay = policy.delay + Duration::from_millis((extra / 1e6) as i64);
            return Decision::Restart(delay, format!("Task restarting in {delay}"));
        }
        match policy.mode {
            RestartMode::Delay => {
                let delay = (self.since + policy.interval) - now;
                *self = Self::counted_from(now + delay);
                let why = "Exceeded allowed attempts, applying a delay";
                Decision::Restart(delay, format!("{why} - Task restarting in {delay}"))
            }
            RestartMode::Fail if policy.attempts == 0 => {
                Decision::GiveUp("Policy allows no restarts".into())
            }
            RestartMode::Fail => Decision::GiveUp(format!(
                "Exceeded allowed attempts {} in interval {} and mode is \"fail\"",
                policy.attempts, policy.interval
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clock::second;

    /// The delay in seconds after each exit, or nothing where it gives up.
    fn delays(mode: RestartMode, exits: &[i64]) -> Vec<Option<i64>> {
        let (interval, delay) = (Duration::from_secs(60), Duration::from_secs(4));
        let policy = RestartPolicy { attempts: 2, interval, delay, mode, ..Default::default() };
        let mut attempts = Attempts::counted_from(second(0));
        let decide = |&at| match attempts.spend(&policy, second(at), 1.0) {
            Decision::Restart(delay, _) => Some(delay.as_nanos() / 1_000_000_000),
            Decision::GiveUp(_) => None,
        };
        exits.iter().map(decide).collect()
    }

    #[test]
    fn mode_fail_gives_up_only_within_one_interval() {
        assert_eq!(delays(RestartMode::Fail, &[1, 10, 20]), [Some(5), Some(5), None]);
        assert_eq!(delays(RestartMode::Fail, &[1, 10, 61, 70]), [Some(5); 4]);
    }

    #[test]
    fn mode_delay_waits_out_the_interval_and_then_has_all_attempts_again() {
        let waits = delays(RestartMode::Delay, &[1, 10, 20, 61, 70, 100]);
        assert_eq!(waits, [5, 5, 40, 5, 5, 20].map(Some));
    }
}
