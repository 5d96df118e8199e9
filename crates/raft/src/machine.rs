//! The caller's state machine, and the adapter through which openraft drives it.

use std::io::{self, Read, Write};
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::{EntryPayload, RaftSnapshotBuilder};

use crate::Error;
use crate::consensus::{LogId, Membership, Snapshot, SnapshotMeta, Types};
use crate::error::Failure;
use crate::storage::{SnapshotFile, Snapshots, blocking};

/// Writes out the state that [`Machine::snapshot`] captured.
pub type SnapshotWriter = Box<dyn FnOnce(&mut dyn Write) -> io::Result<()> + Send>;

/// State that lives in memory, and is rebuilt from the snapshot and the log at every start.
///
/// No two of these methods run at the same time.
pub trait Machine: Send + Sync + 'static {
    /// Applies a committed entry that the leader of `term` logged. An error stops the server.
    fn apply(&self, term: u64, entry: &[u8]) -> io::Result<Bytes>;

    /// Captures the state, cheaply. The closure runs on a blocking thread while entries are applied.
    fn snapshot(&self) -> SnapshotWriter;

    /// Replaces the state, on a blocking thread. An error stops the server.
    fn restore(&self, from: &mut dyn Read) -> io::Result<()>;
}

pub(crate) struct Applier {
    machine: Arc<dyn Machine>,
    applied: SnapshotMeta,
    snapshots: Arc<Snapshots>,
    failure: Failure,
}

impl Applier {
    pub(crate) fn new(
        machine: Arc<dyn Machine>,
        snapshots: Arc<Snapshots>,
        failure: Failure,
    ) -> Self {
        Self { machine, applied: SnapshotMeta::default(), snapshots, failure }
    }
}

impl RaftStateMachine<Types> for Applier {
    type SnapshotData = Option<SnapshotFile>;
    type SnapshotBuilder = Capture;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, Membership)> {
        Ok((self.applied.last_log_id, self.applied.last_membership.clone()))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        while let Some((entry, responder)) = entries.try_next().await? {
            let id = entry.log_id;
            let mut answer = Bytes::new();
            match entry.payload {
                EntryPayload::Blank => {}
                EntryPayload::Normal(command) => {
                    answer =
                        self.machine.apply(id.leader_id.term, &command.0).map_err(|cause| {
                            self.failure
                                .raise(Error::Apply { index: id.index, cause: cause.to_string() })
                        })?;
                }
                EntryPayload::Membership(members) => {
                    self.applied.last_membership = Membership::new(Some(id), members);
                }
            }
            self.applied.last_log_id = Some(id);
            if let Some(responder) = responder {
                responder.send(answer);
            }
            // A long run of entries must not keep heartbeats off this thread.
            tokio::task::consume_budget().await;
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Capture {
        let state = Some(self.machine.snapshot());
        Capture {
            meta: self.applied.clone(),
            state: state.into(),
            snapshots: self.snapshots.clone(),
        }
    }

    async fn install_snapshot(
        &mut self,
        meta: &SnapshotMeta,
        file: Option<SnapshotFile>,
    ) -> io::Result<()> {
        let file = file.ok_or_else(|| io::Error::other("the snapshot has no content"))?;
        let (machine, snapshots) = (self.machine.clone(), self.snapshots.clone());
        let installed = blocking(move || {
            file.restore(&*machine)?;
            snapshots.adopt(file)
        });
        installed.await.map_err(|error| self.failure.raise(error))?;
        self.applied = meta.clone();
        Ok(())
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        Ok(self.snapshots.current().map(Snapshot::from))
    }
}

/// The state at one index, on its way to disk.
pub(crate) struct Capture {
    meta: SnapshotMeta,
    /// The lock only makes this `Sync`, as openraft demands.
    state: parking_lot::Mutex<Option<SnapshotWriter>>,
    snapshots: Arc<Snapshots>,
}

impl RaftSnapshotBuilder<Types> for Capture {
    type SnapshotData = Option<SnapshotFile>;

    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        if let Some(state) = self.state.get_mut().take() {
            let (meta, snapshots) = (self.meta.clone(), self.snapshots.clone());
            // An error would stop Raft, yet the log still holds everything. Answering with the
            // previous snapshot, or an empty one, makes openraft keep the log and try again later.
            if let Err(error) = blocking(move || snapshots.save(meta, state)).await {
                tracing::error!(%error, "cannot save a snapshot, so the log keeps growing");
            }
        }
        let empty = || Snapshot { meta: SnapshotMeta::default(), snapshot: None };
        Ok(self.snapshots.current().map_or_else(empty, Snapshot::from))
    }
}
