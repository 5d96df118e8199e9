//! One file of the log.
//!
//! Each frame of a segment is a batch, written and synced as one, whose body is a frame for each
//! [`Record`]. So a crash can tear the last batch and no other, and an entry can be read alone.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::format;
use crate::Error;
use crate::consensus::{Entry, LogId, Vote};

pub(super) const EXTENSION: &str = "log";
pub(super) const PROGRESS_FILE: &str = "progress";

/// A change to the log. Replaying them in order rebuilds it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Record {
    Entry(Entry),
    Vote(Vote),
    /// Drops the entries from this index on.
    Truncate(u64),
    /// Drops the entries up to and including this one.
    Purge(LogId),
}

/// The content of the progress file. It may lag behind the log, but never runs ahead of it.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Progress {
    pub(super) segment: u64,
    /// How many bytes of that segment are synced.
    pub(super) synced: u64,
    pub(super) committed: Option<LogId>,
}

pub(super) struct Segment {
    pub(super) number: u64,
    pub(super) path: PathBuf,
    pub(super) file: File,
}

impl Segment {
    pub(super) fn path(dir: &Path, number: u64) -> PathBuf {
        dir.join(format!("{number:010}.{EXTENSION}"))
    }

    /// Creates a segment that starts with `records`, and returns it with its size.
    pub(super) fn create(
        dir: &Path,
        number: u64,
        records: &[Record],
    ) -> Result<(Arc<Self>, u64), Error> {
        let mut content = format::file_header();
        format::put_frame(&mut content, |out| {
            records.iter().try_for_each(|record| format::put_value(out, record))
        })?;
        let path = Self::path(dir, number);
        let file = format::create(&path, &content)?;
        Ok((Arc::new(Self { number, path, file }), content.len() as u64))
    }
}

/// Where an entry's frame starts.
#[derive(Clone)]
pub(super) struct Place {
    pub(super) segment: Arc<Segment>,
    pub(super) offset: u64,
}

impl Place {
    pub(super) fn read(&self) -> Result<Entry, Error> {
        let Segment { file, path, .. } = &*self.segment;
        let bad = || format::bad_frame(path, self.offset);
        match format::decode(path, &format::read_frame(file, path, self.offset)?.ok_or_else(bad)?)?
        {
            Record::Entry(entry) => Ok(entry),
            _ => Err(bad()),
        }
    }
}
