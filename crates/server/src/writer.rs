//! The one way into the log. A command goes out at once when nothing is in flight; those that come
//! meanwhile share the next entry, and its sync.
//!
//! Invariant: commands are logged in the order in which they were submitted.

use std::sync::Arc;
use std::time::Duration;

use decamp_model::{IdSource, Timestamp};
use decamp_raft::{ProposeError, Raft};
use decamp_state::{Command, EncodedCommand, Entry, Receipt, Refusal};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use crate::cluster::Peers;
use crate::replica::Replica;
use crate::{Unavailable, WriteError};

/// How long an API user waits for a write.
pub(crate) const PATIENCE: Duration = Duration::from_secs(15);
/// An entry takes no more commands once it is this big. A command is never split.
const ENTRY_BYTES: usize = 512 * 1024;
/// Beyond this, writers wait for the disk.
const QUEUED_BATCHES: usize = 4096;
/// Beyond this much in uncommitted writes, API users are refused. Nodes and deciders wait instead,
/// as each has one write under way, and merges what comes meanwhile.
const USER_BYTES: usize = 64 << 20;
/// What the smallest write counts for, which also limits their number.
const LEAST_BYTES: usize = USER_BYTES / QUEUED_BATCHES;

pub(crate) type Outcome = Result<Receipt, WriteError>;

pub(crate) struct Writer {
    queue: mpsc::Sender<Batch>,
    /// What is left of `USER_BYTES`.
    room: Arc<Semaphore>,
}

/// Commands that go into the same entry.
struct Batch {
    commands: Vec<EncodedCommand>,
    reply: oneshot::Sender<Vec<Outcome>>,
    /// Held here, since a write stays queued when its user stops waiting.
    _room: Option<OwnedSemaphorePermit>,
}

impl Writer {
    /// The future does the writing, and must be spawned.
    pub fn new(
        raft: Raft,
        replica: Arc<Replica>,
        peers: Arc<Peers>,
    ) -> (Self, impl Future<Output = ()>) {
        let (writer, queue) = Self::with_queue();
        (writer, fill_entries(raft, replica, peers, queue))
    }

    fn with_queue() -> (Self, mpsc::Receiver<Batch>) {
        let (queue, batches) = mpsc::channel(QUEUED_BATCHES);
        (Self { queue, room: Arc::new(Semaphore::new(USER_BYTES)) }, batches)
    }

    /// For an API user, who is refused at once if too much is waiting already.
    pub async fn write_or_refuse(&self, command: &Command) -> Outcome {
        let encoded = encode(command)?;
        let bytes = encoded.size().clamp(LEAST_BYTES, USER_BYTES) as u32;
        let room = self.room.clone().try_acquire_many_owned(bytes);
        let room = room.map_err(|_| Unavailable::Backlog)?;
        let reply = self.submit(vec![encoded], Some(room)).await?;
        only(reply.await.map_err(|_| stopped())?)
    }

    pub async fn write(&self, command: &Command) -> Outcome {
        only(self.write_all(std::slice::from_ref(command)).await?)
    }

    /// One outcome for each command.
    pub async fn write_all(&self, commands: &[Command]) -> Result<Vec<Outcome>, Unavailable> {
        let (mut replies, mut batch, mut size) = (Vec::new(), Vec::new(), 0);
        for (position, command) in commands.iter().enumerate() {
            let encoded = encode(command)?;
            size += encoded.size();
            batch.push(encoded);
            if size >= ENTRY_BYTES || position + 1 == commands.len() {
                replies.push(self.submit(std::mem::take(&mut batch), None).await?);
                size = 0;
            }
        }
        let mut outcomes = Vec::with_capacity(commands.len());
        for reply in replies {
            outcomes.extend(reply.await.map_err(|_| stopped())?);
        }
        Ok(outcomes)
    }

    async fn submit(
        &self,
        commands: Vec<EncodedCommand>,
        room: Option<OwnedSemaphorePermit>,
    ) -> Result<oneshot::Receiver<Vec<Outcome>>, Unavailable> {
        let (reply, outcomes) = oneshot::channel();
        self.queue.send(Batch { commands, reply, _room: room }).await.map_err(|_| stopped())?;
        Ok(outcomes)
    }
}

fn encode(command: &Command) -> Result<EncodedCommand, Unavailable> {
    EncodedCommand::new(command).map_err(|error| Unavailable::Stopped(error.to_string()))
}

fn only(mut outcomes: Vec<Outcome>) -> Outcome {
    outcomes.pop().unwrap_or(Err(Unavailable::Unconfirmed.into()))
}

fn stopped() -> Unavailable {
    Unavailable::Stopped("it is shutting down".to_owned())
}

impl Batch {
    fn size(&self) -> usize {
        self.commands.iter().map(EncodedCommand::size).sum()
    }
}

async fn fill_entries(
    raft: Raft,
    replica: Arc<Replica>,
    peers: Arc<Peers>,
    mut queue: mpsc::Receiver<Batch>,
) {
    while let Some(first) = queue.recv().await {
        let (mut size, mut batches) = (first.size(), vec![first]);
        while size < ENTRY_BYTES
            && let Ok(next) = queue.try_recv()
        {
            size += next.size();
            batches.push(next);
        }
        match commit(&raft, replica.state().level(), peers.clock.for_log(), &batches).await {
            Ok(results) => {
                let mut outcomes = results.into_iter().map(|it| it.map_err(WriteError::Refused));
                for Batch { commands, reply, .. } in batches {
                    _ = reply.send(outcomes.by_ref().take(commands.len()).collect());
                }
            }
            Err(error) => {
                for Batch { commands, reply, .. } in batches {
                    _ = reply.send(vec![Err(error.clone()); commands.len()]);
                }
            }
        }
    }
}

async fn commit(
    raft: &Raft,
    format: u32,
    at: Timestamp,
    batches: &[Batch],
) -> Result<Vec<Result<Receipt, Refusal>>, WriteError> {
    let broken = |error: &dyn std::fmt::Display| Unavailable::Stopped(error.to_string());
    let commands = batches.iter().flat_map(|batch| &batch.commands);
    let entry = Entry::encode(format, at, &IdSource::random(), commands);
    match raft.propose(entry.map_err(|error| broken(&error))?.into()).await {
        Ok(reply) => Ok(decamp_pack::from_slice(&reply).map_err(|error| broken(&error))?),
        Err(ProposeError::NotLeader) => Err(WriteError::NotLeader),
        Err(ProposeError::Unknown) => Err(Unavailable::Unconfirmed.into()),
        Err(error) => Err(broken(&error).into()),
    }
}

#[cfg(test)]
mod tests {
    use decamp_model::UploadId;
    use decamp_state::Restore;
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn users_are_refused_while_too_many_writes_or_bytes_wait() {
        let piece = Restore::Piece(vec![0; USER_BYTES / 4].into());
        let large = Command::Restore(UploadId::random(), piece);
        for (command, fitting) in [(Command::Found, QUEUED_BATCHES), (large, 3)] {
            let (writer, mut queue) = Writer::with_queue();
            // Each user gives up at once, and leaves the write behind.
            let write =
                || tokio::task::unconstrained(writer.write_or_refuse(&command)).now_or_never();
            (0..fitting).for_each(|_| assert_eq!(write(), None));
            assert_eq!(write(), Some(Err(Unavailable::Backlog.into())));
            assert_eq!(queue.len(), fitting);
            assert_eq!(writer.write(&command).now_or_never(), None, "a node waits");

            queue.recv().await;
            assert_eq!(write(), None);
        }
    }
}
