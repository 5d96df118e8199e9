//! The Raft directory.
//!
//! ```text
//! server-id          who this server is
//! 0000000001.log …   the log and the vote, in segments that are only ever appended to
//! progress           how far the log is synced and committed; a hint that is never synced itself
//! snapshot           the machine's state at one index
//! ```
//!
//! Every file is a versioned header and checksummed frames (see `format`).

mod format;
mod index;
mod log;
mod recover;
mod rescue;
mod segment;
mod snapshot;
#[cfg(test)]
mod suite;
mod writer;

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use uuid::Uuid;

pub(crate) use self::log::Log;
pub use self::rescue::make_sole_voter;
pub(crate) use self::snapshot::{SnapshotFile, Snapshots};
use crate::error::Failure;
use crate::{Error, ServerId};

const ID_FILE: &str = "server-id";

pub(crate) struct Storage {
    pub(crate) id: ServerId,
    pub(crate) log: Log,
    pub(crate) snapshots: Arc<Snapshots>,
}

/// Runs file operations off the async threads.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work)
        .await
        .unwrap_or_else(|cause| Err(Error::Stopped(cause.to_string())))
}

pub(crate) async fn open(dir: PathBuf, failure: Failure) -> Result<Storage, Error> {
    blocking(move || {
        let lock = lock(&dir)?;
        format::remove_temporaries(&dir)?;

        let id_path = dir.join(ID_FILE);
        let stored_id = format::read_small(&id_path)?;
        let (index, writer) = recover::log(&dir, stored_id.is_none(), lock)?;
        let snapshots = Snapshots::open(&dir)?;
        let covered = snapshots.current().and_then(|file| file.meta.last_log_id);
        if index.purged > covered {
            let cause = "it is missing, or older than the start of the log";
            return Err(Error::damaged(&snapshots.path(), cause));
        }
        // The id is written last, so a directory that has one has a log as well.
        let id = match stored_id {
            Some(id) => id,
            None if index.vote.is_some() || index.last().is_some() => {
                return Err(Error::damaged(&id_path, "it is missing"));
            }
            None => {
                let id = ServerId(Uuid::new_v4());
                format::create(&id_path, &format::small(&id)?)?;
                id
            }
        };
        Ok(Storage { id, log: Log::start(index, writer, failure), snapshots: Arc::new(snapshots) })
    })
    .await
}

/// Creates the directory, durably and for this user alone, and locks it.
fn lock(dir: &Path) -> Result<File, Error> {
    let dir = std::path::absolute(dir).map_err(Error::disk("find", dir))?;
    let missing: Vec<_> = dir.ancestors().take_while(|path| !path.exists()).collect();
    fs::create_dir_all(&dir).map_err(Error::disk("create", &dir))?;
    if !missing.is_empty() {
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        fs::set_permissions(&dir, private).map_err(Error::disk("protect", &dir))?;
    }
    missing.into_iter().try_for_each(format::sync_parent)?;

    let lock = File::open(&dir).map_err(Error::disk("open", &dir))?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => Err(Error::InUse(dir)),
        Err(TryLockError::Error(cause)) => Err(Error::disk("lock", &dir)(cause)),
    }
}
