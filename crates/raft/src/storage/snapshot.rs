//! The snapshot file: a frame of metadata, frames of the machine's bytes, and an empty frame.
//!
//! Invariant: the file is only ever replaced by one that is whole, synced and no older.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::{Buf, Bytes};
use parking_lot::Mutex;

use super::blocking;
use super::format::{self, FILE_HEADER, FRAME_HEADER, Temporary};
use crate::consensus::{Snapshot, SnapshotMeta};
use crate::{Error, Machine, SnapshotWriter};

const CHUNK_BYTES: usize = 64 * 1024;
/// Unsynced pages would all be flushed at once in the end, and hold up the log's syncs.
const SYNC_EVERY_BYTES: usize = 8 * 1024 * 1024;

/// An open snapshot. It stays readable when a newer one takes its name.
#[derive(Clone)]
pub(crate) struct SnapshotFile {
    pub(super) meta: SnapshotMeta,
    file: Arc<File>,
    path: PathBuf,
    content_start: u64,
    unpublished: Option<Arc<Temporary>>,
}

impl From<SnapshotFile> for Snapshot {
    fn from(file: SnapshotFile) -> Self {
        Self { meta: file.meta.clone(), snapshot: Some(file) }
    }
}

impl SnapshotFile {
    pub(crate) fn content(&self) -> Content {
        let (file, path) = (self.file.clone(), self.path.clone());
        Content { file, path, offset: self.content_start, unread: Bytes::new(), fault: None }
    }

    pub(crate) fn restore(&self, machine: &dyn Machine) -> Result<(), Error> {
        let mut content = self.content();
        // The machine may stop short of the end, which is checked all the same.
        let restored =
            machine.restore(&mut content).and_then(|()| io::copy(&mut content, &mut io::sink()));
        match (content.fault, restored) {
            (Some(fault), _) => Err(fault),
            (None, Err(cause)) => {
                Err(Error::damaged(&self.path, format!("cannot load it: {cause}")))
            }
            (None, Ok(_)) => Ok(()),
        }
    }
}

/// The machine's bytes. None is handed out before its checksum has been verified.
pub(crate) struct Content {
    file: Arc<File>,
    path: PathBuf,
    offset: u64,
    unread: Bytes,
    /// Kept, as the machine may reword an error that it meets.
    fault: Option<Error>,
}

impl Content {
    /// The next chunk, which is empty at the end.
    pub(crate) fn next_chunk(&mut self) -> Result<Vec<u8>, Error> {
        let chunk = format::read_frame(&self.file, &self.path, self.offset)?;
        let chunk = chunk.ok_or_else(|| format::bad_frame(&self.path, self.offset))?;
        if !chunk.is_empty() {
            self.offset += (FRAME_HEADER + chunk.len()) as u64;
        }
        Ok(chunk)
    }
}

impl Read for Content {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread.is_empty() {
            let chunk = self.next_chunk().inspect_err(|fault| self.fault = Some(fault.clone()));
            self.unread = chunk.map_err(io::Error::other)?.into();
        }
        let count = buffer.len().min(self.unread.len());
        self.unread.copy_to_slice(&mut buffer[..count]);
        Ok(count)
    }
}

/// A snapshot that is being written. Dropping it leaves nothing behind.
pub(crate) struct Draft {
    snapshot: SnapshotFile,
    unsynced: usize,
}

