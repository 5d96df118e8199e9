//! What can go wrong for the client's callers.

use std::io;
use std::path::{Path, PathBuf};

use decamp_model::AllocId;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("another agent is using {0:?}; give each agent a data directory of its own")]
    Locked(PathBuf),
    #[error("{path:?} has format {format}, which a later Decamp wrote; run that version again")]
    NewerFormat { path: PathBuf, format: u32 },
    #[error("cannot understand {path:?}: {cause}; move it away to start without it")]
    Unreadable { path: PathBuf, cause: String },
    #[error(transparent)]
    Host(#[from] decamp_host::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

#[derive(Debug, thiserror::Error)]
pub enum CollectError {
    #[error("this node has no allocation {0}")]
    Unknown(AllocId),
    #[error("allocation {0} has not ended; stop it first")]
    NotEnded(AllocId),
    #[error("a successor may need the disk of allocation {0}; the servers have not released it")]
    Kept(AllocId),
    #[error("cannot delete an allocation's files: {0}")]
    Io(#[from] io::Error),
}

/// Adds the file's name to an error.
pub fn at(path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
