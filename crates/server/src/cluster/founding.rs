//! Who founds the cluster, and with whom.
//!
//! Invariant: servers that can reach each other, however indirectly, found at most one cluster.
//! Nobody founds while a server of an existing cluster is known. The founder is the one with the
//! lowest id, and as views can differ for a moment, it first takes a pledge from every other
//! founding member. A server is pledged to one founder at a time.

use std::collections::BTreeSet;
use std::time::Duration;

use decamp_raft::{Member, ServerId};
use tokio::time::Instant;

use super::card::Card;
use super::directory::Directory;

/// Far longer than it takes to collect the pledges and reach those who gave them through Raft.
const PLEDGE_LASTS: Duration = Duration::from_secs(20);

/// The members of the cluster that `own` should found now, if it should.
pub(super) fn founders(own: &Card, directory: &Directory) -> Option<Vec<Member>> {
    let mut known = directory.peers().map(|peer| &peer.card).chain([own]);
    if own.expect == 0 || known.any(|card| card.cluster.is_some()) {
        return None;
    }
    let ready = |card: &&Card| card.expect == own.expect && !card.leaving;
    let cards: Vec<_> = directory.answering().chain([own]).filter(ready).collect();
    let names: BTreeSet<_> = cards.iter().map(|card| &card.member.name).collect();
    let first = cards.iter().map(|card| card.id()).min() == Some(own.id());
    let cluster = own.id().to_string();
    (first && names.len() == cards.len() && cards.len() >= own.expect as usize)
        .then(|| cards.iter().map(|card| card.as_member_of(&cluster)).collect())
}

#[derive(Default)]
pub(super) struct Pledge(Option<(ServerId, Instant)>);

impl Pledge {
    /// Promises to be in no new cluster but `founder`'s, unless another has that promise.
    pub fn give(&mut self, founder: ServerId, now: Instant) -> bool {
        let free = self.0.is_none_or(|(holder, at)| holder == founder || now - at > PLEDGE_LASTS);
        if free {
            self.0 = Some((founder, now));
        }
        free
    }

    pub fn release(&mut self, founder: ServerId) {
        self.0.take_if(|(holder, _)| *holder == founder);
    }
}

#[cfg(test)]
mod tests {
    use super::super::card::tests::{card, of};
    use super::*;

    fn knowing(cards: impl IntoIterator<Item = Card>) -> Directory {
        let mut directory = Directory::default();
        for card in cards {
            directory.hear(card, &[], Instant::now());
        }
        directory
    }

    #[test]
    fn the_lowest_id_founds_once_enough_have_met() {
        assert_eq!(founders(&card(1), &knowing([card(2)])), None);
        assert_eq!(founders(&card(2), &knowing([card(1), card(3)])), None);
        assert_eq!(founders(&card(1), &knowing([card(2), card(3)])).unwrap().len(), 3);
        assert_eq!(founders(&card(1), &knowing([2, 3, 4].map(card))).unwrap().len(), 4);
    }

    #[test]
    fn servers_that_expect_nothing_or_do_not_answer_do_not_count() {
        let passive = |n| Card { expect: 0, ..card(n) };
        assert_eq!(founders(&passive(1), &knowing([passive(2)])), None);
        assert_eq!(founders(&card(1), &knowing([card(2), passive(3)])), None);
        let mut directory = knowing([card(2), card(3)]);
        directory.miss("host3:4647");
        assert_eq!(founders(&card(1), &directory), None);
    }

    #[test]
    fn wiped_servers_found_nothing_beside_a_cluster_even_one_that_has_gone_quiet() {
        let mut directory = knowing([card(2), card(3), of("x", card(4))]);
        assert_eq!(founders(&card(1), &directory), None);
        directory.miss("host4:4647");
        assert_eq!(founders(&card(1), &directory), None);
    }

    #[test]
    fn a_server_is_pledged_to_one_founder_until_released_or_forgotten() {
        let (mut pledge, now, [a, b]) = (Pledge::default(), Instant::now(), [1, 2].map(card));
        assert!(pledge.give(a.id(), now));
        pledge.release(b.id());
        assert!(!pledge.give(b.id(), now));
        pledge.release(a.id());
        assert!(pledge.give(b.id(), now));
        assert!(pledge.give(a.id(), now + PLEDGE_LASTS * 2));
    }
}
