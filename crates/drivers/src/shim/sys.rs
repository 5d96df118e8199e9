//! The system calls that have no safe wrapper. They are sound only in the spawner and its
//! descendants, which have one thread and no signal handlers.

#![expect(unsafe_code)]

use std::io::{self, IoSliceMut};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::{fs, ptr};

use nix::errno::Errno;
use nix::sys::signal::{self, SigHandler, Signal};
use nix::sys::socket::{ControlMessageOwned, MsgFlags, recvmsg};
use nix::unistd::{self, ForkResult, Pid};

/// From `<fcntl.h>`.
const F_SETSIG: libc::c_int = 10;

pub fn fork() -> nix::Result<ForkResult> {
    // SAFETY: there is no other thread, so the child inherits no held lock.
    unsafe { unistd::fork() }
}

/// Exits without running the handlers of a program whose `main` never ran.
pub fn exit(success: bool) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit((!success).into()) }
}

/// An ignored signal stays ignored across `exec`, all the way from the agent's parent to a task.
pub fn reset_signal_handlers() {
    let default = [0_u64; 4];
    let mask_bytes = (libc::SIGRTMAX() as usize).div_ceil(8);
    for number in 1..=libc::SIGRTMAX() {
        // The C library's wrapper refuses the signals that it reserves, and `posix_spawn` leaves
        // just those ignored. The call fails only for SIGKILL and SIGSTOP, which need no reset.
        // SAFETY: the array is as large as the kernel's `sigaction`, where zeros mean the default.
        unsafe {
            libc::syscall(libc::SYS_rt_sigaction, number, &default, ptr::null::<u8>(), mask_bytes)
        };
    }
}

/// Whether the kernel discards the status of children, so that they leave no zombies.
pub fn reap_automatically(on: bool) -> nix::Result<()> {
    let handler = if on { SigHandler::SigIgn } else { SigHandler::SigDfl };
    // SAFETY: neither disposition runs any code.
    unsafe { signal::signal(Signal::SIGCHLD, handler) }.map(drop)
}

/// Closes all but the standard three. Call it before anything has been opened.
pub fn close_inherited_descriptors() -> io::Result<()> {
    let open: Vec<RawFd> = numbered_entries("/proc/self/fd")?.collect();
    for fd in open.into_iter().filter(|fd| *fd > libc::STDERR_FILENO) {
        // SAFETY: no value in this process owns a descriptor yet.
        unsafe { libc::close(fd) };
    }
    Ok(())
}

/// The entries of a directory whose names are numbers.
pub fn numbered_entries(dir: &str) -> io::Result<impl Iterator<Item = i32>> {
    Ok(fs::read_dir(dir)?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()))
}

/// Waits for a message with two descriptors. Nothing, once the other end has closed.
pub fn receive_descriptors(socket: impl AsRawFd) -> io::Result<Option<[OwnedFd; 2]>> {
    let (mut byte, mut space) = ([0], nix::cmsg_space!([RawFd; 2]));
    let mut data = [IoSliceMut::new(&mut byte)];
    let flags = MsgFlags::MSG_CMSG_CLOEXEC;
    let message = recvmsg::<()>(socket.as_raw_fd(), &mut data, Some(&mut space), flags)?;
    match message.cmsgs()?.next() {
        None if message.bytes == 0 => Ok(None),
        Some(ControlMessageOwned::ScmRights(fds)) if fds.len() == 2 => {
            // SAFETY: the kernel has just opened these for this process.
            Ok(Some([fds[0], fds[1]].map(|fd| unsafe { OwnedFd::from_raw_fd(fd) })))
        }
        _ => Err(io::ErrorKind::InvalidData.into()),
    }
}

/// Has the kernel kill the caller's process group when the pipe's other end closes.
pub fn kill_group_on_hangup(pipe_end: &impl AsRawFd) -> nix::Result<()> {
    let group = -unistd::getpgrp().as_raw();
    [(libc::F_SETOWN, group), (F_SETSIG, libc::SIGKILL), (libc::F_SETFL, libc::O_ASYNC)]
        .into_iter()
        .try_for_each(|(command, value)| {
            // SAFETY: each of these commands takes an integer.
            Errno::result(unsafe { libc::fcntl(pipe_end.as_raw_fd(), command, value) }).map(drop)
        })
}

/// Collects a child that has ended, if there is one. Fails with `ECHILD` when none is left.
/// Unlike the call in `nix`, this can report a real-time signal.
pub fn reap() -> nix::Result<Option<(Pid, ExitStatus)>> {
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    let pid = Errno::result(unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) })?;
    Ok((pid != 0).then(|| (Pid::from_raw(pid), ExitStatus::from_raw(status))))
}

pub fn kill(pid: Pid, signal: i32) -> nix::Result<()> {
    // SAFETY: the call touches no memory.
    Errno::result(unsafe { libc::kill(pid.as_raw(), signal) }).map(drop)
}
