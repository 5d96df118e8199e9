//! What an operator can see of the servers, and do to them.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::atomic::Ordering;
use std::time::Duration;

use decamp_raft::{Member, ServerId};
use tokio::time::{sleep, timeout};

use super::Error;
use super::card::{format_of, meta};
use super::greeting::Note;
use crate::Server;

/// How long a stopping server waits to be removed.
const LEAVE_TIMEOUT: Duration = Duration::from_secs(10);
const LEAVE_PAUSE: Duration = Duration::from_millis(50);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listing {
    pub id: ServerId,
    /// With its region, as in `s1.global`.
    pub name: String,
    pub rpc_address: String,
    pub serf_address: Option<SocketAddr>,
    pub datacenter: String,
    pub version: String,
    /// The newest state format that it supports.
    pub format: u32,
    pub standing: Standing,
    /// It is in Raft's membership, with or without a vote.
    pub seated: bool,
    pub voter: bool,
    pub leader: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Alive,
    Leaving,
    /// It does not answer, and is still a member.
    Failed,
    /// It does not answer, and is no longer a member.
    Left,
}

impl Server {
    /// The members, and every other server that this one has met, by name.
    pub fn listings(&self) -> Vec<Listing> {
        let (own, status) = (self.shared.card(), self.raft().status().borrow().clone());
        let directory = self.shared.peers.directory.lock();
        let mut known = BTreeMap::new();
        known.extend(status.members.iter().map(|it| (it.member.id, (&it.member, None))));
        let cards = directory.peers().map(|peer| (&peer.card, peer.answers)).chain([(&own, true)]);
        known.extend(cards.map(|(it, answers)| (it.id(), (&it.member, answers.then_some(it)))));

        let listings = known.into_iter().map(|(id, (member, card))| {
            let text = |key| member.meta.get(key).cloned().unwrap_or_default();
            Listing {
                id,
                name: format!("{}.{}", member.name, own.region),
                rpc_address: member.address.clone(),
                serf_address: text(meta::SERF).parse().ok(),
                datacenter: text(meta::DATACENTER),
                version: text(meta::VERSION),
                format: format_of(member),
                standing: match card {
                    Some(card) if card.leaving => Standing::Leaving,
                    Some(_) => Standing::Alive,
                    None if status.server(id).is_some() || own.cluster.is_none() => {
                        Standing::Failed
                    }
                    None => Standing::Left,
                },
                seated: status.server(id).is_some(),
                voter: status.server(id).is_some_and(|server| server.confirmed),
                leader: status.leader.as_ref().is_some_and(|leader| leader.id == id),
            }
        });
        let mut listings: Vec<_> = listings.collect();
        listings.sort_by(|a, b| a.name.cmp(&b.name));
        listings
    }

    /// The member with this id or RPC address.
    fn member(&self, wanted: &str) -> Result<Member, Error> {
        let members = self.raft().status().borrow().members.clone();
        let mut members = members.into_iter().map(|server| server.member);
        let found = members.find(|it| it.address == wanted || it.id.to_string() == wanted);
        found.ok_or_else(|| Error::NoSuchServer(wanted.to_owned()))
    }

    /// Takes a server out of Raft's membership. One that still runs joins again, without a vote at
    /// first. For the leader only.
    pub async fn remove_peer(&self, id_or_address: &str) -> Result<(), Error> {
        let member = self.member(id_or_address)?;
        let Member { id, name, .. } = &member;
        if *id == self.raft().id() {
            return Err(Error::Refused(format!("{name} leads; transfer the leadership first")));
        }
        self.shared.unseat(&member).await?;
        tracing::info!(server = name, %id, "removed a server, as an operator asked");
        Ok(())
    }

    /// Removes a server that has failed and, with `prune`, its listing too. For the leader only.
    pub async fn force_leave(&self, name: &str, prune: bool) -> Result<(), Error> {
        let in_full = format!("{name}.{}", self.settings().region);
        let found = self.listings().into_iter().find(|it| it.name == name || it.name == in_full);
        let Listing { id, rpc_address, seated, .. } =
            found.ok_or_else(|| Error::NoSuchServer(name.to_owned()))?;
        if self.shared.greet(&rpc_address, Note::None).await.is_ok_and(|(card, _)| card.id() == id)
        {
            return Err(Error::Refused(format!(
                "{name} is alive, and would rejoin; stop it first"
            )));
        }
        if seated {
            self.remove_peer(&id.to_string()).await?;
        }
        if prune {
            self.shared.peers.directory.lock().forget(id);
            self.shared.greet_all(&self.shared.addresses(), Note::Forget(id)).await;
        }
        Ok(())
    }

    /// Hands over to a voter, and returns who that is. For the leader only.
    pub async fn transfer_leadership(&self, id_or_address: &str) -> Result<Member, Error> {
        let successor = self.member(id_or_address)?;
        self.raft().transfer_leadership(Some(successor.id)).await?;
        Ok(successor)
    }

    /// Stops in good order: hands the leadership over and, if it `leaves`, has itself removed.
    pub async fn stop(&self, leaves: bool) {
        if leaves && timeout(LEAVE_TIMEOUT, self.leave()).await.is_err() {
            tracing::warn!("stopping as a member: no leader could spare this server in time");
        }
        if self.leads() && !self.votes_alone() {
            self.hand_over(None).await;
        }
        self.raft().shutdown().await;
    }

    fn leads(&self) -> bool {
        self.raft().status().borrow().is_leader
    }

    /// Whether no other server has a vote.
    fn votes_alone(&self) -> bool {
        let (id, status) = (self.raft().id(), self.raft().status());
        status.borrow().members.iter().all(|it| !it.voter || it.member.id == id)
    }

    async fn hand_over(&self, successor: Option<ServerId>) {
        match self.raft().transfer_leadership(successor).await {
            Ok(()) => tracing::info!("handed the leadership over"),
            Err(error) => {
                self.shared.peers.complain(&format!("cannot hand the leadership over: {error}"));
            }
        }
    }

    /// The voter that answered last, of those that are not leaving too.
    fn heir(&self) -> Option<ServerId> {
        let listings = self.listings();
        let stays = |id| {
            listings.iter().any(|it| it.id == id && it.voter && it.standing == Standing::Alive)
        };
        let staying = self.raft().progress().into_iter().filter(|peer| stays(peer.id));
        staying.max_by_key(|peer| peer.last_answer).map(|peer| peer.id)
    }

    /// Returns once this server has been removed, or is the last voter.
    async fn leave(&self) {
        let (shared, id) = (&self.shared, self.raft().id());
        shared.peers.leaving.store(true, Ordering::Relaxed);
        while !self.votes_alone() {
            // No leader removes itself, and the lead may come back while others are leaving too.
            if self.leads()
                && let Some(heir) = self.heir()
            {
                self.hand_over(Some(heir)).await;
            }
            // A removed server is not sent the entry that removes it, so it asks the leader.
            let leader = self.raft().status().borrow().leader.clone();
            let asked = leader.map_or_else(|| shared.addresses(), |it| [it.address].into());
            let answers = shared.greet_all(&asked, Note::None).await;
            if answers.iter().any(|(card, _)| card.leads && !card.members.contains(&id)) {
                return tracing::info!("left the cluster");
            }
            sleep(LEAVE_PAUSE).await;
        }
    }
}
