//! The handle through which a server uses Raft.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bytes::Bytes;
use decamp_link::{Pool, Stream};
use openraft::async_runtime::WatchReceiver;
use openraft::errors::{ClientWriteError, InitializeError, RaftError};
use openraft::{ChangeMembers, LogIdOptionExt, LogIndexOptionExt, ReadPolicy};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use crate::consensus::{Command, Timers, leads_alone};
use crate::network::{self, Channel, Transport};
use crate::node::Node;
use crate::{
    Config, Error, MAX_ENTRY, Machine, Member, Progress, ProposeError, Server, ServerId, Status,
    failover, membership,
};

/// One server's part in the cluster. Clones share it.
#[derive(Clone)]
pub struct Raft {
    node: Arc<Node>,
    /// Aborted with the last clone.
    _tasks: Arc<JoinSet<()>>,
}

impl Raft {
    /// Opens the directory, and brings `machine` up to the last entry known to be committed.
    ///
    /// A server that is its cluster's only voter leads by the time this returns.
    pub async fn open(
        config: Config,
        machine: Arc<dyn Machine>,
        pool: Pool,
    ) -> Result<Self, Error> {
        Self::open_with(config, machine, Arc::new(pool)).await
    }

    /// Like [`open`](Self::open), on any network.
    pub async fn open_with(
        config: Config,
        machine: Arc<dyn Machine>,
        transport: Arc<dyn Transport>,
    ) -> Result<Self, Error> {
        let node = Arc::new(Box::pin(Node::start(config, machine, transport)).await?);
        let mut tasks = JoinSet::new();
        tasks.spawn(node.clone().publish_status());
        tasks.spawn(failover::watch_leader(node.clone()));
        tasks.spawn(membership::finish_interrupted(node.clone()));
        let raft = Self { node, _tasks: Arc::new(tasks) };

        if let Some(stored) = raft.lone_voter() {
            raft.node.core.trigger().elect(false).await.map_err(|_| raft.node.stopped())?;
            raft.node.status_when(|status| status.is_leader).await?;
            // Nobody else could record that this server has moved.
            let current = Member { meta: stored.meta.clone(), ..raft.member() };
            if current != stored {
                raft.update_member(current).await?;
            }
        }
        Ok(raft)
    }

    fn lone_voter(&self) -> Option<Member> {
        let status = self.node.status.borrow();
        let mut voters = status.members.iter().filter(|server| server.voter);
        let first = voters.next().filter(|server| server.member.id == self.id())?;
        voters.next().is_none().then(|| first.member.clone())
    }

    pub fn id(&self) -> ServerId {
        self.node.member.id
    }

    /// This server as it is configured.
    pub fn member(&self) -> Member {
        self.node.member.clone()
    }

    /// Whether this server has bootstrapped a cluster, or been added to one.
    pub fn is_initialized(&self) -> bool {
        !self.node.status.borrow().members.is_empty()
    }

    /// Founds a cluster with `members` as its voters, this server among them.
    ///
    /// One founder is enough; if several do it, they must give the same list. A lone member leads
    /// by the time this returns.
    pub async fn bootstrap(&self, members: Vec<Member>) -> Result<(), Error> {
        let members: BTreeMap<_, _> =
            members.into_iter().map(|member| (member.id, member)).collect();
        let alone = members.len() == 1;
        self.node.core.initialize(members).await.map_err(|error| match error {
            RaftError::APIError(InitializeError::NotAllowed(_)) => Error::AlreadyInitialized,
            RaftError::APIError(_) => {
                Error::Refused("a server must be in the cluster that it founds".into())
            }
            RaftError::Fatal(_) => self.node.stopped(),
        })?;
        self.node
            .status_when(|status| if alone { status.is_leader } else { !status.members.is_empty() })
            .await
    }

    /// Commits an entry, and returns what this server's [`Machine::apply`] made of it.
    pub async fn propose(&self, entry: Bytes) -> Result<Bytes, ProposeError> {
        if entry.len() > MAX_ENTRY {
            return Err(ProposeError::TooLarge(entry.len()));
        }
        match self.node.while_leading(self.node.core.client_write(Command(entry))).await {
            Ok(Ok(written)) => Ok(written.data),
            Err(Error::NotLeader)
            | Ok(Err(RaftError::APIError(ClientWriteError::ForwardToLeader(_)))) => {
                Err(ProposeError::NotLeader)
            }
            Err(Error::Unknown) | Ok(Err(RaftError::APIError(_))) => Err(ProposeError::Unknown),
            Err(_) | Ok(Err(RaftError::Fatal(_))) => {
                Err(ProposeError::Stopped(self.node.stopped().to_string()))
            }
        }
    }

    /// Returns once the machine holds every write that was acknowledged before the call.
    ///
    /// Concurrent callers share a round of heartbeats. A follower, or a leader that is cut off,
    /// gets [`Error::NotLeader`].
    pub async fn read_barrier(&self) -> Result<(), Error> {
        if self.node.status.borrow().is_leader && leads_alone(&self.node.metrics.borrow_watched()) {
            return Ok(());
        }
        match self
            .node
            .while_leading(self.node.core.ensure_linearizable(ReadPolicy::ReadIndex))
            .await
        {
            Ok(Ok(_)) => Ok(()),
            Ok(Err(RaftError::APIError(_))) | Err(Error::Unknown) => Err(Error::NotLeader),
            Ok(Err(RaftError::Fatal(_))) => Err(self.node.stopped()),
            Err(error) => Err(error),
        }
    }

