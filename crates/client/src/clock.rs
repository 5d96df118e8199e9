//! The time by which a node measures durations.

use std::ops::{Add, Sub};
use std::time::SystemTime;

use decamp_model::{Duration, Timestamp};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

/// A reading of a [`Clock`]. Unlike an `Instant`, it can be stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Moment(Timestamp);

impl Add<Duration> for Moment {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0 + duration)
    }
}

impl Sub for Moment {
    type Output = Duration;

    fn sub(self, earlier: Self) -> Duration {
        self.0 - earlier.0
    }
}

/// Monotonic while the agent runs. It is set by the wall clock at the start, so that a stored
/// deadline means the same after a restart or a reboot.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    origin: Instant,
    at_origin: Moment,
}

impl Clock {
    /// Starts no earlier than the latest moment that was stored, so time never goes back.
    pub fn resume(latest: Moment) -> Self {
        Self { origin: Instant::now(), at_origin: Moment(wall()).max(latest) }
    }

    pub fn now(&self) -> Moment {
        self.at_origin + self.origin.elapsed().into()
    }

    /// Waits until `moment`, or for ever without one.
    pub async fn reach(&self, moment: Option<Moment>) {
        match moment {
            Some(moment) => tokio::time::sleep((moment - self.now()).to_std()).await,
            None => std::future::pending().await,
        }
    }
}

/// The time to show to people.
pub fn wall() -> Timestamp {
    SystemTime::now().into()
}

#[cfg(test)]
pub fn second(seconds: i64) -> Moment {
    Moment::default() + Duration::from_secs(seconds)
}
