//! The agent's end of the spawner, which it starts again whenever it finds it dead.

use std::io::{self, ErrorKind, IoSlice};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;

use nix::sys::socket::{ControlMessage, MsgFlags, sendmsg};
use tokio::io::{AsyncWriteExt, Interest};
use tokio::net::UnixStream;
use tokio::process::Command;
use tokio::sync::Mutex;

use crate::protocol::Orders;
use crate::state_dir::Claim;
use crate::task::Greeting;
use crate::{Launch, LaunchError, Task, cgroup, protocol, shim};

/// Launches tasks. Clones share one spawner process, which exits when the last is dropped.
#[derive(Clone, Debug)]
pub struct Spawner {
    socket: Arc<Mutex<UnixStream>>,
}

impl Spawner {
    /// Runs this program again as the spawner, without waiting for it. Call it within a Tokio
    /// runtime. The program's `main` has no part to play: the new process never reaches it.
    pub fn start() -> io::Result<Self> {
        tokio::spawn(cgroup::sweep());
        Ok(Self { socket: Arc::new(Mutex::new(start_process()?)) })
    }

    /// Returns once the task's program is running. If this is cancelled, the task may start all
    /// the same, and [`recover`](crate::recover) tells whether it did.
    pub async fn launch(&self, launch: Launch) -> Result<Task, LaunchError> {
        let orders = launch.into_orders().await?;
        let listener = bind(&orders.state_dir).await?;
        self.start_shim(orders, listener.into()).await
    }

    /// `socket` is the one that a task's shim listens on, or a visit's hatch.
    pub(crate) async fn start_shim(
        &self,
        orders: Orders,
        socket: OwnedFd,
    ) -> Result<Task, LaunchError> {
        let frame = protocol::encode(&orders)
            .map_err(|error| LaunchError::cannot("pass on the task's settings", error))?;
        let mut shim = self.fork_shim(socket).await?;
        // A write fails only if the other end has gone, and what it said before that tells why.
        shim.write_all(&frame).await.ok();
        match Task::attach(shim, orders.state_dir).await {
            Ok(Greeting::Running(task)) => Ok(task),
            Ok(Greeting::Failed(error)) => Err(error),
            Ok(Greeting::HungUp) => Err(LaunchError::transient(
                "the task's shim or its spawner was killed during the launch",
            )),
            Err(error) => Err(LaunchError::cannot("understand the task's shim", error)),
        }
    }

    async fn fork_shim(&self, socket: OwnedFd) -> Result<UnixStream, LaunchError> {
        let failed =
            |error| LaunchError::transient(format!("cannot reach the task spawner: {error}"));

        let (ours, theirs) = socket_pair().map_err(failed)?;
        let sockets = [socket.as_raw_fd(), theirs.as_raw_fd()];

        let mut spawner = self.socket.lock().await;
        match hand_over(&spawner, &sockets).await {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => {
                *spawner = start_process().map_err(failed)?;
                hand_over(&spawner, &sockets).await
            }
            other => other,
        }
        .map_err(failed)?;
        Ok(ours)
    }
}

/// Makes the socket for a new shim, unless the directory has one.
async fn bind(state_dir: &Path) -> Result<UnixListener, LaunchError> {
    let failed = |error| LaunchError::cannot(format!("prepare {state_dir:?}"), error);
    if let Some(claim) = Claim::take(state_dir).map_err(failed)?
        && Task::find(state_dir).await.map_err(failed)?.is_none()
    {
        return claim.bind_afresh().map_err(failed);
    }
    Err(LaunchError::permanent(format!("the task in {state_dir:?} is already running")))
}

fn start_process() -> io::Result<UnixStream> {
    let (ours, theirs) = socket_pair()?;
    // This path leads to the running binary even after an upgrade has replaced its file.
    let mut child = Command::new("/proc/self/exe")
        .arg0("decamp")
        .arg("--task-shim")
        .env(shim::SPAWNER_VARIABLE, "1")
        .current_dir("/")
        .stdin(theirs)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    tokio::spawn(async move {
        if let Ok(status) = child.wait().await
            && !status.success()
        {
            tracing::warn!(%status, "the task spawner died; the next launch starts another");
        }
    });
    Ok(ours)
}

/// One end for this process, and a blocking one for another.
fn socket_pair() -> io::Result<(UnixStream, OwnedFd)> {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    Ok((UnixStream::from_std(ours)?, theirs.into()))
}

async fn hand_over(spawner: &UnixStream, sockets: &[RawFd; 2]) -> io::Result<()> {
    let send = || {
        let (data, rights) = ([IoSlice::new(&[0])], [ControlMessage::ScmRights(sockets)]);
        sendmsg::<()>(spawner.as_raw_fd(), &data, &rights, MsgFlags::MSG_NOSIGNAL, None)?;
        Ok(())
    };
    spawner.async_io(Interest::WRITABLE, send).await
}
