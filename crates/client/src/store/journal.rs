//! A file that holds one value, and is updated by appending its newest version.
//!
//! An append is one write to the page cache, which survives the agent's crash. After a power loss
//! the tail may be torn; the last whole entry then stands, and none that was synced is lost.
//! An entry is its length, its checksum and the format version, as big-endian `u32`s, and then
//! MessagePack with field names.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Error;
use crate::error::at;

const FORMAT: u32 = 1;
/// The size in bytes past which the older entries are dropped.
const COMPACT_AT: u64 = 256 * 1024;

#[derive(Clone, Debug)]
pub struct Journal(PathBuf);

impl Journal {
    pub fn new(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The newest whole entry. A torn tail is cut off, so that later entries can be found.
    pub fn load<T: DeserializeOwned>(&self) -> Result<Option<T>, Error> {
        let bytes = match fs::read(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read.map_err(at(&self.0))?,
        };
        let (mut newest, mut rest) = (None, bytes.as_slice());
        while let Some((format, payload, after)) = split_entry(rest) {
            (newest, rest) = (Some((format, payload)), after);
        }
        if !rest.is_empty() {
            tracing::warn!(file = %self.0.display(), "dropping an entry that was not written whole");
            let whole = (bytes.len() - rest.len()) as u64;
            let file = File::options().write(true).open(&self.0);
            file.and_then(|file| file.set_len(whole)).map_err(at(&self.0))?;
        }
        match newest {
            None => Ok(None),
            Some((FORMAT, payload)) => {
                decamp_pack::from_slice(payload).map(Some).map_err(|error| Error::Unreadable {
                    path: self.0.clone(),
                    cause: error.to_string(),
                })
            }
            Some((format, _)) => Err(Error::NewerFormat { path: self.0.clone(), format }),
        }
    }

    pub fn save(&self, value: &impl Serialize) -> io::Result<()> {
        self.append(&encode(value)?).map_err(at(&self.0))
    }

    fn append(&self, entry: &[u8]) -> io::Result<()> {
        let mut file = private().append(true).open(&self.0)?;
        let length = file.metadata()?.len();
        if length > COMPACT_AT {
            let fresh = self.0.with_extension("new");
            let mut file = private().write(true).truncate(true).open(&fresh)?;
            file.write_all(entry)?;
            file.sync_data()?;
            return fs::rename(&fresh, &self.0);
        }
        // Half an entry, as a full disk leaves, would hide all that follow it.
        file.write_all(entry).or_else(|error| file.set_len(length).and(Err(error)))
    }

    /// Makes what was saved survive a power loss. Slow.
    pub fn sync(&self) -> io::Result<()> {
        let mut paths = self.0.ancestors().take(2);
        paths.try_for_each(|path| File::open(path).and_then(|f| f.sync_all()).map_err(at(path)))
    }

    pub fn remove(&self) -> io::Result<()> {
        match fs::remove_file(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed.map_err(at(&self.0)),
        }
    }
}

/// Jobs and the node's identity hold secrets.
fn private() -> OpenOptions {
    let mut options = File::options();
    options.create(true).mode(0o600);
    options
}

fn encode(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut body = FORMAT.to_be_bytes().to_vec();
    decamp_pack::append(&mut body, value).map_err(io::Error::other)?;
    let length = u32::try_from(body.len()).map_err(io::Error::other)?;
    Ok([&length.to_be_bytes()[..], &crc32fast::hash(&body).to_be_bytes(), &body].concat())
}

/// The format and payload of the first entry, if it is whole, and what follows it.
fn split_entry(bytes: &[u8]) -> Option<(u32, &[u8], &[u8])> {
    let (length, bytes) = bytes.split_first_chunk()?;
    let (checksum, bytes) = bytes.split_first_chunk()?;
    let (body, rest) = bytes.split_at_checked(u32::from_be_bytes(*length) as usize)?;
    let (format, payload) = body.split_first_chunk()?;
    let is_whole = crc32fast::hash(body) == u32::from_be_bytes(*checksum);
    is_whole.then_some((u32::from_be_bytes(*format), payload, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn journal() -> (tempfile::TempDir, Journal) {
        let dir = tempfile::tempdir().unwrap();
        let journal = Journal::new(dir.path().join("value"));
        (dir, journal)
    }

    #[test]
    fn wherever_the_file_is_torn_the_last_whole_entry_stands_and_saving_goes_on() {
        let (_dir, journal) = journal();
        let (first, second) = (encode(&"first").unwrap(), encode(&"second").unwrap());
        for cut in 0..second.len() {
            for padding in [0, 64] {
                let torn = [&first, &second[..cut], &vec![0; padding]].concat();
                fs::write(journal.path(), torn).unwrap();
                assert_eq!(journal.load::<String>().unwrap().unwrap(), "first");
                journal.save(&"third").unwrap();
                assert_eq!(journal.load::<String>().unwrap().unwrap(), "third");
            }
        }
    }

    #[test]
    fn the_file_stays_small() {
        let (_dir, journal) = journal();
        for round in 0..20 {
            journal.save(&(round, "x".repeat(50_000))).unwrap();
            assert_eq!(journal.load::<(u32, String)>().unwrap().unwrap().0, round);
        }
        assert!(fs::metadata(journal.path()).unwrap().len() < 2 * COMPACT_AT);
    }

    #[test]
    fn a_newer_format_is_refused() {
        let (_dir, journal) = journal();
        let body = (FORMAT + 1).to_be_bytes();
        let entry = [4u32.to_be_bytes(), crc32fast::hash(&body).to_be_bytes(), body].concat();
        fs::write(journal.path(), entry).unwrap();
        assert!(matches!(journal.load::<()>(), Err(Error::NewerFormat { .. })));
    }
}
