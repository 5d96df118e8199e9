//! Finding the leader. A follower relays what is meant for it, so nodes and API users need only
//! reach any one server.

use std::sync::Arc;
use std::time::Duration;

use decamp_link::{Purpose, Stream};
use tokio::time::{sleep, timeout};

use crate::leader::Tenure;
use crate::{Server, Unavailable};

/// Long enough for an election.
const LEADER_WAIT: Duration = Duration::from_secs(5);
/// How soon a leader that could not be reached is tried again, if no other is elected first.
const REDIAL: Duration = Duration::from_millis(100);

pub enum Route {
    Here,
    /// An API stream to the leader.
    Leader(Stream),
}

#[derive(Clone, Debug)]
pub struct Leadership {
    /// The leader's RPC address.
    pub leader: Option<String>,
    pub is_leader: bool,
    /// How long ago a leader was last heard from.
    pub last_contact: Duration,
    /// The voters' RPC addresses.
    pub peers: Vec<String>,
}

enum Leader {
    Here(Arc<Tenure>),
    There(Stream),
}

impl Server {
    /// Where to serve a request that needs the leader. Waits briefly for one.
    pub async fn route(&self) -> Result<Route, Unavailable> {
        Ok(match self.find_leader(Purpose::Api).await? {
            Leader::Here(_) => Route::Here,
            Leader::There(stream) => Route::Leader(stream),
        })
    }

    pub fn leadership(&self) -> Leadership {
        // First: it reads the status too, and a second read would deadlock with a waiting writer.
        let last_contact = self.raft().last_contact().map(|at| at.elapsed()).unwrap_or_default();
        let status = self.raft().status();
        let status = status.borrow();
        let voters = status.members.iter().filter(|server| server.confirmed);
        Leadership {
            leader: status.leader.as_ref().map(|leader| leader.address.clone()),
            is_leader: status.is_leader,
            last_contact,
            peers: voters.map(|server| server.member.address.clone()).collect(),
        }
    }

    /// Resolves when the leader of the moment of this call no longer leads.
    pub fn leader_changed(&self) -> impl Future<Output = ()> + Send + use<> {
        let mut status = self.raft().status();
        let who =
            |it: &decamp_raft::Status| (it.term, it.leader.as_ref().map(|l| l.id), it.is_leader);
        let then = who(&status.borrow_and_update());
        async move { _ = status.wait_for(|now| who(now) != then).await }
    }

    /// Serves a node's stream, or a tunnel that a node has opened, until it ends.
    pub async fn serve_node(&self, purpose: Purpose, mut stream: Stream) {
        match self.find_leader(purpose).await {
            Ok(Leader::Here(tenure)) if purpose == Purpose::Tunnel => {
                tenure.nodes.accept_tunnel(stream).await;
            }
            Ok(Leader::Here(tenure)) => tenure.serve_node(&self.shared, stream).await,
            Ok(Leader::There(mut onward)) => tokio::select! {
                _ = tokio::io::copy_bidirectional(&mut stream, &mut onward) => {}
                () = self.leader_changed() => {}
            },
            // The node tries another server.
            Err(error) => tracing::debug!(%error, "turned a node away"),
        }
    }

    async fn find_leader(&self, purpose: Purpose) -> Result<Leader, Unavailable> {
        let (raft, pool) = (self.raft(), &self.shared.pool);
        let (mut status, mut tenure) = (raft.status(), self.shared.replica.tenure.subscribe());
        let search = async {
            loop {
                if let Some(tenure) = tenure.borrow_and_update().clone() {
                    return Leader::Here(tenure);
                }
                let other =
                    status.borrow_and_update().leader.clone().filter(|it| it.id != raft.id());
                let dial = async {
                    let stream = pool.open(&other?.address, purpose).await.ok()?;
                    Some(Leader::There(stream))
                };
                let dial_or_pause = async {
                    let found = dial.await;
                    if found.is_none() {
                        sleep(REDIAL).await;
                    }
                    found
                };
                tokio::select! {
                    found = dial_or_pause => if let Some(leader) = found { return leader },
                    Ok(()) = status.changed() => {}
                    Ok(()) = tenure.changed() => {}
                }
            }
        };
        timeout(LEADER_WAIT, search).await.map_err(|_| Unavailable::NoLeader)
    }
}
