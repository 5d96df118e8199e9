//! Connections, and reading a request from one within its limits.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::http::{Request, StatusCode};
use axum::response::IntoResponse;
use decamp_link::Stream;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::Api;
use crate::dispatch::{self, Entrance};
use crate::error::{Error, Result};

/// How long a connection may go without completing a request's head.
const HEAD_TIMEOUT: Duration = Duration::from_secs(5 * 60);
const BODY_TIMEOUT: Duration = Duration::from_secs(60);
/// How long the rest of a refused body is read and thrown away.
const LINGER: Duration = Duration::from_secs(15);
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

/// Serves users. Never returns; dropping the future closes the listener and its connections.
pub async fn serve(listener: TcpListener, api: Arc<Api>) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((socket, _)) => {
                    // This fails only on a socket that is already dead.
                    let _ = socket.set_nodelay(true);
                    connections.spawn(converse(socket, api.clone(), Entrance::Public));
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept an HTTP connection");
                    tokio::time::sleep(ACCEPT_BACKOFF).await;
                }
            },
            Some(_) = connections.join_next() => {}
        }
    }
}

/// Serves the requests that another agent forwards to this server on one stream.
pub async fn serve_stream(stream: Stream, api: Arc<Api>) {
    converse(stream, api, Entrance::Agent).await;
}

/// Serves this node's own routes on every tunnel that a server asks for.
/// Returns only on an agent without a client.
pub async fn serve_tunnels(api: Arc<Api>) {
    let Some(client) = &api.client else { return };
    loop {
        tokio::spawn(converse(client.accept_tunnel().await, api.clone(), Entrance::Tunnel));
    }
}

async fn converse(io: impl AsyncRead + AsyncWrite + Unpin, api: Arc<Api>, entrance: Entrance) {
    let api = &*api;
    let service = service_fn(|request: Request<Incoming>| async move {
        let (head, body) = request.into_parts();
        let answer = match read_body(body, api.limits.max_body).await {
            Ok(body) => dispatch::answer(api, entrance, &Request::from_parts(head, body)).await,
            Err(error) => Err(error),
        };
        Ok::<_, Infallible>(answer.into_response())
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).title_case_headers(true);
    if let Err(error) = http.serve_connection(TokioIo::new(io), service).await {
        tracing::trace!(%error, "an HTTP connection broke off");
    }
}

/// A request is held whole, so that it can be routed a second time.
async fn read_body(mut body: Incoming, limit: usize) -> Result<Bytes> {
    let mut bytes = Vec::new();
    let fits = timeout(BODY_TIMEOUT, async {
        while (bytes.len() as u64).saturating_add(body.size_hint().lower()) <= limit as u64 {
            let Some(frame) = body.frame().await else { return Ok(true) };
            bytes.extend_from_slice(&frame?.into_data().unwrap_or_default());
        }
        Ok::<_, hyper::Error>(false)
    });
    match fits.await {
        Ok(Ok(true)) => Ok(bytes.into()),
        Ok(Ok(false)) => {
            // Closing a socket with unread input resets it, and the client would miss the answer.
            tokio::spawn(timeout(
                LINGER,
                async move { while let Some(Ok(_)) = body.frame().await {} },
            ));
            let message = format!("the request body is larger than the limit of {limit} bytes");
            Err(Error::new(StatusCode::PAYLOAD_TOO_LARGE, message))
        }
        Ok(Err(error)) => Err(Error::bad_request(format!("cannot read the request body: {error}"))),
        Err(_) => {
            let message =
                format!("the request body took longer than the limit of {BODY_TIMEOUT:?}");
            Err(Error::new(StatusCode::REQUEST_TIMEOUT, message))
        }
    }
}
