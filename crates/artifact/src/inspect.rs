//! Judges a tree of files while it is still private, and gives it its modes and its owner.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, lchown};
use std::path::{Component, Path, PathBuf};

use nix::unistd::User;
use tokio_util::sync::CancellationToken;

use crate::Limits;
use crate::error::{Error, Result};

pub(crate) const DEEPEST: usize = 128;

/// What has been used of the limits.
pub(crate) struct Budget {
    bytes: u64,
    most_bytes: u64,
    entries: u64,
    most_entries: u64,
    implied: u64,
    abandoned: CancellationToken,
}

impl Budget {
    pub fn new(limits: &Limits, abandoned: CancellationToken) -> Self {
        let (most_bytes, most_entries) = (limits.unpacked_bytes, limits.files);
        Self { bytes: 0, most_bytes, entries: 0, most_entries, implied: 0, abandoned }
    }

    /// Starts again, with no limit on the number of files.
    pub fn for_bytes_only(self) -> Self {
        Self { bytes: 0, entries: 0, most_entries: 0, ..self }
    }

    pub fn count_bytes(&mut self, count: u64) -> Result<()> {
        self.bytes = self.bytes.saturating_add(count);
        self.check(self.bytes, self.most_bytes, "decompression_size_limit", "bytes")
    }

    pub fn count_entry(&mut self) -> Result<()> {
        self.entries += 1;
        self.check(self.entries, self.most_entries, "decompression_file_count_limit", "files")
    }

    /// Directories that an archive names only in the paths of its entries. They are counted apart,
    /// so that an archive with as many entries as the limit allows may still have some.
    pub fn count_implied(&mut self, count: usize) -> Result<()> {
        self.implied += count as u64;
        self.check(self.implied, self.most_entries, "decompression_file_count_limit", "directories")
    }

    fn check(&self, used: u64, most: u64, setting: &str, unit: &str) -> Result<()> {
        if most > 0 && used > most {
            Err(Error::lasting(format_args!("it is over the client's {setting} of {most} {unit}")))
        } else if self.abandoned.is_cancelled() {
            Err(Error::passing("it is no longer wanted"))
        } else {
            Ok(())
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Owner {
    pub uid: u32,
    pub gid: u32,
}

impl Owner {
    pub fn named(name: &str) -> Result<Option<Self>> {
        if name.is_empty() {
            return Ok(None);
        }
        let user = match name.parse::<u32>() {
            Ok(uid) => User::from_uid(uid.into())?,
            Err(_) => User::from_name(name)?,
        };
        let user =
            user.ok_or_else(|| Error::lasting(format!("chown: there is no user {name:?}")))?;
        Ok(Some(Self { uid: user.uid.as_raw(), gid: user.gid.as_raw() }))
    }
}

/// The directory that `//subdir` names. A part may hold one `*`, if that fits one directory only.
pub(crate) fn descend(mut directory: PathBuf, subdir: &str) -> Result<PathBuf> {
    for part in subdir.split('/').filter(|part| !matches!(*part, "" | ".")) {
        let fits = |name: &str| match part.split_once('*') {
            Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
            None => name == part,
        };
        let mut found = Vec::new();
        for entry in fs::read_dir(&directory)? {
            let entry = entry?;
            if entry.file_type()?.is_dir() && fits(&entry.file_name().to_string_lossy()) {
                found.push(entry.path());
            }
        }
        let count = found.len();
        [directory] = <[_; 1]>::try_from(found).map_err(|_| {
            Error::lasting(format_args!("{subdir:?} names {count} directories in it, and not one"))
        })?;
    }
    Ok(directory)
}

/// `depth` is how far beneath the allocation's directory the content of `directory` will lie.
pub(crate) fn inspect(
    directory: &Path,
    depth: usize,
    owner: Option<Owner>,
    budget: &mut Budget,
) -> Result<()> {
    if depth > DEEPEST {
        return Err(Error::lasting(format_args!("a path is over {DEEPEST} levels deep")));
    }
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        let (path, metadata) = (entry.path(), entry.metadata()?);
        budget.count_entry()?;
        if metadata.is_dir() {
            fs::set_permissions(&path, Permissions::from_mode(0o755))?;
            inspect(&path, depth + 1, owner, budget)?;
        } else if metadata.is_symlink() {
            let (name, target) = (entry.file_name(), fs::read_link(&path)?);
            if !stays_inside(&target, depth) {
                return Err(Error::lasting(format_args!(
                    "the symlink {name:?} to {target:?} may lead outside the allocation's directory"
                )));
            }
        } else {
            budget.count_bytes(metadata.len())?;
        }
        if let Some(Owner { uid, gid }) = owner {
            lchown(&path, Some(uid), Some(gid))
                .map_err(|error| Error::lasting(format_args!("chown: {error}")))?;
        }
    }
    Ok(())
}

/// After a name, which may be another link, no one can tell where `..` leads. So it must come first.
fn stays_inside(target: &Path, depth: usize) -> bool {
    let parts = || target.components().filter(|part| *part != Component::CurDir);
    let ups = parts().take_while(|part| *part == Component::ParentDir).count();
    ups <= depth && parts().skip(ups).all(|part| matches!(part, Component::Normal(_)))
}
