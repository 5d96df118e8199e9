//! The network between the servers, from which one at a time can be cut off.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use decamp_raft::{Channel, Raft, Transport};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::mpsc;

#[derive(Default)]
pub(super) struct Net {
    pub listening: Mutex<BTreeMap<String, Raft>>,
    pub cut_off: Mutex<Option<String>>,
}

/// One server's way into the network, and its address.
pub(super) struct Host(pub Arc<Net>, pub String);

struct Pipe {
    net: Arc<Net>,
    ends: [String; 2],
    out: mpsc::UnboundedSender<Bytes>,
    incoming: mpsc::UnboundedReceiver<Bytes>,
}

impl Transport for Host {
    fn connect<'a>(&'a self, address: &'a str) -> BoxFuture<'a, io::Result<Box<dyn Channel>>> {
        Box::pin(async move {
            let Self(net, from) = self;
            let raft = net.listening.lock().get(address).cloned();
            let raft = raft.ok_or(io::ErrorKind::ConnectionRefused)?;
            let pipe = |out, incoming| {
                let ends = [from.clone(), address.to_owned()];
                Box::new(Pipe { net: net.clone(), ends, out, incoming })
            };
            let (there, back) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
            let far = pipe(back.0, there.1);
            tokio::spawn(async move { raft.serve_channel(far).await });
            Ok(pipe(there.0, back.1) as Box<dyn Channel>)
        })
    }
}

impl Channel for Pipe {
    fn send(&mut self, frame: Bytes) -> BoxFuture<'_, io::Result<()>> {
        Box::pin(async move {
            // Time on the way, so that a partition can fall between a message and its answer.
            tokio::time::sleep(super::LATENCY).await;
            if self.net.cut_off.lock().as_ref().is_some_and(|end| self.ends.contains(end)) {
                std::future::pending::<()>().await;
            }
            self.out.send(frame).map_err(|_| io::ErrorKind::BrokenPipe.into())
        })
    }

    fn recv(&mut self) -> BoxFuture<'_, io::Result<Option<Bytes>>> {
        Box::pin(async move { Ok(self.incoming.recv().await) })
    }
}
