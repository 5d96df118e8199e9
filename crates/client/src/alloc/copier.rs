//! Makes the attempts at copying the disk that an allocation inherits, one at a time.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use decamp_model::AllocId;
use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use super::Record;
use crate::disk::{Fetched, Transfer};
use crate::node::Node;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Copier {
    attempt: Option<Attempt>,
    /// Before the next attempt.
    pause: Duration,
}

struct Attempt {
    from: AllocId,
    cancel: CancellationToken,
    work: BoxFuture<'static, io::Result<Fetched>>,
}

impl Copier {
    /// Cancels an attempt at any other disk, and waits until it has let go of the directory.
    /// Returns what it fetched, if it was too far along to be cancelled.
    pub async fn keep_to(&mut self, wanted: Option<AllocId>) -> Option<Fetched> {
        let attempt = self.attempt.take_if(|attempt| Some(attempt.from) != wanted)?;
        attempt.cancel.cancel();
        attempt.work.await.ok()
    }

    /// Begins an attempt if the record wants one and none is under way.
    pub fn begin(&mut self, node: &Arc<Node>, record: &Record) {
        let Some(from) = record.wanted_disk().filter(|_| self.attempt.is_none()) else { return };
        let (cancel, to, pause) = (CancellationToken::new(), record.order.id, self.pause);
        let tasks = record.tasks.iter().map(|task| task.name.clone()).collect();
        let transfer = Transfer { node: node.clone(), from, to, tasks, cancel: cancel.clone() };
        let work = Box::pin(async move {
            tokio::time::timeout(pause, transfer.cancel.cancelled()).await.ok();
            transfer.run().await
        });
        self.attempt = Some(Attempt { from, cancel, work });
        self.pause = (pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
    }

    /// Nothing, at once, if no attempt is under way. Safe to cancel.
    pub async fn outcome(&mut self) -> Option<Result<Fetched, String>> {
        let outcome = (&mut self.attempt.as_mut()?.work).await;
        self.attempt = None;
        Some(outcome.map_err(|error| error.to_string()))
    }
}
