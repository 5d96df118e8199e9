//! A server's gauges. Only the leader gives those of the cluster, so that sums count each once.

use std::collections::BTreeMap;

use decamp_model::{DrainOutcome, EvalStatus, JobStatus, MaintenanceStatus, WaitingOn};
use decamp_server::Server;
use decamp_state::State;

use super::sheet::Sheet;

pub(super) fn measure(sheet: &mut Sheet, server: &Server) {
    let (state, leadership) = (server.state(), server.leadership());
    let raft = [("appliedIndex", state.index() as f64), ("peers", leadership.peers.len() as f64)];
    sheet.put("nomad.raft", &[], &raft);
    let own = [
        ("leader", u8::from(leadership.is_leader).into()),
        ("last_contact_seconds", leadership.last_contact.as_secs_f64()),
        ("event_streams", server.subscribers() as f64),
    ];
    sheet.put("decamp.server", &[], &own);
    if leadership.is_leader {
        jobs(sheet, &state);
        nodes(sheet, &state);
        drains(sheet, &state, server);
        maintenance(sheet, &state);
    }
}

fn count<T>(all: impl Iterator<Item = T>, counts: impl Fn(T) -> bool) -> f64 {
    all.map(counts).filter(|&counts| counts).count() as f64
}

fn jobs(sheet: &mut Sheet, state: &State) {
    for job in state.jobs(..) {
        for (name, group) in &job.summary {
            let labels =
                [("namespace", &*job.key.namespace), ("job", &job.key.id), ("task_group", name)];
            let counts = [
                ("queued", group.queued),
                ("starting", group.starting),
                ("running", group.running),
                ("complete", group.complete),
                ("failed", group.failed),
                ("lost", group.lost),
                ("unknown", group.unknown),
            ];
            sheet.put("nomad.nomad.job_summary", &labels, &counts.map(|(it, n)| (it, n.into())));
        }
    }
    let statuses = [
        ("pending", JobStatus::Pending),
        ("running", JobStatus::Running),
        ("dead", JobStatus::Dead),
    ];
    let jobs = statuses.map(|(name, is)| (name, count(state.jobs(..), |job| job.status == is)));
    sheet.put("nomad.nomad.job_status", &[], &jobs);

    let evals = |has: fn(EvalStatus) -> bool| count(state.evals(..), |eval| has(eval.status));
    let queues = [
        ("blocked_evals.total_blocked", state.blocked_jobs().count() as f64),
        ("broker.total_ready", evals(|status| status == EvalStatus::Pending)),
        ("broker.total_waiting", evals(|status| matches!(status, EvalStatus::Waiting(_)))),
    ];
    sheet.put("nomad.nomad", &[], &queues);
}

fn nodes(sheet: &mut Sheet, state: &State) {
    let ready = count(state.nodes(..), |node| node.is_ready());
    sheet.put("nomad.nomad.heartbeat", &[], &[("active", ready)]);
    let counts = [
        ("ready", ready),
        ("down", state.node_count() as f64 - ready),
        ("ineligible", count(state.nodes(..), |node| !node.is_eligible())),
        ("draining", state.draining_nodes().count() as f64),
    ];
    sheet.put("decamp.nodes", &[], &counts);
}

fn drains(sheet: &mut Sheet, state: &State, server: &Server) {
    use WaitingOn::*;
    // Present at 0 too, so that an alert has a series to watch.
    let reasons = [
        Capacity,
        ReplacementHealth,
        ReplacementUnhealthy,
        SiblingUnhealthy,
        Batch,
        OtherAllocations,
        Stopping,
        VolumeRelease,
        DiskCopy,
    ];
    let mut waiting = BTreeMap::from(reasons.map(|reason| (reason.name(), 0.0)));
    for node in state.draining_nodes().filter_map(|id| state.node(id)) {
        let Some(drain) = &node.drain else { continue };
        let holds = server.drain_status(state, node.id);
        holds.iter().for_each(|hold| *waiting.entry(hold.waiting_on.name()).or_default() += 1.0);
        let values = [
            ("remaining_allocations", holds.len() as f64),
            ("stuck_allocations", count(holds.iter(), |hold| hold.waiting_on.needs_a_person())),
            ("start_time_seconds", drain.started_at.as_secs() as f64),
        ];
        let labels = [("node_id", &*node.id.to_string()), ("node_name", &node.profile.name)];
        sheet.put("decamp.drain", &labels, &values);
    }
    for (reason, count) in waiting {
        sheet.put("decamp.drain", &[("reason", reason)], &[("waiting_allocations", count)]);
    }
    for (name, outcome) in [
        ("moved", DrainOutcome::Moved),
        ("deadline", DrainOutcome::Deadline),
        ("node_lost", DrainOutcome::NodeLost),
        ("canceled", DrainOutcome::Canceled),
    ] {
        let last = state.nodes(..).filter_map(|node| node.last_drain.as_ref()?.outcome);
        let nodes = count(last, |last| last == outcome);
        sheet.put("decamp.drain", &[("outcome", name)], &[("last_outcome_nodes", nodes)]);
    }
}

fn maintenance(sheet: &mut Sheet, state: &State) {
    use MaintenanceStatus::*;
    for status in [Running, Paused, Complete, Cancelled] {
        let runs = count(state.maintenance_runs(), |run| run.status == status);
        sheet.put("decamp.maintenance", &[("status", status.name())], &[("runs", runs)]);
    }
    for run in state.maintenance_runs().filter(|run| run.is_active()) {
        let mut stages = BTreeMap::<_, f64>::new();
        run.visits.values().for_each(|visit| *stages.entry(visit.stage.name()).or_default() += 1.0);
        for (stage, nodes) in stages {
            let labels = [("run", &*run.id), ("stage", stage)];
            sheet.put("decamp.maintenance", &labels, &[("nodes", nodes)]);
        }
    }
}
