//! The bytes that all files share, and how a file comes into being atomically.
//!
//! ```text
//! file  = "DCMPRAFT", version, frame…
//! frame = length of body, CRC-32 of body, CRC-32 of those two, body     (numbers: u32, little-endian)
//! ```
//!
//! The length has a checksum of its own, so a damaged one is never mistaken for a torn write.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use crate::Error;

const MAGIC: &[u8; 8] = b"DCMPRAFT";
const VERSION: u32 = 1;
pub(super) const FILE_HEADER: usize = 12;
pub(super) const FRAME_HEADER: usize = 12;
const TEMPORARY: &str = "tmp";

pub(super) fn file_header() -> Vec<u8> {
    [&MAGIC[..], &VERSION.to_le_bytes()].concat()
}

/// Checks the header at the start of `bytes`, and returns what follows it.
pub(super) fn strip_header<'a>(path: &Path, bytes: &'a [u8]) -> Result<&'a [u8], Error> {
    let split = bytes.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk);
    match split.map(|(version, rest)| (u32::from_le_bytes(*version), rest)) {
        Some((VERSION, rest)) => Ok(rest),
        Some((found, _)) => Err(Error::Format { path: path.to_owned(), found }),
        None => Err(Error::damaged(path, "it does not start with a Raft header")),
    }
}

/// Appends a frame whose body `fill` appends.
pub(super) fn put_frame(
    out: &mut Vec<u8>,
    fill: impl FnOnce(&mut Vec<u8>) -> Result<(), Error>,
) -> Result<(), Error> {
    let start = out.len();
    out.resize(start + FRAME_HEADER, 0);
    fill(out)?;
    let (header, body) = out[start..].split_at_mut(FRAME_HEADER);
    let length =
        u32::try_from(body.len()).map_err(|_| Error::Stopped("a record is over 4 GiB".into()))?;
    header[..4].copy_from_slice(&length.to_le_bytes());
    header[4..8].copy_from_slice(&crc32fast::hash(body).to_le_bytes());
    let check = crc32fast::hash(&header[..8]);
    header[8..].copy_from_slice(&check.to_le_bytes());
    Ok(())
}

pub(super) fn put_value(out: &mut Vec<u8>, value: &impl Serialize) -> Result<(), Error> {
    put_frame(out, |out| {
        decamp_pack::append(out, value)
            .map_err(|cause| Error::Stopped(format!("cannot encode a record: {cause}")))
    })
}

fn number(bytes: &[u8], at: usize) -> Option<u32> {
    bytes.get(at..)?.first_chunk().copied().map(u32::from_le_bytes)
}

/// The whole size of the frame that starts `bytes`, if its header is intact.
pub(super) fn frame_size(bytes: &[u8]) -> Option<usize> {
    (number(bytes, 8)? == crc32fast::hash(&bytes[..8]))
        .then_some(FRAME_HEADER + number(bytes, 0)? as usize)
}

/// The body of the frame that starts `bytes`, if all of it is intact.
pub(super) fn frame_body(bytes: &[u8]) -> Option<&[u8]> {
    let body = bytes.get(FRAME_HEADER..frame_size(bytes)?)?;
    (number(bytes, 4)? == crc32fast::hash(body)).then_some(body)
}

/// Reads the body of the frame at `offset`. `None` means that it is cut short or fails its checksum.
pub(super) fn read_frame(file: &File, path: &Path, offset: u64) -> Result<Option<Vec<u8>>, Error> {
    let mut header = [0; FRAME_HEADER];
    let whole = read_at(file, path, &mut header, offset)?;
    let Some(size) = frame_size(&header).filter(|_| whole) else { return Ok(None) };
    let mut body = vec![0; size - FRAME_HEADER];
    let whole = read_at(file, path, &mut body, offset + FRAME_HEADER as u64)?;
    Ok((whole && number(&header, 4) == Some(crc32fast::hash(&body))).then_some(body))
}

/// Fills `buffer`, or returns false if the file ends first.
fn read_at(file: &File, path: &Path, buffer: &mut [u8], offset: u64) -> Result<bool, Error> {
    match file.read_exact_at(buffer, offset) {
        Ok(()) => Ok(true),
        Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => Ok(false),
        Err(cause) => Err(Error::disk("read", path)(cause)),
    }
}

pub(super) fn check_header(file: &File, path: &Path) -> Result<(), Error> {
    let mut header = [0; FILE_HEADER];
    let whole = read_at(file, path, &mut header, 0)?;
    strip_header(path, if whole { &header } else { &[] }).map(drop)
}

pub(super) fn bad_frame(path: &Path, offset: u64) -> Error {
    Error::damaged(path, format!("the record at byte {offset} is cut short or fails its checksum"))
}

pub(super) fn decode<T: DeserializeOwned>(path: &Path, body: &[u8]) -> Result<T, Error> {
    decamp_pack::from_slice(body)
        .map_err(|cause| Error::damaged(path, format!("cannot decode a record: {cause}")))
}

/// The content of a file that holds one value.
pub(super) fn small(value: &impl Serialize) -> Result<Vec<u8>, Error> {
    let mut content = file_header();
    put_value(&mut content, value).map(|()| content)
}

pub(super) fn read_small<T: DeserializeOwned>(path: &Path) -> Result<Option<T>, Error> {
    let content = match fs::read(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
        read => read.map_err(Error::disk("read", path))?,
    };
    let body = frame_body(strip_header(path, &content)?)
        .ok_or_else(|| bad_frame(path, FILE_HEADER as u64))?;
    decode(path, body).map(Some)
}

/// The name of a file that is still being written. Dropping it removes the file.
pub(super) struct Temporary(pub(super) PathBuf);

impl Temporary {
    pub(super) fn create(target: &Path) -> Result<(Self, File), Error> {
        let path = target.with_extension(format!("{}.{TEMPORARY}", Uuid::new_v4().simple()));
        let created =
            File::options().read(true).write(true).create_new(true).mode(0o600).open(&path);
        let file = created.map_err(Error::disk("create", target))?;
        Ok((Self(path), file))
    }

    /// Gives the file, which must be synced, its final name.
    pub(super) fn publish(&self, target: &Path) -> Result<(), Error> {
        fs::rename(&self.0, target).map_err(Error::disk("write", target))?;
        sync_parent(target)
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        // It has been published, or else the next start removes it.
        let _ = fs::remove_file(&self.0);
    }
}

/// Creates a file that, after a crash, is either whole or absent.
pub(super) fn create(path: &Path, content: &[u8]) -> Result<File, Error> {
    let (temporary, mut file) = Temporary::create(path)?;
    file.write_all(content).and_then(|()| file.sync_all()).map_err(Error::disk("write", path))?;
    temporary.publish(path).map(|()| file)
}

pub(super) fn sync_parent(path: &Path) -> Result<(), Error> {
    let parent = path.parent().unwrap_or(path);
    File::open(parent).and_then(|dir| dir.sync_all()).map_err(Error::disk("sync", parent))
}

pub(super) fn files_ending(dir: &Path, extension: &str) -> Result<Vec<PathBuf>, Error> {
    let listed =
        fs::read_dir(dir).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = listed.map_err(Error::disk("list", dir))?;
    paths.retain(|path| path.extension().is_some_and(|found| found == extension));
    paths.sort();
    Ok(paths)
}

pub(super) fn remove_temporaries(dir: &Path) -> Result<(), Error> {
    let leftovers = files_ending(dir, TEMPORARY)?;
    leftovers.iter().try_for_each(|path| fs::remove_file(path).map_err(Error::disk("remove", path)))
}
