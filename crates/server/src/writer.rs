//! The one way into the log. A command goes out at once when nothing is in flight; those that come
//! meanwhile share the next entry, and its sync.
//!
//! Invariant: commands are logged in the order in which they were submitted.

use std::sync::Arc;
use std::time::Duration;

use decamp_model::{IdSource, Timestamp};
use decamp_raft::{ProposeError, Raft};
use decamp_state::{Command, EncodedCommand, Entry, Receipt, Refusal};
use tokio::sync::{mpsc, oneshot};

use crate::cluster::Peers;
use crate::replica::Replica;
use crate::{Unavailable, WriteError};

/// How long an API user waits for a write.
pub(crate) const PATIENCE: Duration = Duration::from_secs(15);
/// An entry takes no more commands once it is this big. A command is never split.
const ENTRY_BYTES: usize = 512 * 1024;
/// Beyond this, writers wait for the disk.
const QUEUED_BATCHES: usize = 4096;

pub(crate) type Outcome = Result<Receipt, WriteError>;

pub(crate) struct Writer(mpsc::Sender<Batch>);

/// Commands that go into the same entry.
struct Batch {
    commands: Vec<EncodedCommand>,
    reply: oneshot::Sender<Vec<Outcome>>,
}

impl Writer {
    /// The future does the writing, and must be spawned.
    pub fn new(
        raft: Raft,
        replica: Arc<Replica>,
        peers: Arc<Peers>,
    ) -> (Self, impl Future<Output = ()>) {
        let (sender, queue) = mpsc::channel(QUEUED_BATCHES);
        (Self(sender), fill_entries(raft, replica, peers, queue))
    }

    pub async fn write(&self, command: &Command) -> Outcome {
        let mut outcomes = self.write_all(std::slice::from_ref(command)).await?;
        outcomes.pop().unwrap_or(Err(Unavailable::Unconfirmed.into()))
    }

    /// One outcome for each command.
    pub async fn write_all(&self, commands: &[Command]) -> Result<Vec<Outcome>, Unavailable> {
        let stopped = || Unavailable::Stopped("it is shutting down".to_owned());
        let (mut replies, mut batch, mut size) = (Vec::new(), Vec::new(), 0);
        for (position, command) in commands.iter().enumerate() {
            let encoded =
                EncodedCommand::new(command).map_err(|e| Unavailable::Stopped(e.to_string()))?;
            size += encoded.size();
            batch.push(encoded);
            if size >= ENTRY_BYTES || position + 1 == commands.len() {
                let (reply, outcomes) = oneshot::channel();
                let commands = std::mem::take(&mut batch);
                self.0.send(Batch { commands, reply }).await.map_err(|_| stopped())?;
                replies.push(outcomes);
                size = 0;
            }
        }
        let mut outcomes = Vec::with_capacity(commands.len());
        for reply in replies {
            outcomes.extend(reply.await.map_err(|_| stopped())?);
        }
        Ok(outcomes)
    }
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
                for Batch { commands, reply } in batches {
                    _ = reply.send(outcomes.by_ref().take(commands.len()).collect());
                }
            }
            Err(error) => {
                for Batch { commands, reply } in batches {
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
        Ok(reply) => Ok(rmp_serde::from_slice(&reply).map_err(|error| broken(&error))?),
        Err(ProposeError::NotLeader) => Err(WriteError::NotLeader),
        Err(ProposeError::Unknown) => Err(Unavailable::Unconfirmed.into()),
        Err(error) => Err(broken(&error).into()),
    }
}
