//! Messages between servers, and the seam through which they travel.

mod client;
mod message;
mod server;

use std::io;

use bytes::Bytes;
use decamp_link::{Pool, Purpose, Receiver, Sender, Stream};
use futures_util::future::BoxFuture;

pub(crate) use client::Network;
pub(crate) use server::serve;

/// A way to reach other servers. [`Pool`] is the real one.
pub trait Transport: Send + Sync + 'static {
    /// Opens a channel whose far end goes to [`Raft::serve_channel`](crate::Raft::serve_channel).
    ///
    /// An error of any kind but `TimedOut` is taken as a sign that the server is down.
    fn connect<'a>(&'a self, address: &'a str) -> BoxFuture<'a, io::Result<Box<dyn Channel>>>;
}

/// Frames in both directions, in order, and with none lost until the channel breaks.
pub trait Channel: Send + Sync {
    fn send(&mut self, frame: Bytes) -> BoxFuture<'_, io::Result<()>>;

    /// The next frame, or `None` once the far end has been dropped.
    fn recv(&mut self) -> BoxFuture<'_, io::Result<Option<Bytes>>>;
}

impl Transport for Pool {
    fn connect<'a>(&'a self, address: &'a str) -> BoxFuture<'a, io::Result<Box<dyn Channel>>> {
        Box::pin(async move { self.open(address, Purpose::Raft).await.map(channel) })
    }
}

struct Framed(Sender<Bytes>, Receiver<Bytes>);

/// A channel on a `Purpose::Raft` stream.
pub fn channel(stream: Stream) -> Box<dyn Channel> {
    let (sender, receiver) = decamp_link::framed(stream);
    Box::new(Framed(sender, receiver))
}

impl Channel for Framed {
    fn send(&mut self, frame: Bytes) -> BoxFuture<'_, io::Result<()>> {
        Box::pin(async move { self.0.send(&frame).await })
    }

    fn recv(&mut self) -> BoxFuture<'_, io::Result<Option<Bytes>>> {
        Box::pin(self.1.recv())
    }
}
