//! The agent's hold on a task: a connection to its shim.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::{Mutex, OnceCell};

use crate::protocol::{self, Event, Record, Request};
use crate::{LaunchError, Signal, cgroup, state_dir};

/// How a task ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exit {
    /// After a signal, 128 plus its number, as in a shell.
    pub code: i32,
    pub signal: Option<i32>,
    /// Something killed the shim, and the task was killed with it.
    pub shim_lost: bool,
    /// It failed after the kernel had killed one of its processes for want of memory.
    #[serde(default)]
    pub oom_killed: bool,
    pub started_at: SystemTime,
    pub finished_at: SystemTime,
}

impl Exit {
    pub fn is_success(&self) -> bool {
        self.code == 0
    }

    pub(crate) fn now(code: i32, started_at: SystemTime) -> Self {
        let finished_at = SystemTime::now();
        Self { code, signal: None, shim_lost: false, oom_killed: false, started_at, finished_at }
    }

    pub(crate) fn now_by_signal(signal: i32, started_at: SystemTime) -> Self {
        Self { signal: Some(signal), ..Self::now(128 + signal, started_at) }
    }
}

/// A task that has started. Dropping this leaves it running.
#[derive(Clone, Debug)]
pub struct Task {
    pid: u32,
    started_at: SystemTime,
    shim: Arc<Connection>,
}

#[derive(Debug)]
struct Connection {
    state_dir: PathBuf,
    requests: Mutex<OwnedWriteHalf>,
    events: Mutex<Events>,
    exit: OnceCell<Exit>,
}

/// What a shim says first.
pub(crate) enum Greeting {
    Running(Task),
    Failed(LaunchError),
    HungUp,
}

impl Task {
    pub(crate) async fn attach(shim: UnixStream, state_dir: PathBuf) -> io::Result<Greeting> {
        let (stream, requests) = shim.into_split();
        let mut events = Events { stream, buffer: Vec::new() };
        match events.next().await.transpose()? {
            Some(Event::Running { pid, started_at }) => Ok(Greeting::Running(Self {
                pid,
                started_at,
                shim: Arc::new(Connection {
                    state_dir,
                    requests: Mutex::new(requests),
                    events: Mutex::new(events),
                    exit: OnceCell::new(),
                }),
            })),
            Some(Event::Failed(error)) => Ok(Greeting::Failed(error)),
            Some(other) => Err(io::Error::other(format!("the shim began with {other:?}"))),
            None => Ok(Greeting::HungUp),
        }
    }

    /// The task that runs in a state directory, once any launch there has ended.
    pub(crate) async fn find(state_dir: &Path) -> io::Result<Option<Self>> {
        let Some(shim) = state_dir::connect(state_dir).await? else { return Ok(None) };
        Ok(match Self::attach(shim, state_dir.to_owned()).await? {
            Greeting::Running(task) => Some(task),
            Greeting::Failed(_) | Greeting::HungUp => None,
        })
    }

    /// The main process, for display and statistics. Signals go through [`Self::signal`].
    pub fn pid(&self) -> u32 {
        self.pid
    }

    pub fn started_at(&self) -> SystemTime {
        self.started_at
    }

    /// Waits until all of the task's processes have ended and its output is in the logs.
    /// Cancel-safe, and gives every caller the same answer.
    pub async fn wait(&self) -> Exit {
        *self.shim.exit.get_or_init(|| self.read_exit()).await
    }

    /// Signals the main process. Does nothing once that has ended.
    pub async fn signal(&self, signal: Signal) {
        let sent = async {
            let frame = protocol::encode(&Request::Signal(signal.number()))?;
            self.shim.requests.lock().await.write_all(&frame).await
        };
        if let Err(error) = sent.await {
            tracing::debug!(pid = self.pid, %signal, %error, "the task ended before its signal");
        }
    }

    /// Kills the task, and waits for its end.
    pub async fn kill(&self) -> Exit {
        self.signal(Signal::KILL).await;
        self.wait().await
    }

    /// Sends `signal`, and kills the task if it has not ended after `timeout`.
    pub async fn stop(&self, signal: Signal, timeout: Duration) -> Exit {
        self.signal(signal).await;
        match tokio::time::timeout(timeout, self.wait()).await {
            Ok(exit) => exit,
            Err(_) => self.kill().await,
        }
    }

    async fn read_exit(&self) -> Exit {
        let mut events = self.shim.events.lock().await;
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::Exited(exit)) => return exit,
                other => tracing::warn!(pid = self.pid, "the task's shim reports {other:?}"),
            }
        }
        match state_dir::read_record(&self.shim.state_dir) {
            Ok(Some(Record::Exited(exit))) if exit.started_at == self.started_at => exit,
            _ => {
                cgroup::sweep().await;
                Exit { shim_lost: true, ..Exit::now_by_signal(libc::SIGKILL, self.started_at) }
            }
        }
    }
}

#[derive(Debug)]
struct Events {
    stream: OwnedReadHalf,
    buffer: Vec<u8>,
}

impl Events {
    /// Nothing, once the shim has gone. Cancel-safe.
    async fn next(&mut self) -> Option<io::Result<Event>> {
        loop {
            if let Some(event) = protocol::take(&mut self.buffer) {
                return Some(event);
            }
            self.stream.read_buf(&mut self.buffer).await.ok().filter(|count| *count > 0)?;
        }
    }
}

/// What became of the latest launch in a state directory.
#[derive(Debug)]
pub enum Recovered {
    Running(Task),
    Exited(Exit),
    /// The task's program did not run, and no launch is under way. After a power cut, this can
    /// also be the answer for a task that had only just started.
    NeverStarted,
    /// The task ended with no record of how: the machine went down, or the shim was killed.
    Vanished,
}

/// The task may still be running.
#[derive(Debug, thiserror::Error)]
#[error("cannot tell what became of the task in {state_dir:?}: {cause}")]
pub struct RecoverError {
    state_dir: PathBuf,
    cause: io::Error,
}

/// Finds a task that an earlier agent launched. If that launch is still under way, this waits
/// for its outcome.
pub async fn recover(state_dir: &Path) -> Result<Recovered, RecoverError> {
    let failed = |cause| RecoverError { state_dir: state_dir.to_owned(), cause };
    if let Some(task) = Task::find(state_dir).await.map_err(failed)? {
        return Ok(Recovered::Running(task));
    }
    Ok(match state_dir::read_record(state_dir).map_err(failed)? {
        None => Recovered::NeverStarted,
        Some(Record::Starting) => {
            cgroup::sweep().await;
            Recovered::Vanished
        }
        Some(Record::Exited(exit)) => Recovered::Exited(exit),
    })
}
