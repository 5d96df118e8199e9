//! File systems, and the room left on them.

use std::path::Path;

use nix::sys::statvfs::statvfs;
use serde::{Deserialize, Serialize};

use crate::{Error, percent, read};

/// Sizes are in bytes. Room that is kept for root is neither used nor available.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct DiskStats {
    pub available: u64,
    pub device: String,
    pub inodes_used_percent: f64,
    pub mountpoint: String,
    pub size: u64,
    pub used: u64,
    pub used_percent: f64,
}

/// Of the file system that holds `dir`. The device and the mount point are left empty.
#[allow(clippy::useless_conversion, reason = "these counts are narrower on 32-bit machines")]
pub fn disk_usage(dir: &Path) -> Result<DiskStats, Error> {
    let stats = statvfs(dir).map_err(|errno| Error::unreadable(dir, errno))?;
    let bytes = |blocks| u64::from(blocks).saturating_mul(stats.fragment_size().into());
    let used = bytes(stats.blocks().saturating_sub(stats.blocks_free()));
    let available = bytes(stats.blocks_available());
    let inodes = u64::from(stats.files());
    Ok(DiskStats {
        available,
        inodes_used_percent: percent(inodes.saturating_sub(stats.files_free().into()), inodes),
        size: bytes(stats.blocks()),
        used,
        used_percent: percent(used, used.saturating_add(available)),
        ..DiskStats::default()
    })
}

/// Every local disk that this user may look at. A network mount could hang, and is not asked.
pub fn sample() -> Result<Vec<DiskStats>, Error> {
    let filesystems = read("/proc/filesystems", |text| Some(text.to_owned()))?;
    let local = mounts()?.into_iter().filter(|mount| is_local(&mount.kind, &filesystems));
    let disks = local.filter_map(|Mount { device, point, .. }| {
        let usage = disk_usage(point.as_ref()).ok()?;
        Some(DiskStats { device, mountpoint: point, ..usage })
    });
    Ok(disks.collect())
}

/// The device that holds `dir`.
pub fn volume(dir: &Path) -> Result<Option<String>, Error> {
    let dir = dir.canonicalize().map_err(|cause| Error::unreadable(dir, cause))?;
    Ok(holder(mounts()?, &dir).map(|mount| mount.device))
}

struct Mount {
    device: String,
    point: String,
    kind: String,
}

fn mounts() -> Result<Vec<Mount>, Error> {
    read("/proc/self/mounts", parse_mounts)
}

fn parse_mounts(table: &str) -> Option<Vec<Mount>> {
    let mounts = table.lines().map(|line| {
        let mut words = line.split(' ').map(unescape);
        Some(Mount { device: words.next()?, point: words.next()?, kind: words.next()? })
    });
    mounts.collect()
}

fn unescape(word: &str) -> String {
    word.replace("\\040", " ").replace("\\011", "\t").replace("\\012", "\n").replace("\\134", "\\")
}

/// Of two mounts on one point, the later hides the earlier.
fn holder(mounts: Vec<Mount>, dir: &Path) -> Option<Mount> {
    mounts.into_iter().filter(|it| dir.starts_with(&it.point)).max_by_key(|it| it.point.len())
}

/// The kernel marks the kinds that need no block device with `nodev`, and ZFS among them.
fn is_local(kind: &str, filesystems: &str) -> bool {
    kind == "zfs" || filesystems.lines().any(|line| line.strip_prefix('\t') == Some(kind))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_directory_belongs_to_the_innermost_and_latest_mount() {
        let table = "/dev/a / ext4 rw 0 0\n/dev/b /my\\040data xfs rw 0 0\n\
                     /dev/c /my\\040data xfs rw 0 0\n";
        let device = |dir| holder(parse_mounts(table).unwrap(), Path::new(dir)).unwrap().device;
        assert_eq!(device("/my data/alloc"), "/dev/c");
        assert_eq!(device("/my database"), "/dev/a");
    }

    #[test]
    fn only_file_systems_on_a_device_are_local() {
        let filesystems = "nodev\tproc\n\text4\nnodev\tnfs4\nnodev\tzfs\n";
        let local = ["proc", "ext4", "nfs4", "zfs"].map(|kind| is_local(kind, filesystems));
        assert_eq!(local, [false, true, false, true]);
    }
}
