//! An allocation's files, streamed from its node no faster than the caller takes them.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::sync::Arc;

use axum::body::Body;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::IntoResponse;
use decamp_client::{AllocFile, Client, FileError, LogError};
use decamp_wire::inside;
use decamp_wire::local::log_frame;
use futures_util::stream;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};

use super::logs::{HEARTBEAT, POLL};
use crate::call::Call;
use crate::error::{Error, Result};

const CHUNK: u64 = 64 << 10;
/// Whatever a task has written, a browser must not take it for a page of the agent's.
const TEXT: &str = "text/plain; charset=utf-8";
const SNIFFED_BYTES: u64 = 512;

pub(crate) async fn list(client: &Client, call: &Call) -> Result {
    with_file(client, call, "/", |found, call| {
        let entries = found.list()?;
        call.json(&Vec::from_iter(entries.iter().map(|(name, it)| inside::file(name, it, ""))))
    })
    .await
}

pub(crate) async fn stat(client: &Client, call: &Call) -> Result {
    with_file(client, call, required(call)?, |found, call| {
        let name = Path::new(required(call)?).file_name().and_then(|it| it.to_str());
        let name = name.unwrap_or(&call.subject);
        call.json(&inside::file(name, &found.metadata, content_type(&found)))
    })
    .await
}

fn content_type(found: &AllocFile) -> &'static str {
    let mut start = Vec::new();
    let read = found.open().ok().and_then(|it| it.take(SNIFFED_BYTES).read_to_end(&mut start).ok());
    let is_binary = |byte: &u8| matches!(byte, 0..=8 | 11 | 14..=26 | 28..=31);
    if read.is_none() || start.iter().any(is_binary) { "application/octet-stream" } else { TEXT }
}

pub(crate) async fn cat(client: &Client, call: &Call) -> Result {
    send(Reading::open(client, call).await?, None)
}

pub(crate) async fn read_at(client: &Client, call: &Call) -> Result {
    let at = call.params.parsed("offset")?;
    let at: u64 = at.ok_or_else(|| Error::bad_request("give a count of bytes in offset"))?;
    // Nomad's clients send -1 for no limit.
    let limit = call.params.parsed::<i64>("limit")?.filter(|limit| *limit > 0);
    let reading = Reading::open(client, call).await?;
    let end = reading.end.min(limit.map_or(u64::MAX, |it| at.saturating_add(it.unsigned_abs())));
    send(Reading { at: at.min(end), end, ..reading }, None)
}

pub(crate) async fn follow(client: &Client, call: &Call) -> Result {
    let offset = call.params.parsed("offset")?.unwrap_or(0);
    let mut reading = Reading::open(client, call).await?;
    reading.at = match call.params.text("origin") {
        None | Some("start") => reading.end.min(offset),
        Some("end") => reading.end.saturating_sub(offset),
        Some(_) => return Err(Error::bad_request("origin must be start or end")),
    };
    reading.follows = call.params.flag_or("follow", true)?;
    send(reading, Some(required(call)?.into()))
}

fn required(call: &Call) -> Result<&str> {
    call.params.text("path").ok_or_else(|| Error::bad_request("name a file in path"))
}

async fn with_file<T: Send + 'static>(
    client: &Client,
    call: &Call,
    default: &str,
    work: fn(AllocFile, &Call) -> Result<T>,
) -> Result<T> {
    let dir = client.alloc_dir(call.id()?).ok_or(LogError::NoFiles)?;
    let path = call.params.text("path").unwrap_or(default).to_owned();
    call.offload(move |call| work(AllocFile::find(&dir, &path)?, call)).await
}

/// With a name, it goes out in frames that bear it.
fn send(reading: Reading, name: Option<Arc<str>>) -> Result {
    let kind = if name.is_some() { "application/json" } else { TEXT };
    let body = stream::try_unfold(reading, move |reading| next(reading, name.clone()));
    let headers = [(CONTENT_TYPE, kind), (X_CONTENT_TYPE_OPTIONS, "nosniff")];
    Ok((headers, Body::from_stream(body)).into_response())
}

async fn next(mut file: Reading, name: Option<Arc<str>>) -> io::Result<Option<(Vec<u8>, Reading)>> {
    let began = Instant::now();
    loop {
        let piece;
        (piece, file) = spawn_blocking(move || (file.read(), file)).await?;
        let bytes = match (piece?, &name) {
            (Piece::Data(data), None) => data,
            (Piece::Data(data), Some(name)) => {
                serde_json::to_vec(&log_frame(name, file.at, &data))?
            }
            (Piece::Event(event), Some(name)) => {
                serde_json::to_vec(&inside::file_event(name, event))?
            }
            _ if !file.follows => return Ok(None),
            _ if began.elapsed() >= HEARTBEAT => b"{}".into(),
            _ => {
                sleep(POLL).await;
                continue;
            }
        };
        return Ok(Some((bytes, file)));
    }
}

struct Reading {
    file: File,
    at: u64,
    end: u64,
    /// Until the file is deleted.
    follows: bool,
}

enum Piece {
    Data(Vec<u8>),
    Event(&'static str),
    Nothing,
}

impl Reading {
    async fn open(client: &Client, call: &Call) -> Result<Self> {
        with_file(client, call, required(call)?, |found, _| {
            Ok(Self { file: found.open()?, at: 0, end: found.metadata.len(), follows: false })
        })
        .await
    }

    fn read(&mut self) -> io::Result<Piece> {
        if self.follows {
            let metadata = self.file.metadata()?;
            self.end = metadata.len();
            if self.end < self.at {
                self.at = 0;
                return Ok(Piece::Event("truncated"));
            }
            if self.end == self.at && metadata.nlink() == 0 {
                self.follows = false;
                return Ok(Piece::Event("deleted"));
            }
        }
        let mut data = vec![0; CHUNK.min(self.end - self.at) as usize];
        let count = self.file.read_at(&mut data, self.at)?;
        data.truncate(count);
        self.at += count as u64;
        Ok(if count == 0 { Piece::Nothing } else { Piece::Data(data) })
    }
}

impl From<FileError> for Error {
    fn from(error: FileError) -> Self {
        let status = match error {
            FileError::Missing(_) => StatusCode::NOT_FOUND,
            FileError::Secret(_) | FileError::Escapes(_) => StatusCode::FORBIDDEN,
            FileError::Unfit(..) => StatusCode::BAD_REQUEST,
            FileError::Io(_) => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, error)
    }
}
