//! Releases the locks on variables that their holders have stopped renewing.

use std::time::Duration;

use decamp_state::variables::VariableChange;
use decamp_state::{Command, Key};
use tokio::time::timeout;

use super::Tenure;
use super::decide::{HELD_SLEEP, LONGEST_SLEEP};
use crate::{Shared, WriteError};

const LAPSED_AT_ONCE: usize = 1000;

impl Tenure {
    pub(super) async fn release_lapsed_locks(&self, shared: &Shared) -> Result<(), WriteError> {
        let began = shared.now(&shared.replica.state());
        let watch = shared.replica.watch(&[Key::Variables]);
        loop {
            let state = shared.replica.state();
            let now = shared.now(&state);
            let next = state.locks().map(|(_, lock)| lock.lapses_at(began)).min();
            let lapsed: Vec<_> = (state.locks().filter(|(_, lock)| lock.lapses_at(began) <= now))
                .map(|(key, lock)| (key.clone(), Box::new(VariableChange::Lapse(lock.clone()))))
                .map(|(key, change)| Command::Variable(key, change))
                .take(LAPSED_AT_ONCE)
                .collect();
            drop(state);
            if lapsed.is_empty() {
                let shortest =
                    if shared.peers.clock.is_held() { HELD_SLEEP } else { Duration::ZERO };
                let left = next.map(|at| (at - now).to_std().clamp(shortest, LONGEST_SLEEP));
                _ = timeout(left.unwrap_or(Duration::MAX), watch.changed()).await;
                continue;
            }
            for outcome in shared.writer.write_all(&lapsed).await? {
                // One that is refused has been renewed or released meanwhile.
                if !matches!(outcome, Err(WriteError::Refused(_))) {
                    outcome?;
                }
            }
        }
    }
}
