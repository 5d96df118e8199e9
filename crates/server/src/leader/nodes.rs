//! The nodes that are connected to this leader, and when the others were last heard.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use decamp_control::{HeartbeatSettings, Liveness};
use decamp_link::{Stream, read_frame};
use decamp_model::{AllocId, NodeId, Timestamp};
use decamp_protocol::{Session, ToNode, TunnelToken};
use decamp_state::{Changes, Key, State};
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::Unavailable;

const TUNNEL_WAIT: Duration = Duration::from_secs(5);

pub(crate) struct Nodes {
    began: Instant,
    liveness: Mutex<Liveness>,
    connected: Mutex<HashMap<NodeId, Arc<Peer>>>,
    tunnels: Mutex<HashMap<TunnelToken, oneshot::Sender<Stream>>>,
}

/// The way to one connected node.
pub(super) struct Peer {
    session: Session,
    pub outbox: mpsc::Sender<ToNode>,
    /// The allocations whose orders have changed since the node was last sent any.
    pub stale_orders: Mutex<BTreeSet<AllocId>>,
    pub orders_changed: Notify,
    /// A newer stream of the same node has taken over.
    pub replaced: CancellationToken,
}

impl Nodes {
    pub(super) fn new(settings: HeartbeatSettings, state: &State) -> Self {
        let ready = state.nodes(..).filter(|node| node.is_ready()).map(|node| node.id);
        Self {
            began: Instant::now(),
            liveness: Mutex::new(Liveness::new(settings, ready, Timestamp::default())),
            connected: Mutex::default(),
            tunnels: Mutex::default(),
        }
    }

    fn monotonic(&self) -> Timestamp {
        Timestamp::default() + self.began.elapsed().into()
    }

    /// Returns the time within which the node is to be heard again.
    pub(super) fn heard(&self, node: NodeId) -> decamp_model::Duration {
        self.liveness.lock().heard(node, self.monotonic())
    }

    /// Waits until there are nodes to mark down.
    pub(super) async fn next_silent(&self) -> Vec<NodeId> {
        loop {
            let now = self.monotonic();
            let (silent, next_check) = {
                let mut liveness = self.liveness.lock();
                (liveness.give_up(now), liveness.next_check(now))
            };
            if !silent.is_empty() {
                return silent;
            }
            sleep((next_check - now).to_std()).await;
        }
    }

    /// Makes this stream the node's only one, unless a newer one is connected.
    pub(super) fn attach(
        &self,
        node: NodeId,
        session: Session,
        outbox: mpsc::Sender<ToNode>,
    ) -> Option<Arc<Peer>> {
        let mut connected = self.connected.lock();
        if connected.get(&node).is_some_and(|other| other.session >= session) {
            return None;
        }
        let (stale_orders, orders_changed, replaced) = Default::default();
        let peer = Arc::new(Peer { session, outbox, stale_orders, orders_changed, replaced });
        if let Some(older) = connected.insert(node, peer.clone()) {
            older.replaced.cancel();
        }
        Some(peer)
    }

    /// Runs `last_words` only if no newer stream has taken over, and before one can.
    pub(super) fn detach(&self, node: NodeId, peer: &Arc<Peer>, last_words: impl FnOnce()) {
        let mut connected = self.connected.lock();
        if connected.get(&node).is_some_and(|current| Arc::ptr_eq(current, peer)) {
            connected.remove(&node);
            last_words();
        }
    }

    pub(super) fn hear_of(&self, changes: &Changes) {
        let connected = self.connected.lock();
        let orders = Key::Order(NodeId::MIN, AllocId::MIN)..=Key::Order(NodeId::MAX, AllocId::MAX);
        for key in changes.range(orders) {
            if let Key::Order(node, alloc) = key
                && let Some(peer) = connected.get(node)
            {
                peer.stale_orders.lock().insert(*alloc);
                peer.orders_changed.notify_one();
            }
        }
    }

    /// Has the node open a tunnel, and returns this end of it.
    pub async fn dial(
        &self,
        node: NodeId,
        ask: fn(TunnelToken) -> ToNode,
    ) -> Result<Stream, Unavailable> {
        let unreachable = || Unavailable::NodeNotConnected(node);
        let peer = self.connected.lock().get(&node).cloned().ok_or_else(unreachable)?;
        let bits = NodeId::random().as_u128();
        let token = TunnelToken((bits >> 64) as u64, bits as u64);
        let (arrival, stream) = oneshot::channel();
        {
            let mut tunnels = self.tunnels.lock();
            tunnels.retain(|_, arrival| !arrival.is_closed());
            tunnels.insert(token, arrival);
        }
        let opened = async {
            peer.outbox.send(ask(token)).await.ok()?;
            stream.await.ok()
        };
        timeout(TUNNEL_WAIT, opened).await.ok().flatten().ok_or_else(unreachable)
    }

    pub async fn accept_tunnel(&self, mut stream: Stream) {
        if let Ok(Ok(Some(token))) =
            timeout(TUNNEL_WAIT, read_frame::<TunnelToken>(&mut stream)).await
            && let Some(arrival) = self.tunnels.lock().remove(&token)
        {
            _ = arrival.send(stream);
        }
    }
}
