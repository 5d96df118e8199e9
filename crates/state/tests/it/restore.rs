use decamp_model::{Duration, UploadId};
use decamp_state::{Command, Key, Receipt, Refusal, Restore, State};

use crate::fixture::{Fixture, decided, job, key, registration};

fn saved(state: &State) -> Vec<u8> {
    let mut records = Vec::new();
    state.write_to(&mut records).unwrap();
    records
}

fn upload(to: &mut Fixture, records: &[u8]) -> UploadId {
    let id = UploadId::random();
    to.run(Command::Restore(id, Restore::Begin)).unwrap();
    for piece in records.chunks(500) {
        to.run(Command::Restore(id, Restore::Piece(piece.to_vec().into()))).unwrap();
    }
    id
}

fn restore(to: &mut Fixture, records: &[u8]) -> Result<Receipt, Refusal> {
    let id = upload(to, records);
    to.run(Command::Restore(id, Restore::Finish))
}

fn with_job(name: &str) -> Fixture {
    let mut fixture = Fixture::new();
    fixture.run(registration(job(name, 1))).unwrap();
    fixture
}

#[test]
fn a_restore_swaps_the_records_and_keeps_time_and_indexes_going_forward() {
    let (mut old, mut new) = (with_job("saved"), with_job("unsaved"));
    old.wait(Duration::from_hours(1));
    old.place("saved", 1, 1, None);

    let receipt = restore(&mut new, &saved(&old.state)).unwrap();

    assert_eq!(new.changes, [Key::Everything].into());
    assert!(new.state.job(&key("unsaved")).is_none());
    assert!(new.state.allocs_of(&key("saved")).eq(old.state.allocs(..)));
    assert!(receipt.index > old.state.index() && new.state.epoch() > old.state.epoch());
    assert_eq!(new.state.index_of(&Key::Job(key("saved"))), receipt.index);
    assert_eq!(new.state.time(), old.state.time());
}

#[test]
fn a_second_restore_of_one_snapshot_starts_above_all_that_followed_the_first() {
    let records = saved(&with_job("web").state);
    let (mut first, mut second) = (Fixture::new(), Fixture::new());
    first.wait(Duration::from_secs(1));
    restore(&mut first, &records).unwrap();
    for count in 2..20 {
        first.run(registration(job("web", count))).unwrap();
    }
    second.wait(Duration::from_secs(2));
    restore(&mut second, &records).unwrap();
    assert!(second.state.epoch() > first.state.epoch());
    assert!(second.state.index() > first.state.index());

    second.wait(Duration::from_nanos(i64::MAX));
    assert!(restore(&mut second, &records).unwrap().index < 1 << 53);
}

#[test]
fn a_decision_from_before_the_restore_is_stale_even_if_its_epochs_match() {
    let mut fixture = with_job("web");
    let (records, step) = (saved(&fixture.state), fixture.placing("web", 1, 1, None));
    restore(&mut fixture, &records).unwrap();
    assert_eq!(fixture.run(decided(step.clone())), Err(Refusal::Stale));

    fixture.run(Command::Found).unwrap();
    fixture.run(decided(step)).unwrap();
}

#[test]
fn the_next_upload_or_tenure_drops_an_abandoned_upload() {
    for successor in [Command::Found, Command::Restore(UploadId::MAX, Restore::Begin)] {
        let mut fixture = Fixture::new();
        let id = upload(&mut fixture, &saved(&with_job("web").state));
        fixture.run(successor).unwrap();
        assert_eq!(fixture.run(Command::Restore(id, Restore::Finish)), Err(Refusal::UploadDropped));
    }
}

#[test]
fn records_that_are_cut_short_or_hold_no_cluster_are_refused() {
    let whole = saved(&with_job("web").state);
    for records in [&whole[..whole.len() - 1], &saved(&State::default())] {
        assert!(matches!(restore(&mut Fixture::new(), records), Err(Refusal::BadSnapshot(_))));
    }
}
