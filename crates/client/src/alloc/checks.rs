//! The checks of the services that an allocation offers now.

use super::health::Condition;
use crate::check::{CheckResult, CheckSpec, CheckStatus, Finding, History};
use crate::clock::Moment;

/// Tells a probe's answer from that of one sent before the check was reset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ticket(u64);

struct Watched {
    spec: CheckSpec,
    history: History,
    result: CheckResult,
    probe: Probing,
}

#[derive(PartialEq)]
enum Probing {
    DueAt(Moment),
    Out(Ticket),
}

#[derive(Default)]
pub struct Checks {
    watched: Vec<Watched>,
    issued: Ticket,
}

impl Checks {
    /// Watches exactly `specs`. Those that it already watches keep their results.
    pub fn watch<'a>(&mut self, specs: impl Iterator<Item = &'a CheckSpec>, now: Moment) {
        let mut before = std::mem::take(&mut self.watched);
        let watched = |spec: &CheckSpec| match before.iter().position(|old| old.spec == *spec) {
            Some(at) => before.remove(at),
            None => Watched {
                spec: spec.clone(),
                history: History::new(now),
                result: spec.result(None),
                probe: Probing::DueAt(now),
            },
        };
        self.watched = specs.map(watched).collect();
    }

    /// Drops what the group's checks found, as it says nothing of a task that has just started.
    pub fn forget_group(&mut self) {
        self.watched.retain(|check| check.spec.task.is_some());
    }

    /// The probes to send now.
    pub fn take_due(&mut self, now: Moment) -> Vec<(Ticket, CheckSpec)> {
        let is_due = |check: &&mut Watched| matches!(check.probe, Probing::DueAt(at) if at <= now);
        let send = |check: &mut Watched| {
            self.issued.0 += 1;
            check.probe = Probing::Out(self.issued);
            (self.issued, check.spec.clone())
        };
        self.watched.iter_mut().filter(is_due).map(send).collect()
    }

    pub fn wake_at(&self) -> Option<Moment> {
        let due = self.watched.iter().filter_map(|check| match check.probe {
            Probing::DueAt(at) => Some(at),
            Probing::Out(_) => None,
        });
        due.min()
    }

    /// Returns the check, if it has now failed for long enough to restart its task.
    pub fn note(&mut self, ticket: Ticket, finding: Finding, now: Moment) -> Option<&CheckSpec> {
        let check = self.watched.iter_mut().find(|check| check.probe == Probing::Out(ticket))?;
        let next = check.history.note(&check.spec, finding.passed, now);
        check.probe = Probing::DueAt(next.probe_at);
        check.result = check.spec.result(Some(finding));
        next.restart_task.then_some(&check.spec)
    }

    pub fn condition(&self) -> Condition {
        let counted = self.watched.iter().filter(|check| check.spec.counts_for_health);
        let conditions = counted.map(|check| match check.result.status {
            CheckStatus::Failure => Condition::Failing,
            CheckStatus::Pending => Condition::Unknown,
            CheckStatus::Success => Condition::Passing,
        });
        conditions.min().unwrap_or(Condition::Passing)
    }

    pub fn results(&self) -> Vec<CheckResult> {
        self.watched.iter().map(|check| check.result.clone()).collect()
    }
}
