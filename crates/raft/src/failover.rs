//! Replaces a dead leader without waiting for a timer.
//!
//! When a process dies its kernel closes its connections. A follower that sees the leader's stream
//! end calls it back, and if that fails outright it drops the leader's lease and campaigns. A slow
//! leader closes nothing, so load causes no election. A mistake is harmless too: no read relies on
//! the lease, and the campaign starts with a pre-vote that needs a majority to agree.

use std::sync::Arc;

use openraft::raft::TransferLeaderRequest;
use tokio::time::timeout;

use crate::Status;
use crate::node::Node;

/// Campaigns before the ordinary election timer is left to it. Each waits twice as long as the last.
const ATTEMPTS: u32 = 4;

pub(crate) async fn watch_leader(node: Arc<Node>) {
    loop {
        node.leader_hung_up.notified().await;
        if give_up_dead_leader(&node).await {
            campaign(&node).await;
        }
    }
}

async fn give_up_dead_leader(node: &Node) -> bool {
    let Some(vote) = node.contact.lock().map(|contact| contact.vote) else { return false };
    let leader = node.status.borrow().leader.clone();
    let Some(leader) = leader.filter(|leader| leader.id == vote.leader_id.voted_for) else {
        return false;
    };
    if !node.network.is_gone(&leader).await {
        return false;
    }
    match node.contact.lock().as_mut() {
        Some(contact) if contact.vote == vote => contact.gone = true,
        _ => return false,
    }
    node.refresh_status();
    // News of a handover to some other server is openraft's one way to end a lease early.
    let release = TransferLeaderRequest::new(vote, leader.id, None);
    node.core.handle_transfer_leader(release).await.is_ok()
}

async fn campaign(node: &Node) {
    let id = node.member.id;
    let voters_ahead = |status: &Status| {
        status.members.iter().filter(|server| server.voter && server.member.id < id).count() as u32
    };
    // Taking turns avoids a split vote, and the first waits for the others to notice too.
    let turn = node.timers.heartbeat / 4;
    let mut pause = turn / 5 + turn * voters_ahead(&node.status.borrow());
    for attempt in 0..ATTEMPTS {
        let settled =
            timeout(pause, node.status_when(|status| status.leader.is_some())).await.is_ok();
        if settled || node.core.trigger().elect(true).await.is_err() {
            return;
        }
        pause = node.timers.heartbeat * (1 << attempt);
    }
}
