//! The spawner: receives two sockets from the agent, forks a shim for them, and forgets both.
//!
//! A forked shim shares the spawner's pages. An executed one would relocate the whole binary for
//! itself, and one forked from the agent would keep a copy of the agent's heap.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use nix::sys::prctl;
use nix::sys::signal::SigSet;
use nix::unistd::{self, ForkResult};

use super::{supervisor, sys};
use crate::LaunchError;
use crate::protocol::{self, Event};

/// Set in the environment of a process that is to be the spawner.
pub const SPAWNER_VARIABLE: &str = "DECAMP_TASK_SPAWNER";

/// The loader calls this before `main`, so any program that links this crate can be its own
/// spawner, and none can have started a thread first.
// SAFETY: the section holds pointers to C functions, and this one needs only the C library.
#[expect(unsafe_code)]
#[unsafe(link_section = ".init_array")]
#[used]
static BEFORE_MAIN: extern "C" fn() = enter_if_asked;

extern "C" fn enter_if_asked() {
    if std::env::var_os(SPAWNER_VARIABLE).is_some() {
        sys::exit(serve().is_ok());
    }
}

/// Serves the socket on standard input until the agent's end closes.
fn serve() -> io::Result<()> {
    // Only SIGKILL ends a spawner or a shim: a signal meant for the agent must not cost a task.
    SigSet::all().thread_block()?;
    sys::reset_signal_handlers();
    sys::reap_automatically(true)?;
    sys::close_inherited_descriptors()?;
    unistd::setsid()?;
    prctl::set_name(c"decamp-spawner")?;

    while let Some([listener, agent]) = sys::receive_descriptors(io::stdin())? {
        fork_shim(listener, agent.into());
    }
    Ok(())
}

fn fork_shim(listener: OwnedFd, agent: UnixStream) {
    match sys::fork() {
        Ok(ForkResult::Parent { .. }) => {}
        Ok(ForkResult::Child) => sys::exit(supervisor::run(listener.into(), agent).is_ok()),
        Err(errno) => {
            let failure = Event::Failed(LaunchError::cannot("fork the task's shim", errno));
            protocol::send(&agent, &failure).ok(); // An agent that has gone needs no answer.
        }
    }
}
