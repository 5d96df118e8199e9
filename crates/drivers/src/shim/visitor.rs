//! The shim of a command that runs beside a task. It keeps no record, and ends with its agent.
//!
//! Invariant: nothing in an isolated task's file system is opened before privileges are dropped.

use std::fs::{self, File};
use std::io::{self, IoSlice};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;

use nix::pty::{Winsize, openpty};
use nix::sched::{self, CloneFlags};
use nix::sys::prctl;
use nix::sys::signalfd::SignalFd;
use nix::sys::socket::{ControlMessage, MsgFlags, sendmsg};
use nix::unistd::{self, Pid};

use super::process::{Place, Process};
use super::supervisor::{Agent, wait_for_input};
use super::sys;
use crate::protocol::{self, Event, Host, Orders};
use crate::sandbox::Sandbox;
use crate::state_dir::path_of;
use crate::{LaunchError, cgroup};

/// Until the caller says otherwise.
const FIRST_SIZE: Winsize = Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 };

/// The command sends the far ends of its standard streams through `hatch`.
pub fn run(
    orders: &Orders,
    host: Host,
    hatch: OwnedFd,
    agent: UnixStream,
    child_ended: &SignalFd,
) -> io::Result<()> {
    unistd::dup2_stdin(hatch)?;
    let mut process = match start(orders, host) {
        Ok(process) => process,
        Err(error) => return protocol::send(&agent, &Event::Failed(error)),
    };
    let mut agent = Agent::greet(agent, &process);
    let exit = loop {
        if agent.is_none() {
            process.signal(libc::SIGKILL).ok(); // One that has gained privileges is waited for.
        }
        let sockets = agent.iter().map(|agent| agent.socket.as_fd());
        let ready = wait_for_input([child_ended.as_fd()].into_iter().chain(sockets))?;
        agent.take_if(|agent| ready[1] && !agent.serve(&process));
        if ready[0] {
            child_ended.read_signal()?;
            if let Some(exit) = process.reap()? {
                break exit;
            }
        }
    };
    kill_session(process.pid)?;
    agent.map_or(Ok(()), |agent| protocol::send(&agent.socket, &Event::Exited(exit)))
}

fn start(orders: &Orders, host: Host) -> Result<Process, LaunchError> {
    let Some(sandbox) = &orders.sandbox else { return Process::fork(orders, None, None) };
    let doors = Doors::open(sandbox, host.pid)
        .map_err(|error| LaunchError::cannot("enter the task's namespaces", error))?;
    Process::fork(orders, None, Some(Place::Existing(&doors)))
}

/// In a PID namespace, orphans go to its init and not to the shim. A session's id is not given to
/// another process while the session has members.
fn kill_session(leader: Pid) -> io::Result<()> {
    for pid in sys::numbered_entries("/proc")?.map(Pid::from_raw) {
        if pid != leader && unistd::getsid(Some(pid)) == Ok(leader) {
            sys::kill(pid, libc::SIGKILL).ok(); // It may have ended since.
        }
    }
    Ok(())
}

/// The ways into an isolated task that runs.
pub struct Doors {
    mounts: File,
    ipc: File,
    root: File,
}

impl Doors {
    /// From here on, the caller's children are in the task's PID namespace.
    fn open(sandbox: &Sandbox, pid: u32) -> io::Result<Self> {
        // The directory stays with its process, so after the check no other can be meant.
        let process = File::open(format!("/proc/{pid}"))?;
        let dir = path_of(&process);
        let cgroups = fs::read_to_string(dir.join("cgroup"))?;
        if !cgroup::is_among(&sandbox.cgroup_name, &cgroups) {
            return Err(io::Error::other("its process is no longer in its cgroup"));
        }
        let open = |name| File::open(dir.join(name));
        let doors = Self { mounts: open("ns/mnt")?, ipc: open("ns/ipc")?, root: open("root")? };
        sched::setns(open("ns/pid")?, CloneFlags::CLONE_NEWPID)?;
        // The task will see the child while that still holds files of the host.
        prctl::set_dumpable(false)?;
        Ok(doors)
    }

    /// Runs in the command's process.
    pub fn enter(&self, sandbox: &Sandbox) -> Result<(), LaunchError> {
        cgroup::join(sandbox.cgroups, &sandbox.cgroup_name)
            .map_err(|error| LaunchError::cannot("join the task's cgroup", error))?;
        sched::setns(&self.ipc, CloneFlags::CLONE_NEWIPC)
            .and_then(|()| sched::setns(&self.mounts, CloneFlags::CLONE_NEWNS))
            .and_then(|()| unistd::fchdir(&self.root))
            .and_then(|()| unistd::chroot("."))
            .map_err(|errno| LaunchError::cannot("enter the task's root", errno))
    }
}

/// Runs in the command's process, as its user and in its root, so that it owns its streams and
/// finds its terminal in its own `/dev/pts`.
pub fn open_streams(tty: bool) -> io::Result<()> {
    let (own, far): ([OwnedFd; 3], [OwnedFd; 3]) = if tty {
        let terminal = openpty(&FIRST_SIZE, None)?;
        sys::take_terminal(&terminal.slave)?;
        (thrice(terminal.slave)?, thrice(terminal.master)?)
    } else {
        let (stdin, stdout, stderr) = (io::pipe()?, io::pipe()?, io::pipe()?);
        (
            [stdin.0.into(), stdout.1.into(), stderr.1.into()],
            [stdin.1.into(), stdout.0.into(), stderr.0.into()],
        )
    };
    let numbers = far.each_ref().map(AsRawFd::as_raw_fd);
    let (data, rights) = ([IoSlice::new(&[0])], [ControlMessage::ScmRights(&numbers)]);
    sendmsg::<()>(libc::STDIN_FILENO, &data, &rights, MsgFlags::MSG_NOSIGNAL, None)?;
    let [stdin, stdout, stderr] = own;
    unistd::dup2_stdin(stdin)?;
    unistd::dup2_stdout(stdout)?;
    Ok(unistd::dup2_stderr(stderr)?)
}

fn thrice(end: OwnedFd) -> io::Result<[OwnedFd; 3]> {
    Ok([end.try_clone()?, end.try_clone()?, end])
}
