//! Each test corrupts commands on their way into the log, as a faulty decider or state machine
//! might, and random runs must then find the rule that this breaks.

use decamp_model::{AttachStage, ClaimStage, ClientStatus, DiskCopy, StopReason};
use decamp_sim::{Failure, Sim, Tamper};
use decamp_state::{Command, Decision, Step};

/// Fails unless some seed ends in a complaint with these words.
fn caught(complaint: &str, tamper: Tamper) -> Failure {
    let sim = Sim { tamper: Some(tamper), ..Sim::default() };
    let mut failures = (0..200).filter_map(|seed| sim.run(seed).err());
    failures.find(|failure| failure.cause.contains(complaint)).expect("no seed caught it")
}

fn in_steps(command: &mut Command, corrupt: fn(&mut Step)) {
    if let Command::Decide { decision: Decision::Step(step), .. } = command {
        corrupt(step);
    }
}

#[test]
fn a_drainer_that_sees_a_larger_budget_is_caught_and_the_failure_names_its_seed() {
    let failure = caught("rule 1: a drain left", |command| {
        if let Command::RegisterJob { job, .. } = command {
            let blocks = job.groups.iter_mut().filter_map(|group| group.migrate.as_mut());
            blocks.for_each(|migrate| migrate.max_parallel += 1);
        }
    });
    let seed = failure.seed.unwrap();
    assert!(failure.to_string().ends_with(&format!("-- trace {seed}")));
    Sim::default().run(seed).unwrap();
}

#[test]
fn a_replacement_that_waits_for_nobody_is_caught() {
    caught("while it still runs on", |command| {
        in_steps(command, |step| step.placements.iter_mut().for_each(|it| it.previous = None));
    });
}

/// Fails unless the scenario, which keeps every rule, then ends in a complaint with these words.
fn caught_in(script: &str, complaint: &str, tamper: Tamper) {
    let failure = Sim { tamper: Some(tamper), ..Sim::default() }.play(script).unwrap_err();
    assert!(failure.cause.contains(complaint), "{failure}");
}

#[test]
fn a_surge_that_stops_the_old_allocation_early_is_caught() {
    caught_in(include_str!("scenarios/surge.txt"), "while no spare served", |command| {
        in_steps(command, |step| {
            for placement in &mut step.placements {
                let Some(old) = placement.spare_for.take() else { continue };
                placement.previous = Some(old);
                step.stops.push((old, StopReason::Drained { forced: false }));
            }
        });
    });
}

#[test]
fn a_copy_that_is_taken_for_whole_is_caught() {
    caught_in(include_str!("scenarios/disk_migrates.txt"), "without the disk", |command| {
        if let Command::Report { reports, .. } = command {
            let failed = reports.iter_mut().filter(|it| matches!(it.disk, DiskCopy::Failed(_)));
            failed.for_each(|report| report.disk = DiskCopy::Done);
        }
    });
}

#[test]
fn a_second_writer_is_caught_when_a_silent_node_is_taken_to_be_off() {
    let script = include_str!("scenarios/volume_lost_without_controller.txt");
    caught_in(script, "has two writers", |command| {
        if let Command::Decide { decision: Decision::NodeDown { node, .. }, .. } = *command {
            *command = Command::PurgeNode(node);
        }
    });
}

#[test]
fn a_claim_that_is_freed_before_its_detach_is_caught() {
    caught_in(include_str!("scenarios/volume_lost.txt"), "attached to two nodes", |command| {
        if let Command::Decide { decision: Decision::Attach { attachment, .. }, .. } = command {
            attachment.take_if(|it| it.stage == AttachStage::Detaching);
        }
    });
}

#[test]
fn a_release_that_skips_a_stage_is_caught() {
    caught_in(include_str!("scenarios/volume_drain.txt"), "is still published", |command| {
        if let Command::Decide { decision: Decision::Attach { attachment, .. }, .. } = command {
            let claims = attachment.iter_mut().flat_map(|it| it.claims.values_mut());
            let leaving = claims.filter(|claim| claim.stage == ClaimStage::Unpublishing);
            leaving.for_each(|claim| claim.stage = ClaimStage::Unpublished);
        }
    });
}

#[test]
fn a_port_that_is_given_twice_is_caught() {
    caught("twice", |command| {
        in_steps(command, |step| {
            step.placements.iter_mut().flat_map(|it| &mut it.ports).for_each(|it| it.value = 80);
        });
    });
}

#[test]
fn a_node_that_is_taken_for_larger_than_it_is_is_caught() {
    caught("more than it has room for", |command| {
        if let Command::RegisterNode { profile, .. } = command {
            profile.total.memory_mb *= 2;
        }
    });
}

#[test]
fn a_drain_that_is_complete_while_tasks_run_is_caught() {
    caught("rule 5", |command| {
        if let Command::Report { reports, .. } = command {
            // A task that is being stopped says no more when it started.
            let running = reports.iter_mut().filter(|it| it.status == ClientStatus::Running);
            let stopping = running.filter(|it| it.tasks["main"].started_at.is_none());
            stopping.for_each(|report| report.status = ClientStatus::Stopped);
        }
    });
}
