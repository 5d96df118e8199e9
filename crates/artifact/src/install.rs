//! Moves a finished tree into the allocation's directory.
//!
//! Invariant: a running task may plant symlinks there at any time, so each directory is opened from
//! its parent's descriptor, and no link is followed.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Permissions};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown, lchown, symlink};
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
        if content.metadata()?.dev() == directory.metadata()?.dev() {
            return merge(content, &directory, Pass::Move);
        }
        // `secrets` may be a small tmpfs, which nothing can be renamed into from outside.
        let mut builder = tempfile::Builder::new();
        let builder = builder.prefix(".artifact-").permissions(Permissions::from_mode(0o700));
        let stage = builder.tempdir_in(path_of(&directory))?;
        let private = enter(&directory, stage.path().file_name().unwrap_or_default())?;
        let made = private.metadata()?;
        if made.uid() != nix::unistd::geteuid().as_raw() || made.mode() & 0o077 != 0 {
            return Err(Error::passing("a task has replaced the directory that it is copied to"));
        }
        copy(content, &path_of(&private))?;
        merge(&path_of(&private), &directory, Pass::Move)
    }
}

/// A path that leads to this directory, whatever has become of its name.
fn path_of(directory: &File) -> PathBuf {
    format!("/proc/self/fd/{}", directory.as_raw_fd()).into()
}

/// Between two private directories.
fn copy(from: &Path, to: &Path) -> std::io::Result<()> {
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (from, to, metadata) = (entry.path(), to.join(entry.file_name()), entry.metadata()?);
        if metadata.is_dir() {
            fs::create_dir(&to)?;
            fs::set_permissions(&to, metadata.permissions())?;
            copy(&from, &to)?;
        } else if metadata.is_symlink() {
            symlink(fs::read_link(from)?, &to)?;
        } else {
            fs::copy(from, &to)?;
        }
        lchown(to, Some(metadata.uid()), Some(metadata.gid()))?;
    }
    Ok(())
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
            (true, Some(_)) => {
                let inner = enter(to, &name)?;
                if inner.metadata()?.dev() != to.metadata()?.dev() {
                    return Err(Error::lasting(format_args!(
                        "{name:?} is a mount; make it the destination of an artifact of its own"
                    )));
                }
                merge(&entry.path(), &inner, pass)?;
            }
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
