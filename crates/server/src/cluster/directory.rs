//! The servers that this one has exchanged cards with.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use decamp_raft::{Member, ServerId};
use tokio::time::Instant;

use super::card::Card;

/// How long a server that has left stays listed.
const REMEMBERED: Duration = Duration::from_hours(24);
/// How often the same refusal is logged.
const COMPLAINT_INTERVAL: Duration = Duration::from_mins(1);
const MOST_COMPLAINTS: usize = 64;

pub(super) struct Peer {
    pub card: Card,
    /// Whether the latest exchange with it worked.
    pub answers: bool,
    heard: Instant,
}

#[derive(Default)]
pub(super) struct Directory {
    peers: BTreeMap<ServerId, Peer>,
    /// Where the members are that no longer live at the address in Raft's membership.
    moved: BTreeMap<String, String>,
    complaints: BTreeMap<String, Instant>,
}

impl Directory {
    /// Notes a card, and says whether it is news.
    pub fn hear(&mut self, card: Card, members: &[Member], now: Instant) -> bool {
        let id = card.id();
        let news = self.peers.get(&id).is_none_or(|known| !known.answers || known.card != card);
        self.peers.retain(|_, peer| {
            let replaced = peer.card.member.address == card.member.address
                || (peer.card.member.name == card.member.name && !peer.answers);
            !replaced && now - peer.heard < REMEMBERED
        });
        self.peers.insert(id, Peer { card, answers: true, heard: now });
        let moves = members.iter().filter_map(|member| {
            let current = &self.peers.get(&member.id)?.card.member.address;
            (*current != member.address).then(|| (member.address.clone(), current.clone()))
        });
        self.moved = moves.collect();
        news
    }

    pub fn miss(&mut self, address: &str) {
        let there = self.peers.values_mut().filter(|peer| peer.card.member.address == address);
        there.for_each(|peer| peer.answers = false);
    }

    pub fn forget(&mut self, id: ServerId) {
        self.peers.remove(&id);
    }

    pub fn peers(&self) -> impl Iterator<Item = &Peer> {
        self.peers.values()
    }

    pub fn answering(&self) -> impl Iterator<Item = &Card> {
        self.peers().filter(|peer| peer.answers).map(|peer| &peer.card)
    }

    /// Where to find the member that Raft has at `address`.
    pub fn locate<'a>(&'a self, address: &'a str) -> &'a str {
        self.moved.get(address).map_or(address, String::as_str)
    }

    /// Whom to greet: all that `own` knows, and all that they know.
    pub fn addresses(&self, own: &Card) -> BTreeSet<String> {
        let known = self.answering().chain([own]).flat_map(|card| &card.knows);
        // Until there is a cluster, one missed answer must not make two servers strangers again.
        let unseated = self.peers().filter(|_| !own.members.contains(&own.id()));
        let all = known.chain(unseated.map(|peer| &peer.card.member.address));
        all.filter(|address| **address != own.member.address).cloned().collect()
    }

    /// Whether a complaint is worth logging, or was logged only a moment ago.
    pub fn is_fresh(&mut self, complaint: &str, now: Instant) -> bool {
        self.complaints.retain(|_, at| now - *at < COMPLAINT_INTERVAL);
        let fresh =
            self.complaints.len() < MOST_COMPLAINTS && !self.complaints.contains_key(complaint);
        if fresh {
            self.complaints.insert(complaint.to_owned(), now);
        }
        fresh
    }
}

#[cfg(test)]
mod tests {
    use super::super::card::tests::card;
    use super::*;

    #[test]
    fn servers_that_are_known_only_through_another_are_greeted() {
        let mut directory = Directory::default();
        let knows = ["host1:4647".to_owned(), "host3:4647".to_owned()].into();
        directory.hear(Card { knows, ..card(2) }, &[], Instant::now());
        assert!(directory.addresses(&card(1)).iter().eq(["host2:4647", "host3:4647"]));
    }

    #[test]
    fn a_member_is_followed_to_its_new_address() {
        let (mut directory, mut moved) = (Directory::default(), card(2));
        moved.member.address = "elsewhere:4647".into();
        directory.hear(moved, &[card(2).member, card(3).member], Instant::now());
        assert_eq!(directory.locate("host2:4647"), "elsewhere:4647");
        assert_eq!(directory.locate("host3:4647"), "host3:4647");
    }

    #[test]
    fn a_new_server_at_an_address_displaces_the_old_one() {
        let (mut directory, mut wiped) = (Directory::default(), card(9));
        wiped.member.address = card(2).member.address;
        assert!(directory.hear(card(2), &[], Instant::now()));
        assert!(!directory.hear(card(2), &[], Instant::now()));
        assert!(directory.hear(wiped.clone(), &[], Instant::now()));
        assert!(directory.answering().eq([&wiped]));
    }
}
