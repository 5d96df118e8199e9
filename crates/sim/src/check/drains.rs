//! What a drain may stop and when (rules 4 and 6), when it is complete (5), and what it leaves of
//! a node's eligibility (9).

use std::collections::BTreeMap;

use decamp_model::job::{Group, JobKind, VolumeRequest};
use decamp_model::{
    Allocation, ClientStatus, Deadline, Drain, DrainOrigin, DrainOutcome, DrainSpec, Node, NodeId,
    StopReason, Strategy,
};
use decamp_state::{Command, Decision, State};

use super::{Change, Clients, Knowledge};
use crate::{Verdict, ensure};

/// The strategy by which the allocation would move, if its node is draining or its job rebalancing.
pub(super) fn strategy(state: &State, alloc: &Allocation) -> Option<Strategy> {
    let drain = state.node(alloc.node)?.drain.as_ref();
    let asked = drain.map(|it| it.strategy).or(state.job(&alloc.job)?.rebalancing)?;
    let job = &state.current(&alloc.job)?.job;
    let own = job.meta.get("drain_strategy").and_then(|name| name.parse().ok());
    let chosen = match own.unwrap_or(asked) {
        Strategy::Surge if !job.group(&alloc.group).is_some_and(can_overlap) => Strategy::Safe,
        chosen => chosen,
    };
    Some(match (chosen, drain.map(|it| it.origin)) {
        (Strategy::Safe, Some(DrainOrigin::Shutdown)) => Strategy::Classic,
        (Strategy::Classic, None) => Strategy::Safe,
        _ => chosen,
    })
}

fn can_overlap(group: &Group) -> bool {
    let is_shared = |it: &VolumeRequest| {
        it.access_mode.starts_with("multi-node")
            && (it.read_only || !it.access_mode.ends_with("single-writer"))
    };
    !group.ephemeral_disk.sticky && group.volumes.values().all(|it| is_shared(it) && !it.per_alloc)
}

pub(super) fn kind(state: &State, alloc: &Allocation) -> JobKind {
    state.spec(alloc.spec).expect("an allocation's version is kept").job.kind
}

pub(super) fn check_stops(change: &Change<'_>, knowledge: &Knowledge) -> Verdict {
    let before = change.before;
    for alloc in &change.stopped {
        let (name, node) = (alloc.name(), before.node(alloc.node));
        if alloc.stop == Some(StopReason::Lost) {
            ensure!(node.is_none_or(|node| !node.is_ready()), "{name} is lost on a ready node");
        }
        if alloc.stop == Some(StopReason::Rebalanced) {
            let is_asked = before.job(&alloc.job).is_some_and(|job| job.rebalancing.is_some());
            ensure!(is_asked, "{name} is rebalanced unasked");
            ensure!(alloc.next.is_some(), "a rebalance stopped {name} and placed no replacement");
        }
        let Some(StopReason::Drained { forced }) = alloc.stop else { continue };
        let drain = node.and_then(|node| node.drain.as_ref());
        let drain = drain.ok_or_else(|| format!("{name} is drained from a node with no drain"))?;
        let is_overdue = drain.force_at.is_some_and(|deadline| deadline <= knowledge.now);
        ensure!(is_overdue || !forced, "rule 4: {name} was forced out before the deadline");

        let kind = kind(before, alloc);
        ensure!(!(kind.is_system() && drain.spec.ignore_system_jobs), "{name} was to stay");
        match kind {
            JobKind::Service => ensure!(
                forced
                    || alloc.next.or(alloc.spare_for).is_some()
                    || strategy(before, alloc) == Some(Strategy::Classic),
                "a safe drain stopped {name} and placed no replacement"
            ),
            JobKind::Batch | JobKind::SysBatch => ensure!(forced, "{name} was not left to finish"),
            JobKind::System => {
                let mut others = before.allocs_on(alloc.node).filter(|other| other.is_live());
                let is_last = others.all(|other| {
                    self::kind(before, other) == JobKind::System || !other.plugins.is_empty()
                });
                ensure!(is_last, "rule 4: the system job {name} did not go last");
            }
        }
    }
    Ok(())
}

