//! The `exec` driver: what a task may see and do, from the node's settings and the task's own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use decamp_model::Caps;
use decamp_model::job::Propagation;
use nix::errno::Errno;
use nix::unistd::Uid;
use serde::{Deserialize, Serialize};

use crate::cgroup::Version;
use crate::{Config, mount};

pub const DEFAULT_USER: &str = "nobody";
/// Where a task finds the directory that its allocation shares.
pub const SHARED_DIR: &str = "/alloc";

const DEFAULT_CHROOT: [&str; 9] = [
    "/bin",
    "/etc",
    "/lib",
    "/lib32",
    "/lib64",
    "/run/resolvconf",
    "/run/systemd/resolve",
    "/sbin",
    "/usr",
];

/// What the agent's configuration says. The defaults are Nomad's.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Paths on the host, each with its path in a task. Empty stands for the system's directories.
    pub chroot_env: BTreeMap<PathBuf, PathBuf>,
    pub allow_caps: Caps,
    /// For a task that names no `pid_mode`.
    pub private_pids: bool,
    /// For a task that names no `ipc_mode`.
    pub private_ipc: bool,
    pub no_pivot_root: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            chroot_env: BTreeMap::new(),
            allow_caps: Caps::USUAL,
            private_pids: true,
            private_ipc: true,
            no_pivot_root: false,
        }
    }
}

/// A file or directory of the host, as it appears in a task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mount {
    pub source: PathBuf,
    /// Looked up in the task's root, which no symlink leaves, and created if it is missing.
    pub destination: PathBuf,
    pub read_only: bool,
    pub propagation: Propagation,
}

impl Mount {
    /// It follows the host's unmounts, so a task keeps no disk busy that merely lies beneath it.
    pub(crate) fn following(source: &Path, destination: impl AsRef<Path>, read_only: bool) -> Self {
        let (source, destination) = (source.to_owned(), destination.as_ref().to_owned());
        Self { source, destination, read_only, propagation: Propagation::HostToTask }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    pub cpu_mhz: u32,
    pub memory_mb: u32,
    /// Above 0, the hard limit, and `memory_mb` a soft one. Below 0, there is no hard limit.
    pub memory_max_mb: i64,
}

/// What the client provides for one task.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Provisions {
    pub shared_dir: PathBuf,
    pub volumes: Vec<Mount>,
    /// The agent's own directories, which are left out of whatever `chroot_env` shows.
    pub private_dirs: Vec<PathBuf>,
    pub limits: Limits,
}

/// All that sets a task apart from the host.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Isolation {
    pub(crate) system: Vec<Mount>,
    pub(crate) provisions: Provisions,
    pub(crate) private_pids: bool,
    pub(crate) private_ipc: bool,
    pub(crate) no_pivot_root: bool,
    pub(crate) privileges: Privileges,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Privileges {
    /// What root holds, and the most that any of the task's processes can.
    pub bound: Caps,
    /// What any other user holds. All of `bound` would make that user as good as root.
    pub unprivileged: Caps,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cap_add asks for {0}, which allow_caps does not allow on this node")]
pub struct ForbiddenCaps(Caps);

impl Settings {
    pub fn isolate(
        &self,
        config: &Config,
        provisions: Provisions,
    ) -> Result<Isolation, ForbiddenCaps> {
        let system = if self.chroot_env.is_empty() {
            DEFAULT_CHROOT.map(|path| Mount::following(path.as_ref(), path, true)).into()
        } else {
            self.chroot_env.iter().map(|(from, to)| Mount::following(from, to, true)).collect()
        };
        Ok(Isolation {
            system,
            provisions,
            private_pids: config.private_pids.unwrap_or(self.private_pids),
            private_ipc: config.private_ipc.unwrap_or(self.private_ipc),
            no_pivot_root: self.no_pivot_root,
            privileges: privileges(self.allow_caps, config.cap_add, config.cap_drop)?,
        })
    }
}

fn privileges(allowed: Caps, add: Caps, drop: Caps) -> Result<Privileges, ForbiddenCaps> {
    if add - allowed != Caps::NONE {
        return Err(ForbiddenCaps(add - allowed));
    }
    let bound = if drop == Caps::ALL { add } else { ((Caps::USUAL & allowed) | add) - drop };
    Ok(Privileges { bound, unprivileged: bound & (add | Caps::NET_BIND_SERVICE) })
}

pub(crate) fn detect() -> Result<(), String> {
    if !Uid::effective().is_root() {
        return Err("Driver must run as root".into());
    }
    match mount::probe() {
        Ok(()) => Version::detect().map(drop),
        Err(Errno::ENOSYS) => Err("Driver needs Linux 5.12 or later".into()),
        Err(errno) => Err(format!("Driver is not allowed to mount: {errno}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn caps(names: &str) -> Caps {
        names.split_whitespace().map(|name| name.parse::<Caps>().unwrap()).collect()
    }

    #[test]
    fn a_task_gets_what_it_asks_for_within_what_the_node_allows() {
        let allowed = caps("chown kill net_bind_service net_raw");
        for (add, drop, bound, unprivileged) in [
            ("", "", "chown kill net_bind_service", "net_bind_service"),
            ("net_raw", "kill net_bind_service", "chown net_raw", "net_raw"),
            ("chown", "all", "chown", "chown"),
            ("", "all", "", ""),
        ] {
            let expected = Privileges { bound: caps(bound), unprivileged: caps(unprivileged) };
            assert_eq!(privileges(allowed, caps(add), caps(drop)), Ok(expected));
        }
        let refused = privileges(allowed, caps("kill sys_admin"), Caps::NONE);
        assert_eq!(refused, Err(ForbiddenCaps(caps("sys_admin"))));
    }
}
