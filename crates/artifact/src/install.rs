//! Moves a finished tree into the allocation's directory.
//!
//! Invariant: a running task may plant symlinks there at any time, so each directory is opened from
//! its parent's descriptor, and no link is followed.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, fchown};
use std::path::{Component, Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags, OFlag, openat, renameat};
use nix::sys::stat::{Mode, SFlag, fstatat, mkdirat};

use crate::error::{Error, Result};
use crate::inspect::Owner;

pub(crate) struct Destination {
    alloc_dir: PathBuf,
    /// The path from there.
    parts: Vec<OsString>,
    ends_in_slash: bool,
}

impl Destination {
    /// An absolute path outside of `alloc_dir` is read as an isolated task would see it.
    pub fn new(written: &str, task_dir: &Path, alloc_dir: &Path) -> Result<Self> {
        let outside = || {
            Error::lasting(format!("destination {written:?} is outside the allocation's directory"))
        };
        let path = Path::new(written);
        let path = match (path.strip_prefix(alloc_dir), path.strip_prefix("/")) {
            (Ok(inside), _) => inside.to_owned(),
            (_, Ok(shared)) if shared.starts_with("alloc") => shared.to_owned(),
            (_, rooted) => {
                let task = task_dir.strip_prefix(alloc_dir).map_err(|_| outside())?;
                task.join(rooted.unwrap_or(path))
            }
        };
        let mut parts = Vec::new();
        for part in path.components() {
            match part {
                Component::Normal(name) => parts.push(name.to_owned()),
                Component::ParentDir => drop(parts.pop().ok_or_else(outside)?),
                _ => {}
            }
        }
        Ok(Self { alloc_dir: alloc_dir.to_owned(), parts, ends_in_slash: written.ends_with('/') })
    }

    pub fn alloc_dir(&self) -> &Path {
        &self.alloc_dir
    }

    pub fn depth(&self) -> usize {
        self.parts.len()
    }

    /// Leaves the directory of the file that this names, unless it is written as a directory.
    pub fn take_file_name(&mut self) -> Option<OsString> {
        if self.ends_in_slash { None } else { self.parts.pop() }
    }

    /// Adds what is in `content` to what is there. A file replaces one of its name.
    pub fn install(&self, content: &Path, owner: Option<Owner>) -> Result<()> {
        let mut directory = File::open(&self.alloc_dir)?;
        for name in &self.parts {
            let made = mkdirat(&directory, name.as_os_str(), Mode::S_IRWXU);
            directory = match made {
                Ok(()) | Err(Errno::EEXIST) => enter(&directory, name)?,
                Err(error) => return Err(error.into()),
            };
            if made.is_ok() {
                directory.set_permissions(Permissions::from_mode(0o755))?;
                fchown(&directory, owner.map(|it| it.uid), owner.map(|it| it.gid))?;
            }
        }
        merge(content, &directory, Pass::Rehearse)?;
        merge(content, &directory, Pass::Move)
    }
}

/// The rehearsal finds what is in the way before anything has moved.
#[derive(Clone, Copy, PartialEq)]
enum Pass {
    Rehearse,
    Move,
}

fn merge(from: &Path, to: &File, pass: Pass) -> Result<()> {
    for entry in fs::read_dir(from)?.collect::<Result<Vec<_>, _>>()? {
        let name = entry.file_name();
        let meets_directory = match fstatat(to, name.as_os_str(), AtFlags::AT_SYMLINK_NOFOLLOW) {
            Ok(stat) => Some(stat.st_mode & SFlag::S_IFMT.bits() == SFlag::S_IFDIR.bits()),
            Err(Errno::ENOENT) => None,
            Err(error) => return Err(error.into()),
        };
        match (entry.file_type()?.is_dir(), meets_directory) {
            (true, Some(_)) => merge(&entry.path(), &enter(to, &name)?, pass)?,
            (false, Some(true)) => {
                return Err(Error::lasting(format!(
                    "a directory is in the way of the file {name:?}"
                )));
            }
            _ if pass == Pass::Move => renameat(AT_FDCWD, &entry.path(), to, name.as_os_str())?,
            _ => {}
        }
    }
    Ok(())
}

fn enter(parent: &File, name: &OsStr) -> Result<File> {
    let flags = OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
    match openat(parent, name, flags, Mode::empty()) {
        Ok(directory) => Ok(directory.into()),
        Err(Errno::ENOTDIR | Errno::ELOOP) => Err(Error::lasting(format_args!(
            "a file or a symlink is in the way of the directory {name:?}"
        ))),
        Err(error) => Err(error.into()),
    }
}
