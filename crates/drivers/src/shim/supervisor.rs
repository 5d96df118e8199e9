//! A shim's life: start the task, serve its pipes and the agent, record the exit, report it.
//!
//! Invariant: the exit file exists before the task does, and holds the exit before anyone is told.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileExt;
use std::os::unix::net::{UnixListener, UnixStream};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd;

use super::logs::Stream;
use super::process::Process;
use super::{sys, visitor};
use crate::protocol::{self, Event, Orders, Record, Request};
use crate::state_dir::{EXIT_FILE, SOCKET};
use crate::{Exit, LaunchError};

/// The exit file has this size from the start, so a disk that fills up cannot refuse the exit.
const EXIT_FILE_BYTES: usize = 512;

/// Runs in a process that the spawner has just forked.
pub fn run(listener: UnixListener, agent: UnixStream) -> io::Result<()> {
    let child_ended = become_shim(&listener)?;
    // If the agent died before it had sent all its orders, nothing starts.
    let orders: Orders = protocol::receive(&agent)?;
    if let Some(host) = orders.host {
        return visitor::run(&orders, host, listener.into(), agent, &child_ended);
    }
    match Shim::start(orders, child_ended) {
        Ok(mut shim) => {
            shim.greet(agent);
            let exit = shim.supervise(&listener)?;
            shim.finish(exit, listener)
        }
        Err(error) => protocol::send(&agent, &Event::Failed(error)),
    }
}

fn become_shim(listener: &UnixListener) -> io::Result<SignalFd> {
    unistd::dup2_stdin(File::open("/dev/null")?)?; // It was the spawner's socket.
    unistd::setsid()?;
    prctl::set_name(c"decamp-shim")?;
    prctl::set_child_subreaper(true)?;
    sys::reap_automatically(false)?;
    listener.set_nonblocking(true)?;
    let flags = SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK;
    Ok(SignalFd::with_flags(&SigSet::from(Signal::SIGCHLD), flags)?)
}

struct Shim {
    process: Process,
    child_ended: SignalFd,
    exit_file: File,
    streams: Vec<Stream>,
    agents: Vec<Agent>,
}

impl Shim {
    fn start(orders: Orders, child_ended: SignalFd) -> Result<Self, LaunchError> {
        let (streams, output) = match &orders.logs {
            Some(logs) => {
                let failed = |error| LaunchError::cannot(format!("log to {:?}", logs.dir), error);
                let (stdout, stdout_pipe) = Stream::open(logs, "stdout").map_err(failed)?;
                let (stderr, stderr_pipe) = Stream::open(logs, "stderr").map_err(failed)?;
                (vec![stdout, stderr], Some([stdout_pipe, stderr_pipe]))
            }
            None => (Vec::new(), None),
        };
        let failed = |error| LaunchError::cannot(format!("write to {:?}", orders.state_dir), error);
        std::env::set_current_dir(&orders.state_dir).map_err(failed)?;
        let exit_file = File::create_new(EXIT_FILE).map_err(failed)?;
        let process = record(&exit_file, &Record::Starting)
            .map_err(failed)
            .and_then(|()| Process::start(&orders, output))
            // Nothing has run. If the file stays, it errs on the safe side: something might have.
            .inspect_err(|_| drop(fs::remove_file(EXIT_FILE)))?;
        Ok(Self { process, child_ended, exit_file, streams, agents: Vec::new() })
    }

    fn greet(&mut self, socket: UnixStream) {
        self.agents.extend(Agent::greet(socket, &self.process));
    }

    fn supervise(&mut self, listener: &UnixListener) -> io::Result<Exit> {
        loop {
            let sources = [self.child_ended.as_fd(), listener.as_fd()].into_iter();
            let sources = sources.chain(self.streams.iter().map(Stream::as_fd));
            let sources = sources.chain(self.agents.iter().map(|agent| agent.socket.as_fd()));
            let mut ready = wait_for_input(sources)?.into_iter();
            let mut next_is_ready = || ready.next() == Some(true);

            let (child_ended, called) = (next_is_ready(), next_is_ready());
            self.streams.retain_mut(|stream| !next_is_ready() || stream.copy_some().is_open());
            self.agents.retain_mut(|agent| !next_is_ready() || agent.serve(&self.process));
            if called && let Ok((socket, _)) = listener.accept() {
                self.greet(socket);
            }
            if child_ended {
                self.child_ended.read_signal()?;
                if let Some(exit) = self.process.reap()? {
                    return Ok(exit);
                }
            }
        }
    }

    fn finish(mut self, exit: Exit, listener: UnixListener) -> io::Result<()> {
        self.streams.iter_mut().for_each(Stream::copy_rest);
        let recorded = record(&self.exit_file, &Record::Exited(exit));
        // The directory is free for the next run before anyone learns that this one has ended.
        let removed = fs::remove_file(SOCKET);
        drop(listener);

        let event = Event::Exited(exit);
        let told = self.agents.iter().filter(|it| protocol::send(&it.socket, &event).is_ok());
        if told.count() == 0 {
            self.exit_file.sync_data()?; // It is the only record.
        }
        recorded.and(removed)
    }
}

fn record(exit_file: &File, record: &Record) -> io::Result<()> {
    let mut bytes = protocol::encode(record)?;
    bytes.resize(bytes.len().max(EXIT_FILE_BYTES), 0);
    exit_file.write_all_at(&bytes, 0)
}

/// Says of each source whether it is ready.
pub fn wait_for_input<'a>(sources: impl Iterator<Item = BorrowedFd<'a>>) -> io::Result<Vec<bool>> {
    let mut fds: Vec<_> = sources.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
    match poll(&mut fds, PollTimeout::NONE) {
        Ok(_) | Err(Errno::EINTR) => Ok(fds.iter().map(|fd| fd.any() != Some(false)).collect()),
        Err(errno) => Err(errno.into()),
    }
}

/// A connection. It never blocks, so a frozen agent holds up no output.
pub struct Agent {
    pub socket: UnixStream,
    buffer: Vec<u8>,
}

impl Agent {
    /// Nothing, if it has gone already.
    pub fn greet(socket: UnixStream, process: &Process) -> Option<Self> {
        let pid = process.pid.as_raw().unsigned_abs();
        let greeting = Event::Running { pid, started_at: process.started_at };
        socket.set_nonblocking(true).and_then(|()| protocol::send(&socket, &greeting)).ok()?;
        Some(Self { socket, buffer: Vec::new() })
    }

    /// Carries out the requests that have arrived, and says whether the agent is still there.
    pub fn serve(&mut self, process: &Process) -> bool {
        let mut bytes = [0; 256];
        match self.socket.read(&mut bytes) {
            Ok(0) => return false,
            Ok(count) => self.buffer.extend(&bytes[..count]),
            Err(error) => return error.kind() == ErrorKind::WouldBlock,
        }
        while let Some(request) = protocol::take(&mut self.buffer) {
            let done = request.and_then(|Request::Signal(number)| Ok(process.signal(number)?));
            if let Err(error) = done {
                // If the agent has gone, the next read says so.
                protocol::send(&self.socket, &Event::Refused(error.to_string())).ok();
            }
        }
        true
    }
}
