//! The one source of chance.

use std::ops::RangeBounds;

use decamp_model::Duration;

pub(crate) struct Dice {
    rng: fastrand::Rng,
    /// Everything takes its typical time, so that a scenario's transcript is easy to follow.
    steady: bool,
    /// Only tasks take time, as a plan assumes.
    punctual: bool,
}

impl Dice {
    pub fn seeded(seed: u64) -> Self {
        Self { rng: fastrand::Rng::with_seed(seed), steady: false, punctual: false }
    }

    pub fn steady() -> Self {
        Self { steady: true, ..Self::seeded(0) }
    }

    pub fn punctual() -> Self {
        Self { punctual: true, ..Self::steady() }
    }

    pub fn roll(&mut self, range: impl RangeBounds<u32>) -> u32 {
        self.rng.u32(range)
    }

    pub fn one_in(&mut self, times: u32) -> bool {
        self.roll(..times) == 0
    }

    /// As `one_in`, but never in a scenario.
    pub fn mishap(&mut self, times: u32) -> bool {
        !self.steady && self.one_in(times)
    }

    pub fn pick<T>(&mut self, items: impl IntoIterator<Item = T>) -> Option<T> {
        self.rng.choice(items.into_iter().collect::<Vec<_>>())
    }

    pub fn among<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())]
    }

    /// How long anything but a task takes.
    pub fn about(&mut self, typical: Duration) -> Duration {
        if self.punctual { Duration::ZERO } else { self.task_time(typical) }
    }

    /// Up to twice the typical time, and now and then far longer.
    pub fn task_time(&mut self, typical: Duration) -> Duration {
        if self.steady {
            return typical;
        }
        let most = typical * if self.one_in(12) { 12 } else { 2 };
        Duration::from_nanos(self.rng.i64(1..=most.as_nanos()))
    }

    /// How long a message or a commit takes. Random runs are slow at both, so that much crosses.
    pub fn latency(&mut self) -> Duration {
        self.about(Duration::from_millis(if self.steady { 1 } else { 60 }))
    }
}
