//! Answers other servers.

use std::io;

use bytes::Bytes;
use openraft::raft::SnapshotResponse;
use serde::Serialize;
use tokio::time::timeout;

use super::Channel;
use super::message::{Answer, Envelope, Request, decode, encode};
use crate::consensus::{Snapshot, SnapshotMeta, Types, Vote};
use crate::node::Node;
use crate::storage::blocking;

pub(crate) async fn serve(node: &Node, mut channel: Box<dyn Channel>) {
    let mut leader = None;
    while let Ok(Some(frame)) = channel.recv().await {
        match respond(node, &mut *channel, &frame, &mut leader).await {
            Ok(response) => {
                if channel.send(response).await.is_err() {
                    break;
                }
            }
            Err(error) => {
                tracing::debug!(%error, "refused a Raft message");
                if let Ok(refusal) = encode(&Answer::<()>::Err(error.to_string())) {
                    let _ = channel.send(refusal).await;
                }
                break;
            }
        }
    }
    if node.contact.lock().is_some_and(|contact| Some(contact.vote) == leader) {
        node.leader_hung_up.notify_one();
    }
}

fn accept(response: impl Serialize) -> io::Result<Bytes> {
    encode(&Answer::Ok(response))
}

/// Sets `leader` if the message comes from one.
async fn respond(
    node: &Node,
    channel: &mut dyn Channel,
    frame: &[u8],
    leader: &mut Option<Vote>,
) -> io::Result<Bytes> {
    let Envelope { to, request } = decode(frame)?;
    let (id, core) = (node.member.id, &node.core);
    if to != id {
        return Err(io::Error::other(format!(
            "the message is for server {to}, but this is server {id}"
        )));
    }
    let stopped = || io::Error::other(node.stopped());
    match request {
        Request::Ping => accept(core.is_initialized().await.map(drop).map_err(|_| stopped())?),
        Request::Append(request) => {
            *leader = Some(request.vote);
            node.heard_from(request.vote);
            accept(core.append_entries(request).await.map_err(|_| stopped())?)
        }
        Request::PreVote(request) => accept(core.pre_vote(request).await.map_err(|_| stopped())?),
        Request::Vote(request) => accept(core.vote(request).await.map_err(|_| stopped())?),
        Request::Transfer(request) => {
            accept(core.handle_transfer_leader(request).await.map_err(|_| stopped())?)
        }
        Request::Snapshot { vote, meta } => {
            let installed = receive_snapshot(node, channel, vote, meta).await;
            accept(
                installed
                    .inspect_err(|error| tracing::warn!(%error, "cannot receive a snapshot"))?,
            )
        }
    }
}

async fn receive_snapshot(
    node: &Node,
    channel: &mut dyn Channel,
    vote: Vote,
    meta: SnapshotMeta,
) -> io::Result<SnapshotResponse<Types>> {
    let snapshots = node.snapshots.clone();
    let mut draft = blocking(move || snapshots.draft(meta)).await.map_err(io::Error::other)?;
    channel.send(accept(())?).await?;
    loop {
        let chunk = timeout(node.timers.call, channel.recv())
            .await??
            .ok_or(io::ErrorKind::UnexpectedEof)?;
        if chunk.is_empty() {
            break;
        }
        draft =
            blocking(move || draft.push(&chunk).map(|()| draft)).await.map_err(io::Error::other)?;
    }
    let file = blocking(move || draft.finish()).await.map_err(io::Error::other)?;
    let installed = node.core.install_full_snapshot(vote, Snapshot::from(file)).await;
    installed.map_err(|_| io::Error::other(node.stopped()))
}
