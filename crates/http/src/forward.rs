//! Passes a request on to another agent, as HTTP/1.1 on a stream of its own.
//!
//! The streams share a connection, so a new one costs no handshake. The reply is passed back while
//! it arrives, and a user who hangs up closes the stream, which ends the work at the other end.

use std::fmt::Display;

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, HeaderName, HeaderValue, Request, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::error::{Error, Result};
use crate::socket;
use crate::upload::Upload;

/// Marks a request that a server has passed on. Its value is the version of this convention.
pub(crate) const RELAYED: HeaderName = HeaderName::from_static("decamp-relayed");
const LONGEST_REASON: usize = 16 << 10;

pub(crate) trait Channel: AsyncRead + AsyncWrite + Unpin + Send + 'static {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send + 'static> Channel for T {}

pub(crate) struct Forward<'a> {
    pub request: &'a Request<Bytes>,
    /// It changes nothing, so sending it twice does no harm.
    pub repeatable: bool,
    /// It asks for a WebSocket.
    pub upgrades: bool,
}

impl Forward<'_> {
    pub async fn as_client(&self, stream: impl Channel) -> Result {
        self.send(stream, self.copy().await?).await
    }

    pub async fn as_server(&self, stream: impl Channel) -> Result {
        let mut request = self.copy().await?;
        request.headers_mut().insert(RELAYED, HeaderValue::from_static("1"));
        self.send(stream, request).await
    }

    /// The error for a request that was sent and got no answer.
    pub fn unanswered(&self, cause: impl Display) -> Error {
        let message = format!("the request was forwarded and got no answer: {cause}");
        if self.repeatable {
            Error::misrouted(message)
        } else {
            Error::unavailable(format_args!("{message}; it may or may not have been applied"))
        }
    }

    async fn copy(&self) -> Result<Request<Body>> {
        let mut copy = self.request.clone().map(Body::from);
        if let Some(upload) = self.request.extensions().get::<Upload>() {
            *copy.body_mut() = Body::new(upload.take().await?);
        }
        drop_hop_headers(copy.headers_mut());
        if self.upgrades {
            socket::mark_upgrade(copy.headers_mut());
        }
        Ok(copy)
    }

    async fn send(&self, stream: impl Channel, request: Request<Body>) -> Result {
        let handshake = http1::handshake(TokioIo::new(stream)).await;
        let (mut sender, connection) = handshake.map_err(Error::misrouted)?;
        // Ends with the reply's body, or when nobody waits for it any more.
        tokio::spawn(connection.with_upgrades());
        let mut response = sender.try_send_request(request).await.map_err(|mut failure| {
            match failure.take_message() {
                Some(_unsent) => Error::misrouted(failure.into_error()),
                None => self.unanswered(failure.into_error()),
            }
        })?;
        if response.status() == StatusCode::MISDIRECTED_REQUEST {
            let reason = Limited::new(response.into_body(), LONGEST_REASON).collect().await;
            let reason = reason.map_err(Error::misrouted)?.to_bytes();
            return Err(Error::misrouted(String::from_utf8_lossy(&reason)));
        }
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            let far = hyper::upgrade::on(response).await;
            return Ok(socket::relay(far.map_err(|error| self.unanswered(error))?));
        }
        drop_hop_headers(response.headers_mut());
        Ok(response.map(Body::new))
    }
}

/// Removes what describes one connection, and not the message.
fn drop_hop_headers(headers: &mut HeaderMap) {
    use header::{CONNECTION, EXPECT, TRANSFER_ENCODING, UPGRADE};
    for name in [CONNECTION, EXPECT, TRANSFER_ENCODING, UPGRADE, RELAYED] {
        headers.remove(name);
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex};

    use super::*;

    /// Forwards a request as a client to a peer that replies with `reply`, and says what it got.
    async fn exchange(repeatable: bool, reply: &str) -> (String, Result) {
        let request =
            Request::put("/v1/jobs?a=1").header(RELAYED, "1").header("x-nomad-token", "t");
        let request = request.header("transfer-encoding", "chunked").body("{}".into()).unwrap();
        let (near, mut far) = duplex(4096);
        let peer = async move {
            let mut received = Vec::new();
            while !received.ends_with(b"{}") {
                received.push(far.read_u8().await.unwrap());
            }
            far.write_all(reply.as_bytes()).await.unwrap();
            String::from_utf8(received).unwrap()
        };
        let forward = Forward { request: &request, repeatable, upgrades: false };
        tokio::join!(peer, forward.as_client(near))
    }

    #[tokio::test]
    async fn a_request_and_its_reply_pass_whole_but_for_what_belongs_to_one_hop() {
        let reply = "HTTP/1.1 404 Not Found\r\nx-nomad-index: 7\r\nconnection: close\r\n\r\ngone";
        let (sent, answer) = exchange(false, reply).await;
        assert_eq!(
            sent,
            "PUT /v1/jobs?a=1 HTTP/1.1\r\nx-nomad-token: t\r\ncontent-length: 2\r\n\r\n{}"
        );
        let (head, body) = answer.unwrap().into_parts();
        assert_eq!((head.status.as_u16(), head.headers.len()), (404, 1));
        assert_eq!(body.collect().await.unwrap().to_bytes(), "gone");
    }

    #[tokio::test]
    async fn a_write_is_routed_again_only_if_it_was_certainly_not_applied() {
        let turned_away = "HTTP/1.1 421 Misdirected Request\r\n\r\nno leader";
        let error = exchange(false, turned_away).await.1.unwrap_err();
        assert!(error.is_misrouted() && error.message == "no leader");

        let error = exchange(false, "").await.1.unwrap_err();
        assert!(error.status == 503 && error.message.contains("may or may not"));
        assert!(exchange(true, "").await.1.unwrap_err().is_misrouted());
    }
}