impl Draft {
    /// Adds a chunk. An empty one ends the content.
    pub(crate) fn push(&mut self, chunk: &[u8]) -> Result<(), Error> {
        let mut frame = Vec::with_capacity(FRAME_HEADER + chunk.len());
        format::put_frame(&mut frame, |out| {
            out.extend_from_slice(chunk);
            Ok(())
        })?;
        let SnapshotFile { file, path, .. } = &mut self.snapshot;
        file.write_all(&frame).map_err(Error::disk("write", path))?;
        self.unsynced += frame.len();
        if chunk.is_empty() || self.unsynced >= SYNC_EVERY_BYTES {
            file.sync_data().map_err(Error::disk("write", path))?;
            self.unsynced = 0;
        }
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Result<SnapshotFile, Error> {
        self.push(&[]).map(|()| self.snapshot)
    }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(chunk) = bytes.chunks(CHUNK_BYTES).next() else { return Ok(0) };
        self.push(chunk).map(|()| chunk.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) struct Snapshots {
    path: PathBuf,
    current: Mutex<Option<SnapshotFile>>,
    /// Whether the directory is still ours. Held while the file is replaced.
    open: Mutex<bool>,
}

impl Snapshots {
    pub(super) fn open(dir: &Path) -> Result<Self, Error> {
        let path = dir.join("snapshot");
        let current = match File::open(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => None,
            opened => {
                let file = opened.map_err(Error::disk("open", &path))?;
                format::check_header(&file, &path)?;
                let meta = format::read_frame(&file, &path, FILE_HEADER as u64)?;
                let meta = meta.ok_or_else(|| format::bad_frame(&path, FILE_HEADER as u64))?;
                Some(SnapshotFile {
                    meta: format::decode(&path, &meta)?,
                    file: Arc::new(file),
                    path: path.clone(),
                    content_start: (FILE_HEADER + FRAME_HEADER + meta.len()) as u64,
                    unpublished: None,
                })
            }
        };
        Ok(Self { path, current: Mutex::new(current), open: Mutex::new(true) })
    }

    pub(super) fn path(&self) -> PathBuf {
        self.path.clone()
    }

    pub(crate) fn current(&self) -> Option<SnapshotFile> {
        self.current.lock().clone()
    }

    pub(crate) fn draft(&self, meta: SnapshotMeta) -> Result<Draft, Error> {
        let (temporary, mut file) = Temporary::create(&self.path)?;
        let start = format::small(&meta)?;
        file.write_all(&start).map_err(Error::disk("write", &self.path))?;
        let snapshot = SnapshotFile {
            meta,
            file: Arc::new(file),
            path: self.path(),
            content_start: start.len() as u64,
            unpublished: Some(Arc::new(temporary)),
        };
        Ok(Draft { snapshot, unsynced: 0 })
    }

    pub(crate) fn save(&self, meta: SnapshotMeta, state: SnapshotWriter) -> Result<(), Error> {
        let mut out = BufWriter::with_capacity(CHUNK_BYTES, self.draft(meta)?);
        let draft = state(&mut out).and_then(|()| Ok(out.into_inner()?));
        let draft = draft
            .map_err(|cause| cause.downcast().unwrap_or_else(Error::disk("write", &self.path)))?;
        self.adopt(draft.finish()?)
    }

    /// Makes a snapshot the current one, unless a newer one got there first. One that belongs to
    /// another directory is copied.
    pub(crate) fn adopt(&self, mut snapshot: SnapshotFile) -> Result<(), Error> {
        if snapshot.path != self.path {
            let mut content = snapshot.content();
            return self
                .save(snapshot.meta, Box::new(move |out| io::copy(&mut content, out).map(drop)));
        }
        let open = self.open.lock();
        let outdated = self
            .current()
            .is_some_and(|current| current.meta.last_log_id > snapshot.meta.last_log_id);
        if let Some(temporary) = snapshot.unpublished.take().filter(|_| *open && !outdated) {
            temporary.publish(&self.path)?;
            // Closing a large unlinked file takes a while, so it happens outside the lock.
            let previous = self.current.lock().replace(snapshot);
            drop(previous);
        }
        Ok(())
    }

    /// Keeps a snapshot that is still being built from landing in a directory that was given up.
    pub(crate) async fn close(self: &Arc<Self>) {
        let this = self.clone();
        let closed = blocking(move || {
            *this.open.lock() = false;
            Ok(())
        });
        // This fails only when the runtime itself is going away.
        let _ = closed.await;
    }
}
