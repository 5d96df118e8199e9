//! Reads the log at start, and tells a torn write from damage.
//!
//! Only the last batch of the last segment can be torn, as each is synced before the next is
//! written. Anything else that is wrong stops the server, with the files left as they are.

use std::collections::VecDeque;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::format::{self, FILE_HEADER, FRAME_HEADER};
use super::index::Index;
use super::segment::{EXTENSION, PROGRESS_FILE, Place, Progress, Record, Segment};
use super::writer::{Span, Writer};
use crate::Error;

/// Opens the log. Only a `fresh` directory may lack one.
pub(super) fn log(dir: &Path, fresh: bool, lock: File) -> Result<(Index, Writer), Error> {
    let progress_path = dir.join(PROGRESS_FILE);
    // It is never synced, so a crash may leave anything in it.
    let known: Progress = format::read_small(&progress_path).ok().flatten().unwrap_or_default();

    let mut index = Index::default();
    let mut sealed = VecDeque::<Span>::new();
    let mut end = 0;
    let mut paths = format::files_ending(dir, EXTENSION)?.into_iter().peekable();
    while let Some(path) = paths.next() {
        let segment = open(path)?;
        if let Some((previous, _)) =
            sealed.back().filter(|(previous, _)| previous.number + 1 != segment.number)
        {
            return Err(Error::damaged(&Segment::path(dir, previous.number + 1), "it is missing"));
        }
        let highest;
        (end, highest) = replay(&segment, &mut index)?;
        if paths.peek().is_some() && end != size(&segment)? {
            return Err(format::bad_frame(&segment.path, end));
        }
        sealed.push_back((segment, highest));
    }
    if let (Some(gap), Some((first, _))) = (index.first_gap(), sealed.front()) {
        return Err(Error::damaged(
            &first.path,
            format!("entry {gap} is missing from the log that starts here"),
        ));
    }

    let active = match sealed.pop_back() {
        Some(span) if span.0.number >= known.segment => span,
        None if fresh => {
            let segment;
            (segment, end) = Segment::create(dir, 1, &[])?;
            (segment, None)
        }
        _ => {
            return Err(Error::damaged(&Segment::path(dir, known.segment.max(1)), "it is missing"));
        }
    };
    let synced = if known.segment == active.0.number { known.synced } else { 0 };
    cut_torn_batch(&active.0, end, synced)?;
    index.committed = known.committed.filter(|id| index.holds(*id));

    let progress_file =
        File::options().write(true).create(true).truncate(false).open(&progress_path);
    let writer = Writer {
        dir: dir.to_owned(),
        progress: Progress { segment: active.0.number, synced: end, committed: index.committed },
        progress_file: progress_file.map_err(Error::disk("open", &progress_path))?,
        sealed,
        active,
        vote: index.vote,
        purged: index.purged,
        _lock: lock,
    };
    writer.save_progress()?;
    Ok((index, writer))
}

fn open(path: PathBuf) -> Result<Arc<Segment>, Error> {
    let number = path.file_stem().and_then(|stem| stem.to_str()?.parse::<u32>().ok());
    let number =
        number.ok_or_else(|| Error::damaged(&path, "its name is not a segment's number"))?.into();
    let file =
        File::options().read(true).write(true).open(&path).map_err(Error::disk("open", &path))?;
    format::check_header(&file, &path)?;
    Ok(Arc::new(Segment { number, path, file }))
}

fn size(segment: &Segment) -> Result<u64, Error> {
    Ok(segment.file.metadata().map_err(Error::disk("read", &segment.path))?.len())
}

/// Applies the intact batches, and returns where they end and the highest index among them.
fn replay(segment: &Arc<Segment>, index: &mut Index) -> Result<(u64, Option<u64>), Error> {
    let Segment { file, path, .. } = &**segment;
    let (mut offset, mut highest) = (FILE_HEADER as u64, None);
    while let Some(batch) = format::read_frame(file, path, offset)? {
        offset += FRAME_HEADER as u64;
        let mut rest = &batch[..];
        while !rest.is_empty() {
            let body = format::frame_body(rest).ok_or_else(|| format::bad_frame(path, offset))?;
            let record = format::decode(path, body)?;
            if let Record::Entry(entry) = &record {
                highest = Some(entry.log_id.index).max(highest);
            }
            index.apply(&record, Some(Place { segment: segment.clone(), offset }));
            rest = &rest[FRAME_HEADER + body.len()..];
            offset += (FRAME_HEADER + body.len()) as u64;
        }
    }
    Ok((offset, highest))
}

/// Drops what follows the intact batches, if a crash explains it.
fn cut_torn_batch(segment: &Segment, end: u64, synced: u64) -> Result<(), Error> {
    let Segment { file, path, .. } = segment;
    let mut tail = vec![0; (size(segment)? - end) as usize];
    file.read_exact_at(&mut tail, end).map_err(Error::disk("read", path))?;
    if !is_torn(&tail, synced.saturating_sub(end) as usize) {
        return Err(format::bad_frame(path, end));
    }
    if !tail.is_empty() {
        tracing::warn!(path = %path.display(), bytes = tail.len(), "dropping the torn last record of the log");
        file.set_len(end).map_err(Error::disk("repair", path))?;
    }
    // A process that was killed may have left intact batches that are not on the disk yet.
    file.sync_data().map_err(Error::disk("sync", path))
}

/// Whether `tail`, of which `synced` bytes are known to have been synced, is one unfinished batch at most.
fn is_torn(tail: &[u8], synced: usize) -> bool {
    match format::frame_size(tail) {
        // The file ends within this batch, and no later one is known of.
        Some(size) if size > tail.len() => synced <= size,
        // Not all of its pages reached the disk.
        Some(size) => size == tail.len() && synced == 0,
        None => synced == 0 && !(1..tail.len()).any(|at| is_batch(&tail[at..])),
    }
}

/// A torn batch may hold intact records, but only a batch has a frame within a frame.
fn is_batch(bytes: &[u8]) -> bool {
    format::frame_body(bytes).is_some_and(|body| format::frame_body(body).is_some())
}
