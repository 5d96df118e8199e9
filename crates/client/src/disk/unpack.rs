//! Turns a tar archive into files, and does not trust it.
//!
//! Invariant: everything is made anew, in a directory that is one of the disk's parts or that the
//! archive itself has made. So no path leads through a symlink.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{PermissionsExt, lchown, symlink};
use std::path::{Component, Path, PathBuf};

use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;
use tar::{Archive, Entry, EntryType, Header};

use crate::error::at;

/// `parts` exist under `root`, and are empty. What lies outside them, such as the files of a task
/// that the group no longer has, is left out. Returns the size of the files.
pub fn unpack(stream: impl Read, root: &Path, parts: &[PathBuf]) -> io::Result<u64> {
    let mut tree = Tree { root, parts, dirs: BTreeMap::new(), bytes: 0 };
    for entry in Archive::new(Unending(stream)).entries()? {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        if parts.iter().any(|part| path.starts_with(part)) {
            tree.add(&path, &mut entry).map_err(at(&path))?;
        }
    }
    // Last and from the inside out, as filling a directory needs its mode and changes its time.
    for (path, attributes) in tree.dirs.iter().rev() {
        attributes.apply(&root.join(path)).map_err(at(path))?;
    }
    Ok(tree.bytes)
}

struct Tree<'a> {
    root: &'a Path,
    parts: &'a [PathBuf],
    dirs: BTreeMap<PathBuf, Attributes>,
    bytes: u64,
}

impl Tree<'_> {
    fn add(&mut self, path: &Path, entry: &mut Entry<'_, impl Read>) -> io::Result<()> {
        let attributes = Attributes::of(entry.header())?;
        match (entry.header().entry_type(), entry.link_name()?.map(PathBuf::from)) {
            (EntryType::Directory, _) => {
                if !self.parts.iter().any(|part| part == path) {
                    fs::create_dir(self.place(path)?)?;
                }
                self.dirs.insert(path.to_owned(), attributes);
                Ok(())
            }
            (EntryType::Regular, _) => {
                let place = self.place(path)?;
                self.bytes += io::copy(entry, &mut File::create_new(&place)?)?;
                attributes.apply(&place)
            }
            (EntryType::Symlink, Some(target)) => {
                let place = self.place(path)?;
                symlink(target, &place)?;
                attributes.apply(&place)
            }
            (EntryType::Link, Some(first)) => fs::hard_link(self.place(&first)?, self.place(path)?),
            (kind, _) => Err(io::Error::other(format!("a disk has no entry of type {kind:?}"))),
        }
    }

    fn place(&self, path: &Path) -> io::Result<PathBuf> {
        let is_plain = path.components().all(|part| matches!(part, Component::Normal(_)));
        if is_plain && path.parent().is_some_and(|parent| self.dirs.contains_key(parent)) {
            Ok(self.root.join(path))
        } else {
            Err(io::Error::other(format!("{path:?} is in no directory of the disk")))
        }
    }
}

struct Attributes {
    owner: (u32, u32),
    /// A symlink has none, and setting it would follow the link.
    mode: Option<u32>,
    modified: TimeSpec,
}

impl Attributes {
    fn of(header: &Header) -> io::Result<Self> {
        let id = |id: u64| u32::try_from(id).map_err(io::Error::other);
        Ok(Self {
            owner: (id(header.uid()?)?, id(header.gid()?)?),
            mode: Some(header.mode()?).filter(|_| !header.entry_type().is_symlink()),
            modified: TimeSpec::new(header.mtime()?.try_into().map_err(io::Error::other)?, 0),
        })
    }

    /// The owner comes first, as changing it clears the set-id bits.
    fn apply(&self, path: &Path) -> io::Result<()> {
        let is_root = nix::unistd::geteuid().is_root();
        if is_root {
            lchown(path, Some(self.owner.0), Some(self.owner.1))?;
        }
        if let Some(mode) = self.mode {
            // Those bits must not pass to another owner.
            let kept = if is_root { 0o7777 } else { 0o1777 };
            fs::set_permissions(path, Permissions::from_mode(mode & kept))?;
        }
        let time = &self.modified;
        Ok(utimensat(AT_FDCWD, path, time, time, UtimensatFlags::NoFollowSymlink)?)
    }
}

/// Reading stops at an archive's end mark, so a stream that ends has been cut.
struct Unending<R>(R);

impl<R: Read> Read for Unending<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if !buffer.is_empty() => {
                Err(io::Error::new(ErrorKind::UnexpectedEof, "the stream was cut short"))
            }
            count => Ok(count),
        }
    }
}
