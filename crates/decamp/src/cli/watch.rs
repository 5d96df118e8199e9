//! Reading one thing again each time it changes.

use std::time::{Duration, Instant};

use decamp_api::{QueryOptions, Reply, Result};

const WAIT: Duration = Duration::from_secs(20);
const PATIENCE: Duration = Duration::from_secs(300);
const RETRY_PAUSE: Duration = Duration::from_millis(500);

/// A series of blocking queries, which outlasts an election or an agent's restart.
#[derive(Default)]
pub struct Watch {
    index: Option<u64>,
    wait: Option<Duration>,
}

impl Watch {
    /// Reads again after `wait`, even if nothing has changed.
    pub fn every(wait: Duration) -> Self {
        Self { index: None, wait: Some(wait) }
    }

    /// For an answer that depends on live health, which changes with no new index.
    pub fn live() -> Self {
        Self::every(Duration::from_secs(2))
    }

    /// For a thing that is known to be there, so that even the first read outlasts an outage.
    pub fn patient() -> Self {
        Self { index: Some(0), wait: None }
    }

    /// The first call answers at once; later ones wait for a change, or for some seconds.
    pub async fn next<T>(
        &mut self,
        read: impl AsyncFn(&QueryOptions) -> Result<Reply<T>>,
    ) -> Result<T> {
        let options = match self.index {
            Some(index) => QueryOptions::new().after(index.max(1)).wait(self.wait.unwrap_or(WAIT)),
            None => QueryOptions::new(),
        };
        let began = Instant::now();
        loop {
            match read(&options).await {
                Ok(reply) => {
                    self.index = Some(reply.meta.index);
                    return Ok(reply.value);
                }
                // A read that has never worked is more likely a mistake than an outage.
                Err(error)
                    if error.is_transient()
                        && self.index.is_some()
                        && began.elapsed() < PATIENCE =>
                {
                    tokio::time::sleep(RETRY_PAUSE).await;
                }
                Err(error) => return Err(error),
            }
        }
    }
}
