//! A task's output, streamed from its node no faster than the caller takes it.

use std::io;
use std::time::Duration;

use axum::body::Body;
use axum::http::header::{CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::IntoResponse;
use decamp_client::{Client, LogChunk, LogReader, LogRequest, LogStart};
use decamp_model::AllocId;
use decamp_wire::local::log_frame;
use futures_util::stream;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};

use crate::call::Call;
use crate::error::{Error, Result};
use crate::params::Params;

/// How often a log that is followed is looked at.
pub(super) const POLL: Duration = Duration::from_millis(200);
/// After this much silence an empty frame goes out, so that a proxy keeps the connection.
pub(super) const HEARTBEAT: Duration = Duration::from_secs(1);

pub(crate) async fn read(client: &Client, call: &Call) -> Result {
    let (alloc, request) = (call.id()?, request(&call.params)?);
    let (plain, follow) = (call.params.flag("plain")?, request.follow);
    let tail = Tail { client: client.clone(), alloc, plain, follow };
    let client = client.clone();
    let reader = call.offload(move |_| Ok(client.logs(alloc, &request)?)).await?;

    let body = stream::try_unfold(reader, move |reader| tail.clone().next(reader));
    let kind = if plain { "text/plain; charset=utf-8" } else { "application/json" };
    let headers = [(CONTENT_TYPE, kind), (X_CONTENT_TYPE_OPTIONS, "nosniff")];
    Ok((headers, Body::from_stream(body)).into_response())
}

fn request(params: &Params) -> Result<LogRequest> {
    let task = params.text("task").ok_or_else(|| Error::bad_request("name a task in task"))?;
    let stderr = match params.text("type") {
        Some("stdout") => false,
        Some("stderr") => true,
        _ => return Err(Error::bad_request("type must be stdout or stderr")),
    };
    let offset = params.parsed("offset")?.unwrap_or(0);
    let start = match params.text("origin") {
        None | Some("start") => LogStart::AfterBeginning(offset),
        Some("end") => LogStart::BeforeEnd(offset),
        Some(_) => return Err(Error::bad_request("origin must be start or end")),
    };
    Ok(LogRequest { task: task.to_owned(), stderr, start, follow: params.flag("follow")? })
}

#[derive(Clone)]
struct Tail {
    client: Client,
    alloc: AllocId,
    plain: bool,
    follow: bool,
}

impl Tail {
    /// Following ends when the allocation's files are collected.
    async fn next(self, mut reader: LogReader) -> io::Result<Option<(Vec<u8>, LogReader)>> {
        let began = Instant::now();
        loop {
            let may_grow = self.follow && self.client.alloc_dir(self.alloc).is_some();
            let chunk;
            (chunk, reader) = spawn_blocking(move || (reader.read(), reader)).await?;
            let bytes = match chunk? {
                Some(chunk) if self.plain => chunk.data,
                Some(LogChunk { file, end, data }) => {
                    serde_json::to_vec(&log_frame(&file, end, &data))?
                }
                None if !may_grow => return Ok(None),
                None if !self.plain && began.elapsed() >= HEARTBEAT => b"{}".into(),
                None => {
                    sleep(POLL).await;
                    continue;
                }
            };
            return Ok(Some((bytes, reader)));
        }
    }
}
