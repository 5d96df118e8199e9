//! A command that runs beside a task, as `alloc exec` and scripts do: with the task's environment,
//! user and directory and, if it is isolated, within its namespaces, root and cgroup.
//!
//! It has a shim of its own, which kills it when the agent lets go. So it cannot outlive the agent.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::protocol::Host;
use crate::{Exit, Launch, LaunchError, Spawner, Task, shim};

const CHUNK: usize = 32 << 10;
/// More than pipes or a terminal hold. It bounds the last reads if another process still writes.
const MAX_FINAL_CHUNKS: usize = 256;
/// Ctrl-D, as a terminal has no half to close.
const END_OF_INPUT: u8 = 4;

impl Spawner {
    /// Runs a command beside `task`. `launch` is the task's own, with another command and
    /// arguments. With `tty` it gets a terminal, whose output counts as standard output.
    pub async fn visit(
        &self,
        task: &Task,
        mut launch: Launch,
        tty: bool,
    ) -> Result<(Visit, Input), LaunchError> {
        let failed = |error| LaunchError::cannot("connect to the command", error);
        launch.logs = None;
        if tty {
            launch.env.entry("TERM".into()).or_insert_with(|| "xterm".into());
        }
        let mut orders = launch.into_orders().await?;
        orders.host = Some(Host { pid: task.pid(), tty });
        let (hatch, theirs) = UnixStream::pair().map_err(failed)?;
        hatch.set_nonblocking(true).map_err(failed)?;
        let command = self.start_shim(orders, theirs.into()).await?;

        // They were sent before the program began.
        let ends = shim::receive_descriptors(hatch).map_err(failed)?;
        let [stdin, stdout, stderr] = ends.ok_or_else(|| failed(ErrorKind::BrokenPipe.into()))?;
        let stdout = Some(watch(stdout).map_err(failed)?);
        let stderr = (!tty).then(|| watch(stderr)).transpose().map_err(failed)?;
        let visit = Visit { command, host: task.clone(), stdout, stderr, exit: None };
        Ok((visit, Input { end: Some(watch(stdin).map_err(failed)?), tty }))
    }
}

#[expect(unsafe_code)]
fn watch(end: OwnedFd) -> io::Result<AsyncFd<File>> {
    fcntl(&end, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    // SAFETY: a file owns its descriptor, and this one is never replaced.
    Ok(unsafe { AsyncFd::register(File::from(end)) }?)
}

/// Dropping it kills the command, and so does the task's end.
#[derive(Debug)]
pub struct Visit {
    command: Task,
    host: Task,
    stdout: Option<AsyncFd<File>>,
    stderr: Option<AsyncFd<File>>,
    /// With the number of reads since.
    exit: Option<(Exit, usize)>,
}

#[derive(Debug, PartialEq)]
pub enum Output {
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
    /// Comes after all output, and again on every later call.
    Exited(Exit),
}

impl Visit {
    /// Cancel-safe.
    pub async fn next(&mut self) -> Output {
        let Self { command, host, stdout, stderr, exit } = self;
        let (exit, reads) = match exit {
            Some(ended) => ended,
            None => {
                let outlived = async {
                    host.wait().await;
                    command.kill().await
                };
                let ended = tokio::select! {
                    data = read(stdout) => return Output::Stdout(data),
                    data = read(stderr) => return Output::Stderr(data),
                    ended = command.wait() => ended,
                    ended = outlived => ended,
                };
                exit.insert((ended, 0))
            }
        };
        *reads += 1;
        if *reads > MAX_FINAL_CHUNKS {
            return Output::Exited(*exit);
        }
        let rest = read_now(stdout).map(Output::Stdout);
        rest.or_else(|| read_now(stderr).map(Output::Stderr)).unwrap_or(Output::Exited(*exit))
    }
}

fn chunk(mut file: &File) -> io::Result<Vec<u8>> {
    let mut data = vec![0; CHUNK];
    let count = file.read(&mut data)?;
    data.truncate(count);
    Ok(data)
}

/// Waits for ever once the stream has ended, which a terminal reports as an error.
async fn read(stream: &mut Option<AsyncFd<File>>) -> Vec<u8> {
    if let Some(open) = stream {
        match open.async_io(Interest::READABLE, chunk).await {
            Ok(data) if !data.is_empty() => return data,
            _ => *stream = None,
        }
    }
    std::future::pending().await
}

fn read_now(stream: &mut Option<AsyncFd<File>>) -> Option<Vec<u8>> {
    let data = chunk(stream.as_ref()?.get_ref()).ok().filter(|data| !data.is_empty());
    stream.take_if(|_| data.is_none());
    data
}

/// A command's standard input, and its terminal if it has one.
#[derive(Debug)]
pub struct Input {
    end: Option<AsyncFd<File>>,
    tty: bool,
}

impl Input {
    /// Waits for room. What a command no longer takes is dropped.
    pub async fn write(&mut self, mut data: &[u8]) {
        while let Some(end) = self.end.as_ref().filter(|_| !data.is_empty()) {
            let written = end.writable().await.and_then(|mut ready| {
                if ready.ready().is_write_closed() {
                    return Err(ErrorKind::BrokenPipe.into());
                }
                ready.try_io(|end| end.get_ref().write(data)).unwrap_or(Ok(0))
            });
            match written {
                Ok(count) => data = &data[count..],
                Err(_) => self.end = None,
            }
        }
    }

    pub async fn close(&mut self) {
        if self.tty {
            self.write(&[END_OF_INPUT]).await;
        } else {
            self.end = None;
        }
    }

    /// Does nothing without a terminal.
    #[expect(unsafe_code)]
    pub fn resize(&self, rows: u16, columns: u16) {
        if let Some(terminal) = self.end.as_ref().filter(|_| self.tty) {
            let size = libc::winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
            // SAFETY: the call only reads `size`, which has the kernel's layout.
            unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCSWINSZ, &size) };
        }
    }
}
