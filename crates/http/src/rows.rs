//! A JSON list that is sent while it is still being written, once it has turned out to be long.
//!
//! The writer never waits for the caller, so a slow one holds no thread and no snapshot.

use std::io;

use axum::body::{Body, Bytes};
use axum::http::HeaderMap;
use axum::response::Response;
use serde::Serialize;
use tokio::sync::mpsc;

use crate::call::{self, Call};
use crate::error::{Error, Result};

const CHUNK_BYTES: usize = 64 << 10;

/// Shows that a request has had its reply.
pub(crate) struct Sent(());

pub(crate) struct Rows<'a> {
    call: &'a Call,
    reply: &'a mpsc::Sender<Response>,
    headers: HeaderMap,
    chunk: Vec<u8>,
    separator: &'static [u8],
    /// The rest of a reply that has begun.
    rest: Option<mpsc::UnboundedSender<io::Result<Bytes>>>,
}

impl<'a> Rows<'a> {
    pub fn new(call: &'a Call, reply: &'a mpsc::Sender<Response>, headers: HeaderMap) -> Self {
        Self { call, reply, headers, chunk: b"[".to_vec(), separator: b"", rest: None }
    }

    pub fn push(&mut self, row: &impl Serialize) -> Result<()> {
        self.chunk.extend_from_slice(std::mem::replace(&mut self.separator, b","));
        decamp_json::append(&mut self.chunk, row).map_err(Error::internal)?;
        if self.chunk.len() < CHUNK_BYTES || self.call.pretty { Ok(()) } else { self.spill() }
    }

    /// Fails once the caller has left.
    fn spill(&mut self) -> Result<()> {
        let rest = match self.rest.take() {
            Some(rest) => rest,
            None => {
                let (rest, mut chunks) = mpsc::unbounded_channel();
                let stream = futures_util::stream::poll_fn(move |it| chunks.poll_recv(it));
                self.begin(call::json_response(Body::from_stream(stream)))?;
                rest
            }
        };
        let full = std::mem::replace(&mut self.chunk, Vec::with_capacity(CHUNK_BYTES * 9 / 8));
        self.rest.insert(rest).send(Ok(full.into())).map_err(Error::internal)
    }

    fn begin(&mut self, mut response: Response) -> Result<()> {
        response.headers_mut().extend(self.headers.drain());
        self.reply.try_send(response).map_err(Error::internal)
    }

    pub fn finish(mut self) -> Result<Sent> {
        self.chunk.push(b']');
        let last = std::mem::take(&mut self.chunk);
        match self.rest.take() {
            Some(rest) => rest.send(Ok(last.into())).map_err(Error::internal)?,
            None => self.begin(self.call.json_text(last)?)?,
        }
        Ok(Sent(()))
    }
}

impl Drop for Rows<'_> {
    /// A list that was not finished must not be taken for whole.
    fn drop(&mut self) {
        if let Some(rest) = self.rest.take() {
            _ = rest.send(Err(io::Error::other("the list broke off")));
        }
    }
}
