//! A task's memory and CPU limits, on either version of cgroups.
//!
//! Invariant: a shim holds a lock on its task's cgroup from its making to its removal. So one that
//! is not locked has lost its shim, and any agent may [`sweep`] it away.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::sys::statfs::{CGROUP_SUPER_MAGIC, CGROUP2_SUPER_MAGIC, statfs};
use nix::unistd::{Pid, Uid};
use serde::{Deserialize, Serialize};

use crate::exec::Limits;

const ROOT: &str = "/sys/fs/cgroup";
const PARENT: &str = "decamp";
/// A process leaves its cgroup a moment after it has been killed.
const REMOVAL_PAUSE: Duration = Duration::from_millis(5);
const REMOVAL_ATTEMPTS: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Version {
    V1,
    V2,
}

/// A value for a control file.
#[derive(Debug, PartialEq)]
struct Setting {
    hierarchy: &'static str,
    file: &'static str,
    value: u64,
}

impl Version {
    /// The error says what the machine lacks.
    pub fn detect() -> Result<Self, String> {
        let is = |path: &Path, kind| statfs(path).is_ok_and(|it| it.filesystem_type() == kind);
        let root = Path::new(ROOT);
        let (version, missing) = if is(root, CGROUP2_SUPER_MAGIC) {
            let offered = fs::read_to_string(root.join("cgroup.controllers")).unwrap_or_default();
            (Self::V2, missing_controller(|name| offered.split_whitespace().any(|it| it == name)))
        } else {
            (Self::V1, missing_controller(|name| is(&root.join(name), CGROUP_SUPER_MAGIC)))
        };
        missing.map_or(Ok(version), |name| Err(format!("Driver needs the {name} cgroup in {ROOT}")))
    }

    /// Directories in the root. The first is that of memory, and bears the locks.
    fn hierarchies(self) -> &'static [&'static str] {
        match self {
            Self::V1 => &["memory", "cpu"],
            Self::V2 => &[""],
        }
    }

    fn parents(self) -> impl DoubleEndedIterator<Item = PathBuf> {
        self.hierarchies().iter().map(|hierarchy| parent(hierarchy))
    }

    fn memory_parent(self) -> PathBuf {
        parent(self.hierarchies()[0])
    }

    /// As in Nomad, memory is a hard limit that swap does not stretch, and CPU is a share.
    fn settings(self, limits: Limits) -> Vec<Setting> {
        let reserved = u64::from(limits.memory_mb) << 20;
        let (hard, soft) = match u64::try_from(limits.memory_max_mb) {
            Ok(0) => (Some(reserved), None),
            Ok(most) => (Some(most.saturating_mul(1 << 20)), Some(reserved)),
            Err(_) => (None, Some(reserved)),
        };
        let shares = u64::from(limits.cpu_mhz).clamp(2, 262_144);
        let all = match self {
            Self::V1 => [
                ("memory", "memory.limit_in_bytes", hard),
                ("memory", "memory.memsw.limit_in_bytes", hard),
                ("cpu", "cpu.shares", Some(shares)),
                ("memory", "memory.soft_limit_in_bytes", soft),
            ],
            Self::V2 => [
                ("", "memory.max", hard),
                ("", "memory.swap.max", Some(0)),
                // The range of shares, mapped onto that of weights.
                ("", "cpu.weight", Some(1 + (shares - 2) * 9_999 / 262_142)),
                ("", "memory.low", soft),
            ],
        };
        let given = |(hierarchy, file, value): (_, _, Option<u64>)| {
            Some(Setting { hierarchy, file, value: value? })
        };
        all.into_iter().filter_map(given).collect()
    }
}

impl Setting {
    /// A kernel that does not count swap lacks the file.
    fn is_optional(&self) -> bool {
        self.file.contains("memsw") || self.file.contains("swap")
    }
}

fn missing_controller(has: impl Fn(&str) -> bool) -> Option<&'static str> {
    ["memory", "cpu"].into_iter().find(|name| !has(name))
}

fn parent(hierarchy: &str) -> PathBuf {
    [ROOT, hierarchy, PARENT].iter().collect()
}

/// Dropping it kills what is still inside, and removes it.
pub struct Cgroup {
    version: Version,
    name: Box<OsStr>,
    _lock: File,
}

impl Cgroup {
    pub fn create(version: Version, name: &OsStr, limits: Limits) -> io::Result<Self> {
        version.parents().try_for_each(fs::create_dir_all)?;
        let parent = version.memory_parent();
        if version == Version::V2 {
            for dir in [Path::new(ROOT), &parent] {
                write(&dir.join("cgroup.subtree_control"), "+cpu +memory")?;
            }
        }
        // No sweep looks between the making of the directory and its locking.
        let no_sweep = File::open(&parent)?;
        no_sweep.lock_shared()?;
        fs::create_dir_all(parent.join(name))?;
        let cgroup = Self::claim(version, name)?;
        drop(no_sweep);

        cgroup.dirs().try_for_each(fs::create_dir_all)?;
        for setting in version.settings(limits) {
            let file = self::parent(setting.hierarchy).join(name).join(setting.file);
            match write(&file, &setting.value.to_string()) {
                Err(error) if error.kind() == ErrorKind::NotFound && setting.is_optional() => {}
                other => other?,
            }
        }
        Ok(cgroup)
    }

    fn claim(version: Version, name: &OsStr) -> io::Result<Self> {
        let lock = File::open(version.memory_parent().join(name))?;
        lock.try_lock()?;
        Ok(Self { version, name: name.into(), _lock: lock })
    }

    fn dirs(&self) -> impl DoubleEndedIterator<Item = PathBuf> {
        self.version.parents().map(|parent| parent.join(&*self.name))
    }