pub(super) fn check_nodes(change: &Change<'_>, command: &Command, clients: &Clients) -> Verdict {
    for node in change.after.nodes(..).filter(|node| node.modify_index == change.after.index()) {
        let name = &node.profile.name;
        ensure!(node.drain.is_none() || !node.is_eligible(), "{name} is draining and eligible");
        let had = change.before.node(node.id).and_then(|old| old.drain.as_ref());
        let Some(drain) = had.filter(|_| node.drain.is_none()) else { continue };
        match node.last_drain.as_ref().and_then(|last| last.outcome) {
            None => return Err(format!("rule 5: the drain of {name} ended with no outcome")),
            Some(DrainOutcome::Canceled) => ensure!(
                drain.origin == DrainOrigin::Shutdown
                    || matches!(
                        command,
                        Command::CancelDrain { .. } | Command::SteerMaintenance(..)
                    ),
                "rule 9: an operator's drain of {name} was undone"
            ),
            Some(outcome) => check_complete(change.after, node, drain, outcome, clients)?,
        }
    }
    Ok(())
}

fn check_complete(
    state: &State,
    node: &Node,
    drain: &Drain,
    outcome: DrainOutcome,
    clients: &Clients,
) -> Verdict {
    let name = &node.profile.name;
    ensure!(!node.is_eligible(), "rule 5: {name} is eligible after its drain");
    ensure!(
        (outcome == DrainOutcome::NodeLost) != node.is_ready()
            && (outcome != DrainOutcome::Deadline || drain.spec.deadline != Deadline::Force),
        "rule 5: the outcome of the drain of {name} cannot be {outcome:?}"
    );
    check_empty(state, node, drain.spec, clients)
}

pub(super) fn check_empty(
    state: &State,
    node: &Node,
    spec: DrainSpec,
    clients: &Clients,
) -> Verdict {
    let name = &node.profile.name;
    for alloc in state.allocs_on(node.id).filter(|alloc| alloc.status != ClientStatus::Lost) {
        let stays = spec.ignore_system_jobs && kind(state, alloc).is_system();
        let runs = clients[&node.id].runs.get(&alloc.id).is_some_and(|run| run.has_processes());
        ensure!(
            stays || !(runs || alloc.is_live()),
            "rule 5: the drain of {name} is complete, and {} has not ended",
            alloc.name()
        );
    }
    Ok(())
}

/// For each node that has drained itself, whether it was eligible until then.
#[derive(Default)]
pub(super) struct Returns(BTreeMap<NodeId, bool>);

impl Returns {
    pub fn check(&mut self, change: &Change<'_>, command: &Command) -> Verdict {
        let is_eligible = |state: &State, id| state.node(id).is_none_or(|node| node.is_eligible());
        self.0.retain(|&node, _| change.after.node(node).is_some());
        match *command {
            Command::SetDrain { node, origin: DrainOrigin::Shutdown, .. } => {
                self.0.entry(node).or_insert(is_eligible(change.before, node));
            }
            // The operator's word is the last.
            Command::SetDrain { node, .. }
            | Command::SetEligibility { node, .. }
            | Command::CancelDrain { node, mark_eligible: true, .. } => drop(self.0.remove(&node)),
            Command::DrainNodes { ref nodes, .. } => self.0.retain(|it, _| !nodes.contains(it)),
            Command::SteerMaintenance(..)
            | Command::Decide { decision: Decision::Maintain { .. }, .. } => {
                let of = |state: &State, id| state.node(id).map(|node| node.eligibility);
                self.0.retain(|&id, _| of(change.before, id) == of(change.after, id));
            }
            Command::RegisterNode { node, leaving: false, .. } => {
                let had = self.0.remove(&node).unwrap_or(is_eligible(change.before, node));
                let has = is_eligible(change.after, node);
                ensure!(had == has, "rule 9: a node came back with another eligibility");
            }
            _ => {}
        }
        Ok(())
    }
}
