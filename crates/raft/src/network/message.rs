//! What servers say to each other. A frame is a version byte, then MessagePack.

use std::io;

use bytes::Bytes;
use openraft::raft::{AppendEntriesRequest, TransferLeaderRequest, VoteRequest};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::ServerId;
use crate::consensus::{SnapshotMeta, Types, Vote};

const VERSION: u8 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Envelope {
    /// A wiped server may sit at a member's address, and must not vote or acknowledge in its name.
    pub(super) to: ServerId,
    pub(super) request: Request,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    Ping,
    Append(AppendEntriesRequest<Types>),
    PreVote(VoteRequest<Types>),
    Vote(VoteRequest<Types>),
    Transfer(TransferLeaderRequest<Types>),
    /// Answered once to accept. Raw frames of content follow, then an empty one and a second answer.
    Snapshot {
        vote: Vote,
        meta: SnapshotMeta,
    },
}

/// The response that belongs to the request, or why there is none.
pub(super) type Answer<T> = Result<T, String>;

pub(super) fn encode(message: &impl Serialize) -> io::Result<Bytes> {
    let mut frame = vec![VERSION];
    decamp_pack::append(&mut frame, message).map_err(io::Error::other)?;
    Ok(frame.into())
}

pub(super) fn decode<T: DeserializeOwned>(frame: &[u8]) -> io::Result<T> {
    let cause = match frame {
        [VERSION, message @ ..] => match decamp_pack::from_slice(message) {
            Ok(message) => return Ok(message),
            Err(error) => format!("cannot decode a Raft message: {error}"),
        },
        [theirs, ..] => {
            format!("a peer speaks Raft version {theirs}, not {VERSION}; upgrade the older server")
        }
        [] => "an empty Raft message".to_owned(),
    };
    Err(io::Error::new(io::ErrorKind::InvalidData, cause))
}
