//! Writes the log: whatever is queued goes out as one batch, with one sync and no timer.
//!
//! Invariant: nothing is acknowledged before it is synced, and after a failed write nothing more
//! is written, so that the torn batch stays the last.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use openraft::storage::IOFlushed;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use super::index::Index;
use super::segment::{PROGRESS_FILE, Place, Progress, Record, Segment};
use super::{blocking, format};
use crate::Error;
use crate::consensus::{LogId, Types, Vote};
use crate::error::Failure;

const SEGMENT_BYTES: u64 = 8 * 1024 * 1024;
const MOST_JOBS_A_BATCH: usize = 1024;

pub(super) enum Job {
    Write(Vec<Record>, Option<Ack>),
    Committed(Option<LogId>),
    /// Ends the writer. The sender is dropped once the directory is unlocked.
    Close(oneshot::Sender<()>),
}

pub(super) enum Ack {
    Flushed(IOFlushed<Types>),
    Done(oneshot::Sender<io::Result<()>>),
}

impl Ack {
    fn send(self, result: io::Result<()>) {
        match self {
            Self::Flushed(callback) => callback.io_completed(result),
            Self::Done(waiter) => drop(waiter.send(result)),
        }
    }
}

/// A segment, and the highest index that was ever written to it.
pub(super) type Span = (Arc<Segment>, Option<u64>);

pub(super) struct Writer {
    pub(super) dir: PathBuf,
    pub(super) sealed: VecDeque<Span>,
    pub(super) active: Span,
    pub(super) progress: Progress,
    pub(super) progress_file: File,
    /// As on disk. Each new segment repeats both, so that old segments can go.
    pub(super) vote: Option<Vote>,
    pub(super) purged: Option<LogId>,
    pub(super) _lock: File,
}

impl Writer {
    pub(super) async fn run(
        mut self,
        mut queue: mpsc::UnboundedReceiver<Job>,
        index: Arc<Mutex<Index>>,
        failure: Failure,
    ) {
        let mut closing = Vec::new();
        while closing.is_empty() {
            let mut jobs = Vec::new();
            if queue.recv_many(&mut jobs, MOST_JOBS_A_BATCH).await == 0 {
                break;
            }
            let (mut records, mut acks) = (Vec::new(), Vec::new());
            for job in jobs {
                match job {
                    Job::Write(more, ack) => {
                        records.extend(more);
                        acks.extend(ack);
                    }
                    Job::Committed(id) => self.progress.committed = id,
                    Job::Close(waiter) => closing.push(waiter),
                }
            }
            let (index, failure) = (index.clone(), failure.clone());
            let flushed = blocking(move || {
                self.flush(&records, acks, &index, &failure);
                Ok(self)
            });
            let Ok(writer) = flushed.await else { return };
            self = writer;
        }
        drop(self);
    }

    fn flush(
        &mut self,
        records: &[Record],
        acks: Vec<Ack>,
        index: &Mutex<Index>,
        failure: &Failure,
    ) {
        let written = failure.get().map_or_else(|| self.append(records, index), Err);
        for ack in acks {
            ack.send(written.clone().map_err(|error| failure.raise(error)));
        }
        if let Err(error) = written.and_then(|()| self.tidy()) {
            failure.raise(error);
        }
    }

    fn append(&mut self, records: &[Record], index: &Mutex<Index>) -> Result<(), Error> {
        if records.is_empty() {
            return Ok(());
        }
        let (segment, highest) = &mut self.active;
        let start = self.progress.synced;
        let (mut batch, mut places) = (Vec::new(), Vec::new());
        format::put_frame(&mut batch, |out| {
            records.iter().try_for_each(|record| {
                match record {
                    Record::Entry(entry) => {
                        *highest = Some(entry.log_id.index).max(*highest);
                        places.push((entry.log_id, start + out.len() as u64));
                    }
                    Record::Vote(vote) => self.vote = Some(*vote),
                    Record::Purge(id) => self.purged = Some(*id),
                    Record::Truncate(_) => {}
                }
                format::put_value(out, record)
            })
        })?;
        let synced =
            segment.file.write_all_at(&batch, start).and_then(|()| segment.file.sync_data());
        synced.map_err(Error::disk("write", &segment.path))?;
        self.progress.synced += batch.len() as u64;

        let mut index = index.lock();
        for (id, offset) in places {
            index.written(id, Place { segment: segment.clone(), offset });
        }
        Ok(())
    }

    /// What no acknowledgement waits for: new segments, old segments and the progress file.
    fn tidy(&mut self) -> Result<(), Error> {
        if self.progress.synced >= SEGMENT_BYTES {
            let carried = [self.vote.map(Record::Vote), self.purged.map(Record::Purge)];
            let carried: Vec<_> = carried.into_iter().flatten().collect();
            let (segment, size) = Segment::create(&self.dir, self.progress.segment + 1, &carried)?;
            (self.progress.segment, self.progress.synced) = (segment.number, size);
            self.sealed.push_back(std::mem::replace(&mut self.active, (segment, None)));
        }
        let purged = self.purged.map(|id| id.index);
        while let Some((segment, _)) = self.sealed.pop_front_if(|(_, highest)| *highest <= purged) {
            fs::remove_file(&segment.path).map_err(Error::disk("remove", &segment.path))?;
            // One at a time, so that no crash leaves a gap in the numbers.
            format::sync_parent(&segment.path)?;
        }
        self.save_progress()
    }

    pub(super) fn save_progress(&self) -> Result<(), Error> {
        let written = self.progress_file.write_all_at(&format::small(&self.progress)?, 0);
        written.map_err(|cause| Error::disk("write", &self.dir.join(PROGRESS_FILE))(cause))
    }
}
