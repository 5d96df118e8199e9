//! The directory through which an agent finds a task: a socket and an exit file.
//!
//! Invariant: the socket accepts connections for as long as the task runs or may yet start. The
//! agent binds it before it asks for a shim, and then hands over the descriptor, which the kernel
//! keeps open in transit. So whoever finds the socket dead can take the exit file as final.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{Flock, FlockArg};
use tokio::net::UnixStream;

use crate::protocol::{self, Record};

pub const SOCKET: &str = "shim.sock";
pub const EXIT_FILE: &str = "exit";

/// A short path to an open file. A socket's address has room for only 107 bytes.
pub fn path_of(file: &impl AsRawFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// The sole right to launch in a directory, until it is dropped.
pub struct Claim(Flock<File>);

impl Claim {
    /// Creates the directory if it is missing. Nothing, if another launch has the claim.
    pub fn take(path: &Path) -> io::Result<Option<Self>> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        match Flock::lock(File::open(path)?, FlockArg::LockExclusiveNonblock) {
            Ok(dir) => Ok(Some(Self(dir))),
            Err((_, Errno::EWOULDBLOCK)) => Ok(None),
            Err((_, errno)) => Err(errno.into()),
        }
    }

    /// Forgets the earlier run, which must have ended, and returns the socket for the next shim.
    pub fn bind_afresh(self) -> io::Result<UnixListener> {
        let dir = path_of(&*self.0);
        for name in [EXIT_FILE, SOCKET] {
            if_present(fs::remove_file(dir.join(name)))?;
        }
        let listener = UnixListener::bind(dir.join(SOCKET))?;
        fs::set_permissions(dir.join(SOCKET), Permissions::from_mode(0o600))?;
        Ok(listener)
    }
}

/// Connects to the directory's socket, if it is alive.
pub async fn connect(path: &Path) -> io::Result<Option<UnixStream>> {
    use ErrorKind::{ConnectionRefused, ConnectionReset};
    let Some(dir) = if_present(File::open(path))? else { return Ok(None) };
    match UnixStream::connect(path_of(&dir).join(SOCKET)).await {
        Err(error) if matches!(error.kind(), ConnectionRefused | ConnectionReset) => Ok(None),
        other => if_present(other),
    }
}

/// What a shim that has gone left behind.
pub fn read_record(path: &Path) -> io::Result<Option<Record>> {
    match if_present(fs::read(path.join(EXIT_FILE)))? {
        None => Ok(None),
        // The file is not synced, so a power cut can leave it empty or zeroed.
        Some(bytes) if bytes.iter().all(|byte| *byte == 0) => Ok(Some(Record::Starting)),
        Some(bytes) => protocol::receive(&bytes[..]).map(Some),
    }
}

pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
