//! Runs rolling maintenance. All runs share one task, so each sees the drains that the others have
//! begun before it judges whether its own would complete.

use std::time::Duration;

use decamp_control::HealthTable;
use decamp_control::maintenance::{self, Next, Wait};
use decamp_model::Timestamp;
use decamp_state::{Key, State};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::Tenure;
use super::decide::{HELD_SLEEP, LONGEST_SLEEP};
use crate::{Shared, WriteError};

impl Tenure {
    pub(super) async fn maintain(&self, shared: &Shared) -> Result<(), WriteError> {
        loop {
            let (state, health) = (shared.replica.state(), self.inbox.health());
            let (seen, now) = (state.index(), shared.now(&state));
            // Not in place: the deciders share this task, and a forecast may be slow.
            let next = spawn_blocking(move || next_of_any(&state, &health, now)).await;
            match next {
                Ok(Next::Commit(decision)) => drop(self.commit(shared, vec![decision]).await?),
                Ok(Next::Wait(Wait { keys, until })) => {
                    let watch = shared.replica.watch(&keys);
                    let has_news = |state: &State| keys.iter().any(|it| state.index_of(it) > seen);
                    if !has_news(&shared.replica.state()) {
                        let is_held = shared.peers.clock.is_held();
                        let shortest = if is_held { HELD_SLEEP } else { Duration::ZERO };
                        let left =
                            until.map(|at| (at - now).to_std().clamp(shortest, LONGEST_SLEEP));
                        _ = timeout(left.unwrap_or(Duration::MAX), watch.changed()).await;
                    }
                }
                Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
                Err(_) => return Err(WriteError::NotLeader), // The agent is shutting down.
            }
        }
    }
}

fn next_of_any(state: &State, health: &HealthTable, now: Timestamp) -> Next {
    let mut wait = Wait { keys: vec![Key::MaintenanceRuns], until: None };
    for run in state.maintenance_runs().filter(|run| run.is_active()) {
        match maintenance::next(state, health, run, now) {
            Next::Wait(more) => wait.merge(more),
            commit => return commit,
        }
    }
    Next::Wait(wait)
}
