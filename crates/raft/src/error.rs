//! What can go wrong, and the record of the failure that stopped this server.

use std::io;
use std::path::{Path, PathBuf};

use tokio::sync::watch;

use crate::{MAX_ENTRY, ServerId};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(
        "{path} is damaged: {cause}. If the other servers are healthy, move this server's Raft \
         directory away and start it again to copy their state; otherwise restore a backup"
    )]
    Damaged { path: PathBuf, cause: String },
    #[error(
        "{path} has format version {found}, which this release cannot read; run the one that wrote it"
    )]
    Format { path: PathBuf, found: u32 },
    #[error(
        "cannot {action} {path}: {cause}; check the disk's space and permissions, then start again"
    )]
    Disk { action: &'static str, path: PathBuf, cause: String },
    #[error("another agent is using {0}; stop it, or choose another data directory")]
    InUse(PathBuf),
    #[error("cannot apply log entry {index}: {cause}")]
    Apply { index: u64, cause: String },
    #[error("this server is not the leader")]
    NotLeader,
    #[error("this server already belongs to a cluster")]
    AlreadyInitialized,
    #[error("server {0} is not a member of the cluster")]
    NoSuchMember(ServerId),
    #[error("leadership was lost, so the change may or may not take effect")]
    Unknown,
    /// The request cannot be met as things stand.
    #[error("{0}")]
    Refused(String),
    #[error("Raft has stopped: {0}")]
    Stopped(String),
}

impl Error {
    pub(crate) fn damaged(path: &Path, cause: impl ToString) -> Self {
        Self::Damaged { path: path.to_owned(), cause: cause.to_string() }
    }

    /// For `map_err` on a file operation.
    pub(crate) fn disk(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Disk { action, path: path.to_owned(), cause: cause.to_string() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProposeError {
    /// The entry was not logged and will never be applied: it is safe to send it to the leader.
    #[error("this server is not the leader")]
    NotLeader,
    /// The entry was logged, and the next leader may or may not commit it.
    #[error("leadership was lost, so the write may or may not take effect")]
    Unknown,
    /// The entry is over [`MAX_ENTRY`], and was not logged.
    #[error("a write of {0} bytes is over the limit of {MAX_ENTRY}")]
    TooLarge(usize),
    /// This server has shut down or failed. An entry that was in flight may yet be applied.
    #[error("{0}")]
    Stopped(String),
}

/// The first fatal error, kept whole, as openraft hands back only its own rendering of it.
#[derive(Clone, Default)]
pub(crate) struct Failure(watch::Sender<Option<Error>>);

impl Failure {
    /// Records the error, and returns it in the form that openraft takes.
    pub(crate) fn raise(&self, error: Error) -> io::Error {
        self.0.send_modify(|first| {
            first.get_or_insert_with(|| error.clone());
        });
        io::Error::other(error)
    }

    pub(crate) fn get(&self) -> Option<Error> {
        self.0.borrow().clone()
    }

    pub(crate) async fn wait(&self) -> Error {
        let mut changes = self.0.subscribe();
        loop {
            if let Some(error) = self.get() {
                return error;
            }
            // `self` is a sender, so the channel cannot close.
            let _ = changes.changed().await;
        }
    }
}
