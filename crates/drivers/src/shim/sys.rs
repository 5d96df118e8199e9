//! The system calls that have no safe wrapper. They are sound only in the spawner and its
//! descendants, which have one thread and no signal handlers.

#![expect(unsafe_code)]

use std::io::{self, IoSliceMut};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::{fs, ptr};

use decamp_model::Caps;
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

/// Waits for a message with `N` descriptors. Nothing, once the other end has closed.
/// This one is sound in any process.
pub fn receive_descriptors<const N: usize>(
    socket: impl AsRawFd,
) -> io::Result<Option<[OwnedFd; N]>> {
    let (mut byte, mut space) = ([0], nix::cmsg_space!([RawFd; N]));
    let mut data = [IoSliceMut::new(&mut byte)];
    let flags = MsgFlags::MSG_CMSG_CLOEXEC;
    let message = recvmsg::<()>(socket.as_raw_fd(), &mut data, Some(&mut space), flags)?;
    match message.cmsgs()?.next() {
        None if message.bytes == 0 => Ok(None),
        Some(ControlMessageOwned::ScmRights(fds)) if fds.len() == N => {
            // SAFETY: the kernel has just opened these for this process.
            Ok(Some(std::array::from_fn(|at| unsafe { OwnedFd::from_raw_fd(fds[at]) })))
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

/// Makes it the controlling terminal of the caller's session.
pub fn take_terminal(terminal: &impl AsRawFd) -> nix::Result<()> {
    // SAFETY: this request takes an integer.
    Errno::result(unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCSCTTY, 0) }).map(drop)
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

/// Closes all but `kept` and the standard three. The caller must go on to `exec` or [`exit`], and
/// use or drop no other descriptor before that.
pub fn close_all_but(kept: &impl AsRawFd) -> nix::Result<()> {
    let kept = kept.as_raw_fd().unsigned_abs();
    let ranges = [(3, kept.saturating_sub(1)), (kept + 1, u32::MAX)];
    ranges.into_iter().filter(|(first, last)| first <= last).try_for_each(|(first, last)| {
        // SAFETY: the values that own these descriptors are never touched again.
        Errno::result(unsafe { libc::syscall(libc::SYS_close_range, first, last, 0) }).map(drop)
    })
}

fn control(option: libc::c_int, first: usize, second: usize) -> nix::Result<libc::c_int> {
    // SAFETY: the options that are used here take only integers.
    Errno::result(unsafe { libc::prctl(option, first, second, 0_usize, 0_usize) })
}

/// Puts all other capabilities out of reach for good. Returns those that the agent had to give.
pub fn bound_capabilities(bound: Caps) -> nix::Result<Caps> {
    let mut left = Caps::NONE;
    for number in 0..64 {
        match control(libc::PR_CAPBSET_READ, number, 0) {
            Err(Errno::EINVAL) => break, // The kernel has no more.
            Ok(1) if bound.has(number) => left = left | Caps(1 << number),
            _ => drop(control(libc::PR_CAPBSET_DROP, number, 0)?),
        }
    }
    Ok(left)
}

/// Keeps just these capabilities, also across `exec`.
pub fn hold_capabilities(held: Caps) -> nix::Result<()> {
    // From `<linux/capability.h>`: version 3 and this process; then, for each half of the mask,
    // the effective, permitted and inheritable sets.
    let mut header = [0x2008_0522_u32, 0];
    let sets = [[held.0 as u32; 3], [(held.0 >> 32) as u32; 3]];
    // SAFETY: both arrays have the kernel's layout, and outlive the call.
    Errno::result(unsafe { libc::syscall(libc::SYS_capset, &mut header, &sets) })?;
    (0..64).filter(|number| held.has(*number)).try_for_each(|number| {
        control(libc::PR_CAP_AMBIENT, libc::PR_CAP_AMBIENT_RAISE as usize, number).map(drop)
    })
}
