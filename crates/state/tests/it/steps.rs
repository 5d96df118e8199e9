use decamp_model::{ClientStatus, Footprint};
use decamp_state::{Command, Decision, Key, Refusal};

use crate::fixture::*;

fn with_web() -> Fixture {
    let mut it = Fixture::new();
    it.run(registration(job("web", 2))).unwrap();
    it.place("web", 1, 1, None);
    it
}

#[test]
fn a_step_is_dropped_whole_once_anything_that_it_rests_on_has_changed() {
    let disturbances: [fn(&mut Fixture); 4] = [
        |it| drop(it.run(registration(job("web", 3)))),
        |it| drop(it.run(Command::SetEligibility { node: node(2), eligible: false })),
        |it| drop(it.run(Command::PurgeNode(node(2)))),
        |it| it.report(1, 1, ClientStatus::Failed),
    ];
    for disturb in disturbances {
        let mut it = with_web();
        let step = it.placing("web", 2, 2, None);
        disturb(&mut it);

        assert_eq!(it.run(decided(step)), Err(Refusal::Stale));
        assert!(it.changes.contains(&Key::Job(key("web"))), "the job is looked at again");
    }
}

#[test]
fn a_step_survives_progress_and_is_taken_only_once_and_only_in_its_term() {
    let mut it = with_web();
    let step = it.placing("web", 2, 2, None);
    it.report(1, 1, ClientStatus::Running);
    let decision = Decision::Step(Box::new(step.clone()));

    assert_eq!(it.run(Command::Decide { term: TERM - 1, decision }), Err(Refusal::Stale));
    assert!(it.run(decided(step.clone())).is_ok());
    assert_eq!(it.run(decided(step)), Err(Refusal::Stale));
}

#[test]
fn a_successor_waits_for_every_predecessor() {
    let mut it = with_web();
    it.place("web", 2, 2, Some(1));
    it.place("web", 3, 2, Some(2));
    let awaited = |it: &Fixture| it.state.alloc(alloc(3)).unwrap().awaits.clone();

    it.report(2, 2, ClientStatus::Stopped);
    assert_eq!(awaited(&it), [alloc(1)]);
    it.report(1, 1, ClientStatus::Stopped);
    assert_eq!(awaited(&it), []);
    assert!(it.changes.contains(&Key::Order(node(2), alloc(3))));
}

#[test]
fn a_node_speaks_only_of_its_own_allocations_and_revives_none() {
    let mut it = with_web();
    let status = |it: &Fixture| it.state.alloc(alloc(1)).unwrap().status;

    it.report(2, 1, ClientStatus::Failed);
    assert_eq!(status(&it), ClientStatus::Pending);
    it.report(1, 1, ClientStatus::Finished);
    it.report(1, 1, ClientStatus::Running);
    assert_eq!(status(&it), ClientStatus::Finished);
    assert_eq!(it.state.usage(node(1)), Footprint::default());
}
