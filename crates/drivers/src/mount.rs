//! Linux's calls for mounts that are held by descriptor, and what it tells about a mount.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use decamp_model::job::Propagation;
use nix::NixPath;
use nix::errno::Errno;

/// From `<linux/mount.h>`.
pub const READ_ONLY: u64 = 0x1;
pub const NO_DEVICES: u64 = 0x4;
const OPEN_TREE_CLONE: libc::c_int = 0x1;
const BETWEEN_DESCRIPTORS: libc::c_int = 0x4 | 0x40;

/// Tells one mount from another, even from a bind mount of the same file system.
pub fn mount_id(file: &impl AsRawFd) -> io::Result<u64> {
    let info = fs::read_to_string(format!("/proc/self/fdinfo/{}", file.as_raw_fd()))?;
    let id = info.lines().find_map(|line| line.strip_prefix("mnt_id:")?.trim().parse().ok());
    id.ok_or_else(|| io::Error::other("the kernel does not tell which mount it is on"))
}

/// Whether a bind mount of `path` could pass mounts on in that way.
pub fn propagates(path: &Path, wanted: Propagation) -> io::Result<bool> {
    let id = mount_id(&File::options().read(true).custom_flags(libc::O_PATH).open(path)?)?;
    let table = fs::read("/proc/self/mountinfo")?;
    Ok(allows(&String::from_utf8_lossy(&table), id, wanted))
}

fn allows(mountinfo: &str, id: u64, wanted: Propagation) -> bool {
    let prefix = format!("{id} ");
    let line = mountinfo.lines().find(|line| line.starts_with(&prefix)).unwrap_or_default();
    line.split(' ').skip(6).take_while(|field| *field != "-").any(|tag| {
        tag.starts_with("shared:")
            || (tag.starts_with("master:") && wanted == Propagation::HostToTask)
    })
}

/// A bind mount of `path` and of the mounts beneath it, which is attached nowhere yet.
#[expect(unsafe_code)]
pub fn copy_tree(dir: &impl AsRawFd, path: &OsStr) -> nix::Result<OwnedFd> {
    let flags = OPEN_TREE_CLONE | libc::O_CLOEXEC | libc::AT_RECURSIVE | libc::AT_EMPTY_PATH;
    let fd = path.with_nix_path(|path| {
        // SAFETY: the path is a C string that outlives the call.
        unsafe { libc::syscall(libc::SYS_open_tree, dir.as_raw_fd(), path.as_ptr(), flags) }
    })?;
    // SAFETY: the kernel has just opened it for this process.
    Errno::result(fd).map(|fd| unsafe { OwnedFd::from_raw_fd(fd as RawFd) })
}

#[expect(unsafe_code)]
pub fn attach(tree: &OwnedFd, point: &OwnedFd) -> nix::Result<()> {
    let (from, to, here) = (tree.as_raw_fd(), point.as_raw_fd(), c"".as_ptr());
    // SAFETY: both paths are a static C string.
    let done =
        unsafe { libc::syscall(libc::SYS_move_mount, from, here, to, here, BETWEEN_DESCRIPTORS) };
    Errno::result(done).map(drop)
}

/// Adds restrictions to a mount and to all beneath it.
pub fn restrict_tree(tree: &OwnedFd, flags: u64, propagation: Propagation) -> nix::Result<()> {
    let kind = match propagation {
        Propagation::Private => 1 << 18,
        Propagation::HostToTask => 1 << 19,
        // A copy begins as its source's peer.
        Propagation::Bidirectional => 0,
    };
    set_attributes(tree.as_raw_fd(), libc::AT_RECURSIVE, [flags, 0, kind, 0])
}

/// Makes one mount read-only, and not those beneath it.
pub fn seal(mount: &OwnedFd) -> nix::Result<()> {
    set_attributes(mount.as_raw_fd(), 0, [READ_ONLY, 0, 0, 0])
}

/// Whether this process may use these calls. It names no mount, and so changes none.
pub fn probe() -> nix::Result<()> {
    match set_attributes(-1, 0, [READ_ONLY, 0, 0, 0]) {
        Err(Errno::EBADF) => Ok(()),
        other => other,
    }
}

/// `attributes` is a `struct mount_attr`: what to set, what to clear, the propagation, an id map.
#[expect(unsafe_code)]
fn set_attributes(mount: RawFd, flags: libc::c_int, attributes: [u64; 4]) -> nix::Result<()> {
    let (flags, size) = (flags | libc::AT_EMPTY_PATH, size_of_val(&attributes));
    // SAFETY: the kernel reads a static C string, and `size` bytes of the array.
    let done = unsafe {
        libc::syscall(libc::SYS_mount_setattr, mount, c"".as_ptr(), flags, &attributes, size)
    };
    Errno::result(done).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_shared_mount_propagates_both_ways() {
        let table = "1 0 8:1 / / rw shared:1 - ext4 a rw\n\
            12 1 8:2 / /a rw master:3 - ext4 b rw\n\
            2 1 8:3 / /b rw - ext4 shared:1 rw";
        let ways = [Propagation::HostToTask, Propagation::Bidirectional];
        let allowed = [1, 12, 2].map(|id| ways.map(|way| allows(table, id, way)));
        assert_eq!(allowed, [[true, true], [true, false], [false, false]]);
    }
}