    /// Changes only when one of its fields does. Call nothing else on `Raft` while it is borrowed.
    pub fn status(&self) -> watch::Receiver<Status> {
        self.node.status.subscribe()
    }

    /// When a leader was last heard from, which on the leader is now.
    pub fn last_contact(&self) -> Option<Instant> {
        if self.node.status.borrow().is_leader {
            return Some(Instant::now());
        }
        self.node.contact.lock().map(|contact| contact.at)
    }

    /// The leader's view of every other member. Empty on a follower.
    pub fn progress(&self) -> Vec<Progress> {
        let metrics = self.node.metrics.borrow_watched();
        let others = metrics.replication.iter().flatten().filter(|(id, _)| **id != self.id());
        others
            .map(|(id, matched)| Progress {
                id: *id,
                matched: matched.index(),
                lag: metrics.last_log_index.next_index().saturating_sub(matched.next_index()),
                last_answer: metrics
                    .heartbeat
                    .as_ref()
                    .and_then(|answers| *answers.get(id)?)
                    .map(|at| Instant::now() - openraft::Instant::elapsed(&*at)),
            })
            .collect()
    }

    /// Starts to copy the log to a server that does not vote. An existing member stays as it is.
    pub async fn add_learner(&self, member: Member) -> Result<(), Error> {
        self.change(ChangeMembers::AddNodes(BTreeMap::from([(member.id, member)]))).await
    }

    /// Gives a learner a vote. Let it catch up first, as writes may have to wait for it.
    pub async fn promote(&self, id: ServerId) -> Result<(), Error> {
        self.server(id)?;
        self.change(ChangeMembers::AddVoterIds(BTreeSet::from([id]))).await
    }

    /// Removes a voter or a learner. A leader that removes itself hands over soon after.
    pub async fn remove(&self, id: ServerId) -> Result<(), Error> {
        let ids = BTreeSet::from([id]);
        let voter = self.server(id)?.voter;
        self.change(if voter {
            ChangeMembers::RemoveVoters(ids)
        } else {
            ChangeMembers::RemoveNodes(ids)
        })
        .await
    }

    /// Replaces the name, address and metadata of a member.
    pub async fn update_member(&self, member: Member) -> Result<(), Error> {
        self.server(member.id)?;
        self.change(ChangeMembers::SetNodes(BTreeMap::from([(member.id, member)]))).await
    }

    fn server(&self, id: ServerId) -> Result<Server, Error> {
        self.node.check_leading()?;
        self.node.status.borrow().server(id).cloned().ok_or(Error::NoSuchMember(id))
    }

    async fn change(&self, change: membership::Change) -> Result<(), Error> {
        membership::change(&self.node, change).await
    }

    /// Hands over to a voter, by default the one that lags least, and waits until it leads.
    pub async fn transfer_leadership(&self, to: Option<ServerId>) -> Result<(), Error> {
        self.node.check_leading()?;
        if let Some(id) = to {
            self.server(id)?;
        }
        if to == Some(self.id()) {
            return Ok(());
        }
        // Writes stop for the handover, so it must not start towards a server that is away.
        let Timers { lease, .. } = self.node.timers;
        let successor = (self.progress().into_iter())
            .filter(|peer| to.is_none_or(|id| id == peer.id))
            .filter(|peer| self.server(peer.id).is_ok_and(|server| server.voter))
            .filter(|peer| peer.last_answer.is_some_and(|at| at.elapsed() < lease))
            .max_by_key(|peer| (peer.matched, peer.last_answer))
            .map(|peer| peer.id)
            .ok_or_else(|| {
                Error::Refused(match to {
                    Some(id) => {
                        format!("server {id} cannot lead: it has no vote or does not answer")
                    }
                    None => "no other voter answers, so none can take over".to_owned(),
                })
            })?;

        let term = self.node.status.borrow().term;
        self.node
            .core
            .trigger()
            .transfer_leader(successor)
            .await
            .map_err(|_| self.node.stopped())?;
        let elected = self.node.status_when(|status| status.term > term && status.leader.is_some());
        timeout(lease * 3, elected).await.unwrap_or(Ok(()))?;
        let status = self.node.status.borrow();
        match &status.leader {
            Some(leader) if leader.id == successor || (to.is_none() && leader.id != self.id()) => {
                Ok(())
            }
            _ => Err(Error::Refused(format!("server {successor} did not take over"))),
        }
    }

    /// Answers an incoming `Purpose::Raft` stream until it ends.
    pub async fn serve(&self, stream: Stream) {
        self.serve_channel(network::channel(stream)).await;
    }

    /// Answers the far end of a [`Transport::connect`] until it ends.
    pub async fn serve_channel(&self, channel: Box<dyn Channel>) {
        network::serve(&self.node, channel).await;
    }

    /// Resolves when storage or the machine has failed, after which Raft does nothing more.
    pub async fn failed(&self) -> Error {
        self.node.failure.wait().await
    }

    /// Stops, and releases the directory. To spare the cluster an election, hand over first.
    pub async fn shutdown(&self) {
        self.node.shutdown().await;
    }
}
