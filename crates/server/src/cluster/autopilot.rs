//! The leader's next change to the membership.
//!
//! Invariant: no change leaves the voters without a healthy majority.

use std::time::Duration;

use decamp_raft::{Member, ServerId};

use super::card::{Card, format_of};

/// How long a member must have been silent to count as dead. A restart takes less.
const DEAD_AFTER: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, Default)]
pub struct Autopilot {
    pub cleanup_dead_servers: bool,
    /// How long a new server must have kept up before it votes.
    pub stabilization: Duration,
    /// Cleaning up never leaves fewer voters than this.
    pub min_quorum: u32,
}

pub(super) struct Seat {
    pub member: Member,
    pub voter: bool,
    pub health: Health,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Health {
    /// It has answered, and had nearly all of the log, for this long.
    Stable(Duration),
    Behind,
    Silent(Duration),
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Step {
    Update(Member),
    Add(Member),
    Promote(Member),
    Remove(Member, &'static str),
    RaiseLevel(u32),
}

impl Seat {
    fn is_silent(&self) -> bool {
        matches!(self.health, Health::Silent(_))
    }
}

/// Whether the other voters could go on without this server.
pub(super) fn can_spare(seats: &[Seat], id: ServerId) -> bool {
    let rest = || seats.iter().filter(|seat| seat.voter && seat.member.id != id);
    rest().filter(|seat| !seat.is_silent()).count() * 2 > rest().count()
}

impl Autopilot {
    /// `others` are the cards of the servers that answer, members or not.
    pub(super) fn next(&self, leader: &Card, others: &[Card], seats: &[Seat]) -> Option<Step> {
        let cluster = leader.cluster.as_deref()?;
        let card_of =
            |seat: &Seat| others.iter().chain([leader]).find(|card| card.id() == seat.member.id);
        let remove = |seat: &Seat, why| {
            (seat.member.id != leader.id() && can_spare(seats, seat.member.id))
                .then(|| Step::Remove(seat.member.clone(), why))
        };

        let follow = |seat: &Seat| match card_of(seat)? {
            card if card.leaving => remove(seat, "it is leaving"),
            card => {
                Some(card.as_member_of(cluster)).filter(|it| *it != seat.member).map(Step::Update)
            }
        };
        let admit = |card: &Card| {
            let Member { id, name, address, .. } = &card.member;
            let seated = seats.iter().any(|seat| seat.member.id == *id);
            let foreign = card.cluster.as_deref().is_some_and(|theirs| theirs != cluster);
            if seated || foreign || card.leaving || format_of(&card.member) < leader.level {
                return None;
            }
            match seats.iter().find(|it| it.member.name == *name || it.member.address == *address) {
                None => Some(Step::Add(card.as_member_of(cluster))),
                Some(former) if former.is_silent() && card_of(former).is_none() => {
                    remove(former, "a new server has its name or address")
                }
                Some(_) => None,
            }
        };
        let promote = |seat: &Seat| {
            let stable = matches!(seat.health, Health::Stable(time) if time >= self.stabilization);
            (stable && !seat.voter).then(|| Step::Promote(seat.member.clone()))
        };
        let voters = seats.iter().filter(|seat| seat.voter).count();
        let bury = |seat: &Seat| {
            let dead = matches!(seat.health, Health::Silent(time) if time >= DEAD_AFTER);
            let needed = seat.voter && voters <= self.min_quorum as usize;
            let due = self.cleanup_dead_servers && dead && !needed && card_of(seat).is_none();
            due.then(|| remove(seat, "it is dead"))?
        };
        let supported = seats.iter().map(|seat| format_of(&seat.member)).min();

        (seats.iter().find_map(follow))
            .or_else(|| others.iter().find_map(admit))
            .or_else(|| seats.iter().find_map(promote))
            .or_else(|| seats.iter().find_map(bury))
            .or_else(|| supported.filter(|format| *format > leader.level).map(Step::RaiseLevel))
    }
}

#[cfg(test)]
mod tests {
    use super::super::card::tests::{card, of, supporting};
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);
    const WELL: Health = Health::Stable(Duration::from_secs(10));
    const DEAD: Health = Health::Silent(DEAD_AFTER);
    const PILOT: Autopilot = Autopilot {
        cleanup_dead_servers: true,
        stabilization: Duration::from_secs(10),
        min_quorum: 0,
    };

    fn member(n: u8) -> Member {
        card(n).as_member_of("x")
    }

    /// Servers 1 and up, all voters.
    fn seats(health: &[Health]) -> Vec<Seat> {
        let seat = |(n, &health)| Seat { member: member(n), voter: true, health };
        (1..).zip(health).map(seat).collect()
    }

    fn next(pilot: Autopilot, others: &[Card], seats: &[Seat]) -> Option<Step> {
        pilot.next(&of("x", card(1)), others, seats)
    }

    fn removes(step: Option<Step>, n: u8) -> bool {
        matches!(step, Some(Step::Remove(removed, _)) if removed == member(n))
    }

    #[test]
    fn a_newcomer_learns_first_and_votes_once_it_is_stable() {
        assert_eq!(next(PILOT, &[card(2)], &seats(&[WELL])), Some(Step::Add(member(2))));
        let learner = |health| {
            let mut seats = seats(&[WELL, health]);
            seats[1].voter = false;
            next(PILOT, &[card(2)], &seats)
        };
        assert_eq!(learner(Health::Behind), None);
        assert_eq!(learner(Health::Stable(SECOND)), None);
        assert_eq!(learner(WELL), Some(Step::Promote(member(2))));
    }

    #[test]
    fn a_wiped_server_replaces_its_former_self_but_no_living_namesake() {
        let same_name = Member { name: "s3".into(), ..card(9).member };
        let same_address = Member { address: member(3).address, ..card(9).member };
        let strict = Autopilot { cleanup_dead_servers: false, min_quorum: 3, ..PILOT };
        for member in [same_name, same_address] {
            let wiped = [Card { member, ..card(9) }];
            assert!(removes(
                next(strict, &wiped, &seats(&[WELL, WELL, Health::Silent(SECOND)])),
                3
            ));
            assert_eq!(next(strict, &wiped, &seats(&[WELL; 3])), None);
        }
    }

    #[test]
    fn a_changed_address_is_recorded() {
        let mut moved = card(2);
        moved.member.address = "elsewhere:4647".into();
        let update = Step::Update(moved.as_member_of("x"));
        assert_eq!(next(PILOT, &[moved], &seats(&[WELL, DEAD, WELL])), Some(update));
    }

    #[test]
    fn the_dead_are_removed_only_if_that_is_wanted_and_leaves_enough() {
        let one_dead = seats(&[WELL, WELL, DEAD]);
        assert!(removes(next(PILOT, &[], &one_dead), 3));
        assert_eq!(next(Autopilot { min_quorum: 3, ..PILOT }, &[], &one_dead), None);
        assert_eq!(next(Autopilot { cleanup_dead_servers: false, ..PILOT }, &[], &one_dead), None);
        assert_eq!(next(PILOT, &[card(3)], &one_dead), None);
        assert_eq!(next(PILOT, &[], &seats(&[WELL, WELL, Health::Silent(SECOND)])), None);
    }

    #[test]
    fn a_server_may_leave_unless_the_rest_would_have_no_majority() {
        let leaving = [Card { leaving: true, ..card(2) }];
        assert!(removes(next(PILOT, &leaving, &seats(&[WELL; 3])), 2));
        assert_eq!(next(PILOT, &leaving, &seats(&[WELL, WELL, Health::Silent(SECOND)])), None);
        assert_eq!(next(PILOT, &leaving, &seats(&[WELL])), None);
    }

    #[test]
    fn the_level_rises_only_when_every_member_supports_it_and_then_keeps_the_old_out() {
        let leader = of("x", supporting(2, card(1)));
        let mut seats = seats(&[WELL, Health::Silent(SECOND)]);
        seats[0].member = leader.as_member_of("x");
        assert_eq!(PILOT.next(&leader, &[], &seats), None);
        seats[1].member = supporting(3, card(2)).as_member_of("x");
        assert_eq!(PILOT.next(&leader, &[], &seats), Some(Step::RaiseLevel(2)));
        assert_eq!(PILOT.next(&Card { level: 2, ..leader }, &[card(3)], &seats), None);
    }
}
