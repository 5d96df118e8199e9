//! Calls to other servers.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::raft::{
    AppendEntriesRequest, AppendEntriesResponse, SnapshotResponse, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::{RaftNetworkFactory, RaftNetworkV2};
use serde::de::DeserializeOwned;
use tokio::sync::watch;
use tokio::time::timeout;

use super::message::{Answer, Envelope, Request, decode, encode};
use super::{Channel, Transport};
use crate::consensus::{Snapshot, Timers, Types, Vote};
use crate::error::Failure;
use crate::storage::{SnapshotFile, blocking};
use crate::{Member, Status};

/// How long a follower may take to load a snapshot that it has received.
const INSTALL_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub(crate) struct Network {
    pub(crate) transport: Arc<dyn Transport>,
    pub(crate) timers: Timers,
    /// Where current addresses come from, as a peer outlives a change of its member's.
    pub(crate) status: watch::Receiver<Status>,
    pub(crate) failure: Failure,
}

impl Network {
    fn peer(&self, member: &Member) -> Peer {
        Peer { network: self.clone(), member: member.clone(), idle: None }
    }

    /// Whether a call fails outright. Silence proves nothing.
    pub(crate) async fn is_gone(&self, member: &Member) -> bool {
        let pinged = timeout(self.timers.lease, self.peer(member).call::<()>(Request::Ping)).await;
        matches!(pinged, Ok(Err(error)) if error.kind() != io::ErrorKind::TimedOut)
    }
}

impl RaftNetworkFactory<Types> for Network {
    type Network = Peer;

    async fn new_client(&mut self, _: crate::ServerId, member: &Member) -> Peer {
        self.peer(member)
    }
}

pub(crate) struct Peer {
    network: Network,
    member: Member,
    /// A channel on which no answer is owed. A call that fails or is cancelled does not put it back.
    idle: Option<Box<dyn Channel>>,
}

async fn answer<T: DeserializeOwned>(channel: &mut dyn Channel) -> io::Result<T> {
    let frame = channel.recv().await?.ok_or(io::ErrorKind::UnexpectedEof)?;
    decode::<Answer<T>>(&frame)?.map_err(io::Error::other)
}

fn unreachable(error: io::Error) -> RPCError<Types> {
    RPCError::Unreachable(Unreachable::new(&error))
}

impl Peer {
    async fn channel(&mut self) -> io::Result<Box<dyn Channel>> {
        if let Some(server) = self.network.status.borrow().server(self.member.id)
            && server.member.address != self.member.address
        {
            self.member = server.member.clone();
            self.idle = None;
        }
        match self.idle.take() {
            Some(channel) => Ok(channel),
            None => self.network.transport.connect(&self.member.address).await,
        }
    }

    async fn call<T: DeserializeOwned>(&mut self, request: Request) -> io::Result<T> {
        let frame = encode(&Envelope { to: self.member.id, request })?;
        // A large entry on a slow network gets a second more for each megabyte.
        let limit = self.network.timers.call + Duration::from_micros(frame.len() as u64);
        let exchange = async {
            let mut channel = self.channel().await?;
            channel.send(frame).await?;
            let response = answer(&mut *channel).await?;
            self.idle = Some(channel);
            Ok(response)
        };
        timeout(limit, exchange).await?
    }

    async fn send_snapshot(
        &mut self,
        vote: Vote,
        snapshot: Snapshot,
    ) -> io::Result<SnapshotResponse<Types>> {
        let file =
            snapshot.snapshot.ok_or_else(|| io::Error::other("the snapshot has no content"))?;
        self.call::<()>(Request::Snapshot { vote, meta: snapshot.meta }).await?;
        let mut channel = self.idle.take().ok_or(io::ErrorKind::NotConnected)?;
        let mut content = file.content();
        loop {
            let read = blocking(move || content.next_chunk().map(|chunk| (content, chunk))).await;
            let (rest, chunk) = read.map_err(|error| self.network.failure.raise(error))?;
            let last = chunk.is_empty();
            timeout(self.network.timers.call, channel.send(Bytes::from(chunk))).await??;
            if last {
                return timeout(INSTALL_TIMEOUT, answer(&mut *channel)).await?;
            }
            content = rest;
        }
    }
}

impl RaftNetworkV2<Types> for Peer {
    type SnapshotData = Option<SnapshotFile>;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Result<AppendEntriesResponse<Types>, RPCError<Types>> {
        self.call(Request::Append(request)).await.map_err(unreachable)
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.call(Request::PreVote(request)).await.map_err(unreachable)
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.call(Request::Vote(request)).await.map_err(unreachable)
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Result<TransferLeaderResponse<Types>, RPCError<Types>> {
        self.call(Request::Transfer(request)).await.map_err(unreachable)
    }

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        snapshot: Snapshot,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        tokio::select! {
            sent = self.send_snapshot(vote, snapshot) => sent.map_err(|error| Unreachable::new(&error).into()),
            closed = cancel => Err(closed.into()),
        }
    }
}
