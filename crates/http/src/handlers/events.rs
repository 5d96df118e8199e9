//! The event stream: a line of JSON for each write that the caller wants to hear of.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::http::StatusCode;
use decamp_server::{Server, StreamError, Subscription};
use decamp_wire::event::{self, Selection};
use futures_util::{StreamExt, stream};
use tokio::time::{Instant, timeout_at};

use crate::call::{Call, json_response};
use crate::error::{Error, Result};

const HEARTBEAT: &[u8] = b"{}\n";
const LONGEST_SILENCE: Duration = Duration::from_secs(10);

pub(crate) async fn follow(server: &Server, call: &Call) -> Result {
    let topics = Vec::from_iter(call.params.all("topic"));
    let selection = Selection::new(&topics, call.params.only_namespace());
    let selection = Arc::new(selection.map_err(Error::bad_request)?);
    let subscription = server.subscribe(call.params.parsed("index")?.unwrap_or(0))?;
    let follower = Follower { server: server.clone(), call: call.clone(), selection, subscription };
    let lines = stream::unfold(Some(follower), async |follower| {
        let follower = follower?;
        Some(match follower.next_line().await {
            Ok(line) => (line, Some(follower)),
            Err(error) => {
                tracing::warn!("ending an event stream: {}", error.message);
                let last = serde_json::json!({ "Error": error.message });
                (format!("{last}\n").into_bytes(), None)
            }
        })
    });
    let lines = stream::iter([HEARTBEAT.to_vec()]).chain(lines);
    Ok(json_response(Body::from_stream(lines.map(Ok::<_, Infallible>))))
}

struct Follower {
    server: Server,
    call: Call,
    selection: Arc<Selection>,
    subscription: Subscription,
}

impl Follower {
    async fn next_line(&self) -> Result<Vec<u8>> {
        let due = Instant::now() + LONGEST_SILENCE;
        while Instant::now() < due
            && let Ok(batch) = timeout_at(due, self.subscription.next()).await
        {
            let batch = batch?;
            if !self.selection.may_want(&batch) {
                tokio::task::coop::consume_budget().await;
                continue;
            }
            let (server, selection) = (self.server.clone(), self.selection.clone());
            let encode = move |_: &Call| {
                let chosen = selection.choose(&batch);
                let line = || event::line(&server.state(), batch.index, &chosen);
                (!chosen.is_empty()).then(line).transpose().map_err(Error::internal)
            };
            if let Some(line) = self.call.offload(encode).await? {
                return Ok(line);
            }
        }
        Ok(HEARTBEAT.to_vec())
    }
}

impl From<StreamError> for Error {
    fn from(error: StreamError) -> Self {
        match error {
            StreamError::Disabled => Self::bad_request(error),
            _ => Self::new(StatusCode::TOO_MANY_REQUESTS, error),
        }
    }
}
