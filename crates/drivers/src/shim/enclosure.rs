//! The namespaces and the cgroup around an isolated task.
//!
//! The first process of a PID namespace ignores each signal that it has no handler for, and must
//! reap orphans. So the task is the second: a child of the shim like any other, beside an idle init.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read};

use decamp_model::Caps;
use nix::sched::{self, CloneFlags};
use nix::sys::prctl;
use nix::unistd::{self, ForkResult};

use super::{root, sys};
use crate::LaunchError;
use crate::cgroup::Cgroup;
use crate::sandbox::Sandbox;

/// Dropping it ends every process inside.
pub struct Enclosure {
    /// The init ends as this closes, and takes its namespace along.
    lifeline: Option<PipeWriter>,
    cgroup: Cgroup,
}

impl Enclosure {
    /// Calls `start`, which forks the task, from within a new mount namespace. The init shares it,
    /// so that the task's change of root leaves the init no view of the host either.
    pub fn around<T>(
        sandbox: &Sandbox,
        start: impl FnOnce(&Self) -> Result<T, LaunchError>,
    ) -> Result<(Self, T), LaunchError> {
        let limits = sandbox.isolation.provisions.limits;
        let cgroup = Cgroup::create(sandbox.cgroups, &sandbox.cgroup_name, limits)
            .map_err(|error| LaunchError::cannot("create the task's cgroup", error))?;
        let mut enclosure = Self { lifeline: None, cgroup };

        let failed = |error| LaunchError::cannot("create the task's namespaces", error);
        let home = Home::note().map_err(failed)?;
        let opened = enclosure.unshare(sandbox.isolation.private_pids).map_err(failed);
        let started = opened.and_then(|()| start(&enclosure));
        home.go_back().map_err(|errno| LaunchError::cannot("leave the task's namespace", errno))?;
        Ok((enclosure, started?))
    }

    fn unshare(&mut self, private_pids: bool) -> io::Result<()> {
        sched::unshare(CloneFlags::CLONE_NEWNS)?;
        unistd::chdir("/")?;
        if private_pids {
            sched::unshare(CloneFlags::CLONE_NEWPID)?;
            let (far_end, lifeline) = io::pipe()?;
            if let ForkResult::Child = sys::fork()? {
                sys::exit(be_init(&far_end).is_ok());
            }
            self.lifeline = Some(lifeline);
        }
        Ok(())
    }

    /// Runs in the task's process.
    pub fn enter(&self, sandbox: &Sandbox) -> Result<(), LaunchError> {
        self.cgroup.join().map_err(|error| LaunchError::cannot("join the task's cgroup", error))?;
        if sandbox.isolation.private_ipc {
            sched::unshare(CloneFlags::CLONE_NEWIPC)
                .map_err(|errno| LaunchError::cannot("create the task's IPC namespace", errno))?;
        }
        root::build_and_enter(sandbox)
    }

    pub fn had_oom_kill(&self) -> bool {
        self.cgroup.had_oom_kill()
    }
}

fn be_init(mut lifeline: &PipeReader) -> io::Result<()> {
    sys::close_all_but(lifeline)?;
    sys::reap_automatically(true)?;
    prctl::set_name(c"decamp-init")?;
    sys::hold_capabilities(Caps::NONE)?;
    prctl::set_dumpable(false)?;
    lifeline.read(&mut [0]).map(drop)
}

/// Where the shim stands in the host's file system.
struct Home {
    namespace: File,
    root: File,
    dir: File,
}

impl Home {
    fn note() -> io::Result<Self> {
        let namespace = File::open("/proc/self/ns/mnt")?;
        Ok(Self { namespace, root: File::open("/")?, dir: File::open(".")? })
    }

    fn go_back(self) -> nix::Result<()> {
        sched::setns(self.namespace, CloneFlags::CLONE_NEWNS)?;
        unistd::fchdir(self.root)?;
        unistd::chroot(".")?;
        unistd::fchdir(self.dir)
    }
}