    pub fn join(&self) -> io::Result<()> {
        join(self.version, &self.name)
    }

    pub fn had_oom_kill(&self) -> bool {
        let file = if self.version == Version::V1 { "memory.oom_control" } else { "memory.events" };
        let path = self.version.memory_parent().join(&*self.name).join(file);
        fs::read_to_string(path).is_ok_and(|counters| counts_oom_kill(&counters))
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        // The locked one goes last, so that a sweep finds whatever will not go now.
        self.dirs().rev().all(|dir| remove(&dir));
    }
}

/// Moves the calling process in. It must have one thread.
pub fn join(version: Version, name: &OsStr) -> io::Result<()> {
    // Moving a thread spares the kernel a lock on all processes, which takes milliseconds.
    let file = if version == Version::V1 { "tasks" } else { "cgroup.procs" };
    version.parents().try_for_each(|parent| write(&parent.join(name).join(file), "0"))
}

/// Whether a process's `cgroup` file in `/proc` lists the cgroup `name`.
pub fn is_among(name: &OsStr, listing: &str) -> bool {
    let own = format!("/{PARENT}/{}", name.display());
    listing.lines().any(|line| line.ends_with(&own))
}

fn remove(dir: &Path) -> bool {
    for _ in 0..REMOVAL_ATTEMPTS {
        match fs::remove_dir(dir).map_err(|error| error.kind()) {
            Ok(()) | Err(ErrorKind::NotFound) => return true,
            Err(ErrorKind::ResourceBusy) => kill_members(dir),
            Err(_) => return false,
        }
        std::thread::sleep(REMOVAL_PAUSE);
    }
    false
}

/// Only a task with no PID namespace can leave any, and only if its shim was killed.
fn kill_members(dir: &Path) {
    if write(&dir.join("cgroup.kill"), "1").is_err() {
        let members = fs::read_to_string(dir.join("cgroup.procs")).unwrap_or_default();
        // One in a PID namespace that is out of sight is listed as 0.
        for pid in members.lines().filter_map(|line| line.parse().ok()).filter(|pid| *pid > 0) {
            kill(Pid::from_raw(pid), Signal::SIGKILL).ok(); // It may have ended since.
        }
    }
}

fn counts_oom_kill(counters: &str) -> bool {
    counters.lines().any(|line| line.strip_prefix("oom_kill ").is_some_and(|count| count != "0"))
}

fn write(file: &Path, value: &str) -> io::Result<()> {
    let written =
        File::options().write(true).open(file).and_then(|mut it| it.write_all(value.as_bytes()));
    written.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", file.display())))
}

/// Removes the cgroups whose shims were killed, with any process that is left in them.
pub async fn sweep() {
    let Ok(version) = Version::detect() else { return };
    if Uid::effective().is_root()
        && version.memory_parent().exists()
        && let Ok(Err(error)) = tokio::task::spawn_blocking(move || remove_abandoned(version)).await
    {
        tracing::warn!("cannot look for the cgroups of tasks that have ended: {error}");
    }
}

fn remove_abandoned(version: Version) -> io::Result<()> {
    let parent = File::open(version.memory_parent())?;
    parent.lock()?;
    let entries = fs::read_dir(version.memory_parent())?.flatten();
    let dirs = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    let abandoned: Vec<_> = dirs.flat_map(|dir| Cgroup::claim(version, &dir.file_name())).collect();
    // Launches do not wait for the removals.
    parent.unlock()?;
    drop(abandoned);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn files(version: Version, memory_max_mb: i64) -> Vec<String> {
        version
            .settings(Limits { cpu_mhz: 500, memory_mb: 2, memory_max_mb })
            .iter()
            .map(|setting| {
                let path = parent(setting.hierarchy).join("t").join(setting.file);
                let mark = if setting.is_optional() { "?" } else { "" };
                format!("{}{mark} {}", path.strip_prefix(ROOT).unwrap().display(), setting.value)
            })
            .collect()
    }

    #[test]
    fn each_version_has_its_own_files() {
        let v1 = [
            "memory/decamp/t/memory.limit_in_bytes 2097152",
            "memory/decamp/t/memory.memsw.limit_in_bytes? 2097152",
            "cpu/decamp/t/cpu.shares 500",
        ];
        let v2 = [
            "decamp/t/memory.max 2097152",
            "decamp/t/memory.swap.max? 0",
            "decamp/t/cpu.weight 19",
        ];
        assert_eq!(files(Version::V1, 0), v1);
        assert_eq!(files(Version::V2, 0), v2);
        let soft = "decamp/t/memory.low 2097152";
        assert_eq!(files(Version::V2, 3), ["decamp/t/memory.max 3145728", v2[1], v2[2], soft]);
        assert_eq!(files(Version::V2, -1), [v2[1], v2[2], soft]);
    }

    #[test]
    fn a_share_of_the_processor_stays_in_the_kernels_range() {
        let share = |version: Version, cpu_mhz| {
            version.settings(Limits { cpu_mhz, memory_mb: 1, memory_max_mb: 0 })[2].value
        };
        assert_eq!([1, u32::MAX].map(|mhz| share(Version::V1, mhz)), [2, 262_144]);
        assert_eq!([1, u32::MAX].map(|mhz| share(Version::V2, mhz)), [1, 10_000]);
    }

    #[test]
    fn only_a_kill_counts_as_out_of_memory() {
        assert!(counts_oom_kill("low 0\nmax 9\noom 1\noom_kill 2\noom_group_kill 0\n"));
        assert!(!counts_oom_kill("low 0\nmax 9\noom 1\noom_kill 0\n"));
        assert!(!counts_oom_kill("oom_kill_disable 1\nunder_oom 0\noom_kill 0\n"));
    }
}
