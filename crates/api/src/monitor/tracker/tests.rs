use serde_json::{Value, json};

use super::*;

const START: u64 = 10;

fn node(json: Value) -> Node {
    crate::decode::lenient(json).unwrap()
}

fn draining(deadline: i64) -> Node {
    node(
        json!({"Status": "ready", "DrainStrategy": {"Deadline": deadline}, "LastDrain": {"Status": "draining"}}),
    )
}

fn ended(status: &str) -> Node {
    node(json!({"Status": "ready", "LastDrain": {"Status": status}}))
}

/// An allocation from `"name index client-status [marked] [stop] [system]"`.
fn alloc(words: &str) -> Allocation {
    let words = Vec::from_iter(words.split(' '));
    let has = |word| words.contains(&word);
    crate::decode::lenient(json!({
        "ID": words[0],
        "Name": words[0],
        "ModifyIndex": words[1].parse::<u64>().unwrap(),
        "ClientStatus": words[2],
        "DesiredTransition": {"Migrate": has("marked")},
        "DesiredStatus": if has("stop") { "stop" } else { "run" },
        "Job": {"Type": if has("system") { "system" } else { "service" }},
        "TaskStates": {"t": {"StartedAt": u8::from(!has("pending"))}},
    }))
    .unwrap()
}

fn see(tracker: &mut Tracker, node: &Node, allocations: &[&str]) -> Vec<String> {
    let allocations = Vec::from_iter(allocations.iter().copied().map(alloc));
    let brief = |message: DrainMessage| {
        let what = match message.event {
            DrainEvent::InProgress { .. } => "in progress".into(),
            DrainEvent::Updated { .. } => "updated".into(),
            DrainEvent::Marked { allocation } => format!("{} marked", allocation.id),
            DrainEvent::Draining { allocation } => format!("{} draining", allocation.id),
            DrainEvent::StatusChanged { allocation, from, to } => {
                format!("{} {from}>{to}", allocation.id)
            }
            DrainEvent::Complete { outcome } => outcome.to_string(),
            other => format!("{other:?}"),
        };
        format!("{what} {}/{}", message.progress.stopped, message.progress.total)
    };
    tracker.observe(node, &allocations).into_iter().map(brief).collect()
}

fn tracker() -> Tracker {
    Tracker::new("n", START, false)
}

#[test]
fn each_step_is_told_once_and_the_end_waits_for_the_tasks() {
    let (t, node) = (&mut tracker(), &draining(0));
    assert_eq!(see(t, node, &["a 5 running"]), ["in progress 0/1"]);
    assert_eq!(see(t, node, &["a 11 running marked"]), ["a marked 0/1"]);
    assert!(see(t, node, &["a 12 running marked"]).is_empty());
    assert_eq!(
        see(t, &ended("complete"), &["a 13 running marked stop"]),
        ["a draining 0/1", "moved 0/1"]
    );
    assert!(!t.is_finished());
    let last = see(t, &ended("complete"), &["a 14 complete marked stop"]);
    assert_eq!(last, ["a running>complete 1/1", "AllStopped 1/1"]);
    assert!(t.is_finished());
}

#[test]
fn a_drain_that_is_over_by_the_first_read_is_told_in_full_and_older_ones_are_not() {
    let allocations =
        ["a 14 complete marked stop", "b 12 complete marked stop", "old 9 complete marked stop"];
    assert_eq!(
        see(&mut tracker(), &ended("complete"), &allocations),
        [
            "b marked 0/2",
            "b draining 0/2",
            "b running>complete 1/2",
            "a marked 1/2",
            "a draining 1/2",
            "a running>complete 2/2",
            "moved 2/2",
            "AllStopped 2/2",
        ]
    );
}

#[test]
fn a_run_between_two_reads_is_told() {
    let t = &mut tracker();
    see(t, &draining(0), &["a 5 pending"]);
    assert_eq!(
        see(t, &draining(0), &["a 12 complete"]),
        ["a pending>running 0/1", "a running>complete 1/1"]
    );
}

#[test]
fn system_jobs_can_be_left_out_and_those_that_stay_hold_nothing() {
    let told = see(
        &mut Tracker::new("n", START, true),
        &ended("complete"),
        &["s 12 running marked stop system"],
    );
    assert_eq!(told, ["moved 0/0", "AllStopped 0/0"]);
    assert_eq!(see(&mut tracker(), &ended("complete"), &["s 5 running system"]), told);
}

#[test]
fn an_update_and_a_cancellation_are_told() {
    let t = &mut tracker();
    see(t, &draining(0), &["a 5 running"]);
    assert_eq!(see(t, &draining(60), &["a 5 running"]), ["updated 0/1"]);
    assert_eq!(see(t, &ended("canceled"), &["a 5 running"]), ["Canceled 0/1"]);
    assert!(t.is_finished());
    assert_eq!(see(&mut tracker(), &Node::default(), &[]), ["NoDrain 0/0"]);
}

#[test]
fn a_lost_node_comes_before_its_allocations() {
    let down = Node { status: NodeStatus::Down, ..ended("complete") };
    let told = see(&mut tracker(), &down, &["a 12 lost stop"]);
    assert_eq!(told, ["NodeDown 0/1", "a running>lost 1/1", "node_lost 1/1", "AllStopped 1/1"]);
    let unheard = &mut tracker();
    assert_eq!(see(unheard, &down, &["a 12 unknown stop"]), ["NodeDown 0/1", "node_lost 0/1"]);
    assert!(unheard.is_finished());
}

#[test]
fn a_recorded_outcome_wins_and_without_one_force_is_no_deadline() {
    let overdue = |outcome: Option<&str>| {
        node(json!({
            "LastDrain": {"Status": "complete", "Outcome": outcome},
            "Events": [{"Subsystem": "Drain", "Details": {"deadline_reached": "true"}}],
        }))
    };
    for (deadline, recorded, told) in
        [(60, None, "deadline"), (-1, None, "moved"), (60, Some("moved"), "moved")]
    {
        let t = &mut tracker();
        see(t, &draining(deadline), &[]);
        assert_eq!(see(t, &overdue(recorded), &[])[0], format!("{told} 0/0"));
    }
}
