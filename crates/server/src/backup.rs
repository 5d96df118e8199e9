//! The snapshots that operators save and restore.
//!
//! ```text
//! file = "DCMPSNAP", version (u32, little-endian), the state's records, "DCMP-END", SHA-256 of all that
//! ```

use std::io::{self, Write};

use bytes::Bytes;
use decamp_model::{ClusterId, Index, Timestamp, UploadId};
use decamp_state::{Command, Receipt, Refusal, Restore, State};
use sha2::{Digest, Sha256};

use crate::{Server, WriteError};

const MAGIC: &[u8; 8] = b"DCMPSNAP";
const END: &[u8; 8] = b"DCMP-END";
const VERSION: u32 = 1;
const GZIP: &[u8] = &[0x1f, 0x8b];
/// Small enough that other writes get their turn between two pieces.
const PIECE_BYTES: usize = 256 * 1024;

/// Why a file cannot be restored.
#[derive(Debug, thiserror::Error)]
pub enum Unusable {
    #[error("this is not a Decamp snapshot")]
    Foreign,
    #[error(
        "this is a gzip archive, as Nomad's snapshots are, and Decamp reads only its own; unpack \
         it if it is Decamp's, or else submit the jobs again"
    )]
    Nomad,
    #[error(
        "the snapshot has format version {0}, and this version of Decamp reads up to {VERSION}; \
         run a newer version"
    )]
    Newer(u32),
    #[error("the snapshot is truncated: its end is missing; use another copy")]
    Truncated,
    #[error("the snapshot is damaged: its checksum does not match; use another copy")]
    Damaged,
    #[error("the snapshot cannot be read: {0}")]
    Unreadable(io::Error),
}

/// A file that has been read to its end, and found sound.
#[derive(Debug)]
pub struct Backup {
    records: Bytes,
    pub summary: Summary,
}

#[derive(Debug)]
pub struct Summary {
    pub version: u32,
    pub cluster: Option<ClusterId>,
    pub index: Index,
    /// Of the last write.
    pub time: Timestamp,
    /// How many records it has of each kind.
    pub counts: Vec<(&'static str, usize)>,
}

impl Backup {
    /// Writes the file, and returns its SHA-256. Equal states give equal files.
    pub fn write(state: &State, to: &mut dyn Write) -> io::Result<[u8; 32]> {
        let mut file = Hashing { to, hash: Sha256::new() };
        file.write_all(MAGIC)?;
        file.write_all(&VERSION.to_le_bytes())?;
        state.without_upload().write_to(&mut file)?;
        file.write_all(END)?;
        let checksum = file.hash.clone().finalize();
        file.write_all(&checksum)?;
        file.flush()?;
        Ok(file.hash.finalize().into())
    }

    pub fn read(file: &Bytes) -> Result<Self, Unusable> {
        let rest = file.strip_prefix(MAGIC).ok_or(match file.starts_with(GZIP) {
            true => Unusable::Nomad,
            false => Unusable::Foreign,
        })?;
        let (version, rest) = rest.split_first_chunk().ok_or(Unusable::Truncated)?;
        let version = u32::from_le_bytes(*version);
        if version > VERSION {
            return Err(Unusable::Newer(version));
        }
        let (rest, checksum) = rest.split_last_chunk::<32>().ok_or(Unusable::Truncated)?;
        let records = rest.strip_suffix(END).ok_or(Unusable::Truncated)?;
        if Sha256::digest(&file[..file.len() - checksum.len()])[..] != checksum[..] {
            return Err(Unusable::Damaged);
        }
        let state = State::read_from(&mut &*records).map_err(Unusable::Unreadable)?;
        let summary = Summary {
            version,
            cluster: state.cluster(),
            index: state.index(),
            time: state.time(),
            counts: state.counts(),
        };
        Ok(Self { records: file.slice_ref(records), summary })
    }
}

impl Server {
    /// Replaces the state on every server, whole or not at all. For the leader only.
    ///
    /// Run it to its end: the servers hold abandoned pieces until the next restore or tenure.
    pub async fn restore(&self, backup: Backup) -> Result<Receipt, WriteError> {
        let (upload, records) = (UploadId::random(), backup.records);
        let send = |step| self.write(Command::Restore(upload, step));
        send(Restore::Begin).await?;
        for piece in records.chunks(PIECE_BYTES) {
            send(Restore::Piece(records.slice_ref(piece))).await?;
        }
        let finished = send(Restore::Finish).await;
        if let Err(WriteError::Refused(Refusal::BadSnapshot(_))) = finished {
            // A refused command changes nothing, so an empty upload must displace the pieces.
            send(Restore::Begin).await?;
        }
        finished
    }
}

struct Hashing<'a> {
    to: &'a mut dyn Write,
    hash: Sha256,
}

impl Write for Hashing<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.to.write(bytes)?;
        self.hash.update(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.to.flush()
    }
}

#[cfg(test)]
mod tests {
    use decamp_model::IdSource;
    use decamp_state::Entry;

    use super::*;

    fn file() -> Vec<u8> {
        let (mut state, mut file) = (State::default(), Vec::new());
        let (at, ids) = (Timestamp::default(), IdSource::random());
        state.apply(1, Entry { at, ids, commands: vec![Command::Found] });
        let digest = Backup::write(&state, &mut file).unwrap();
        assert_eq!(digest[..], Sha256::digest(&file)[..]);
        file
    }

    fn read(file: &[u8]) -> Result<Backup, Unusable> {
        Backup::read(&Bytes::copy_from_slice(file))
    }

    #[test]
    fn every_cut_and_every_changed_byte_is_noticed() {
        let file = file();
        assert!(read(&file).unwrap().summary.counts.contains(&("Namespaces", 1)));
        for length in MAGIC.len()..file.len() {
            assert!(matches!(read(&file[..length]), Err(Unusable::Truncated)), "{length}");
        }
        for position in 0..file.len() {
            let mut damaged = file.clone();
            damaged[position] ^= 1;
            assert!(read(&damaged).is_err(), "{position}");
        }
    }

    #[test]
    fn a_file_of_another_kind_or_version_is_named() {
        let mut newer = file();
        newer[MAGIC.len()] += 1;
        assert!(matches!(read(&newer), Err(Unusable::Newer(version)) if version == VERSION + 1));
        assert!(matches!(read(b"\x1f\x8b\x08"), Err(Unusable::Nomad)));
        assert!(matches!(read(b""), Err(Unusable::Foreign)));
    }
}
