//! The log as openraft sees it. A change shows in the index at once, and the writer follows.

use std::fmt::Debug;
use std::io;
use std::ops::RangeBounds;
use std::sync::Arc;

use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::{LogIdOptionExt, LogState, RaftLogReader};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use super::blocking;
use super::index::{Index, Source};
use super::segment::Record;
use super::writer::{Ack, Job, Writer};
use crate::consensus::{Entry, LogId, Types, Vote};
use crate::error::Failure;

/// A message to a follower is full at this size.
const REPLICATION_BYTES: usize = 1024 * 1024;

#[derive(Clone)]
pub(crate) struct Log {
    index: Arc<Mutex<Index>>,
    /// Every entry in it has a caller or a leader that waits, which is what bounds it.
    queue: mpsc::UnboundedSender<Job>,
    failure: Failure,
}

fn closed() -> io::Error {
    io::Error::other("the log is closed")
}

impl Log {
    pub(super) fn start(index: Index, writer: Writer, failure: Failure) -> Self {
        let index = Arc::new(Mutex::new(index));
        let (queue, jobs) = mpsc::unbounded_channel();
        tokio::spawn(writer.run(jobs, index.clone(), failure.clone()));
        Self { index, queue, failure }
    }

    /// Writes what is queued, and unlocks the directory.
    pub(crate) async fn close(&self) {
        let (waiter, closed) = oneshot::channel();
        if self.queue.send(Job::Close(waiter)).is_ok() {
            let _ = closed.await;
        }
    }

    fn write(&self, records: Vec<Record>, ack: Option<Ack>) -> io::Result<()> {
        let mut index = self.index.lock();
        for record in &records {
            index.apply(record, None);
        }
        self.queue.send(Job::Write(records, ack)).map_err(|_| closed())
    }

    pub(super) async fn write_and_sync(&self, record: Record) -> io::Result<()> {
        let (waiter, done) = oneshot::channel();
        self.write(vec![record], Some(Ack::Done(waiter)))?;
        done.await.map_err(|_| closed())?
    }

    async fn read(&self, range: impl RangeBounds<u64>, budget: usize) -> io::Result<Vec<Entry>> {
        let sources = self.index.lock().locate(range, budget);
        let on_disk = sources.iter().any(|source| matches!(source, Source::Disk(_)));
        let fetch = move || {
            let entries = sources.into_iter().map(|source| match source {
                Source::Memory(entry) => Ok(entry),
                Source::Disk(place) => place.read(),
            });
            entries.collect()
        };
        let entries = if on_disk { blocking(fetch).await } else { fetch() };
        entries.map_err(|error| self.failure.raise(error))
    }
}

impl RaftLogReader<Types> for Log {
    async fn try_get_log_entries<R>(&mut self, range: R) -> io::Result<Vec<Entry>>
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        self.read(range, usize::MAX).await
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<Entry>> {
        self.read(start..end, REPLICATION_BYTES).await
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        Ok(self.index.lock().vote)
    }
}

impl RaftLogStorage<Types> for Log {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let index = self.index.lock();
        Ok(LogState { last_purged_log_id: index.purged, last_log_id: index.last() })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &Vote) -> io::Result<()> {
        self.write_and_sync(Record::Vote(*vote)).await
    }

    async fn save_committed(&mut self, committed: Option<LogId>) -> io::Result<()> {
        self.index.lock().committed = committed;
        self.queue.send(Job::Committed(committed)).map_err(|_| closed())
    }

    async fn read_committed(&mut self) -> io::Result<Option<LogId>> {
        Ok(self.index.lock().committed)
    }

    async fn append<I>(&mut self, entries: I, callback: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry> + Send,
    {
        self.write(entries.into_iter().map(Record::Entry).collect(), Some(Ack::Flushed(callback)))
    }

    async fn truncate_after(&mut self, last: Option<LogId>) -> io::Result<()> {
        // A snapshot may be installed next, and must not meet the old entries after a crash.
        self.write_and_sync(Record::Truncate(last.next_index())).await
    }

    async fn purge(&mut self, upto: LogId) -> io::Result<()> {
        self.write(vec![Record::Purge(upto)], None)
    }
}
