//! The allocations of a simulated node. They start, pass and end at once.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use decamp_model::job::{HealthCheck, JobKind};
use decamp_model::{
    AllocId, AllocReport, ClientStatus, DiskCopy, JobVersion, LiveHealth, Name, SpecId, TaskPhase,
    TaskState, Timestamp, Verdict,
};
use decamp_protocol::{Intent, Order, Orders, Update};

/// What is kept of a group: a whole version for each node would fill the simulator's memory.
struct Outline {
    tasks: Vec<Name>,
    is_service: bool,
    is_judged_by_hand: bool,
}

struct Run {
    spec: SpecId,
    is_service: bool,
    report: AllocReport,
}

#[derive(Default)]
pub struct Machine {
    outlines: BTreeMap<(SpecId, Name), Outline>,
    runs: BTreeMap<AllocId, Run>,
    unsent_reports: BTreeSet<AllocId>,
    unsent_health: BTreeSet<AllocId>,
}

impl Machine {
    pub fn follow(&mut self, orders: Orders, now: Timestamp) {
        orders.specs.iter().for_each(|version| self.learn(version));
        if orders.complete {
            let listed: BTreeSet<_> = orders.allocs.iter().map(|order| order.id).collect();
            self.runs.retain(|id, _| listed.contains(id));
            self.resend_health();
        }
        for id in orders.ended.iter().chain(&orders.removed) {
            self.runs.remove(id);
        }
        for order in &orders.allocs {
            self.obey(order, now);
        }
        let named: BTreeSet<_> = self.runs.values().map(|run| run.spec).collect();
        self.outlines.retain(|(spec, _), _| named.contains(spec));
    }

    fn learn(&mut self, version: &Arc<JobVersion>) {
        for group in &version.job.groups {
            let outline = Outline {
                tasks: group.tasks.iter().map(|task| Name::from(&task.name)).collect(),
                is_service: version.job.kind == JobKind::Service,
                is_judged_by_hand: (group.update.as_ref())
                    .is_some_and(|update| update.health_check == HealthCheck::Manual),
            };
            self.outlines.insert((version.id, Name::from(&group.name)), outline);
        }
    }

    fn obey(&mut self, order: &Order, now: Timestamp) {
        let Some(outline) = self.outlines.get(&(order.spec, order.group.clone())) else { return };
        let (spec, is_service) = (order.spec, outline.is_service);
        let report = AllocReport { id: order.id, ..AllocReport::default() };
        let run = self.runs.entry(order.id).or_insert(Run { spec, is_service, report });
        let mut report = run.report.clone();
        let task = match order.intent {
            Intent::Prepare => None,
            Intent::Run => Some((ClientStatus::Running, TaskPhase::Running)),
            Intent::Stop => Some((ClientStatus::Stopped, TaskPhase::Dead)),
        };
        if let Some((status, phase)) = task.filter(|&(status, _)| status != report.status) {
            report.status = status;
            for name in &outline.tasks {
                let task: &mut TaskState = report.tasks.entry(name.clone()).or_default();
                task.phase = phase;
                let has_ended = phase == TaskPhase::Dead;
                *if has_ended { &mut task.finished_at } else { &mut task.started_at } = Some(now);
            }
        }
        let is_due = report.verdict.is_none() || report.judged_for != order.deployment;
        let is_manual = outline.is_judged_by_hand && order.deployment.is_some();
        if order.intent == Intent::Run && is_service && is_due && !is_manual {
            report.verdict = Some(Verdict { healthy: true, at: now });
            report.judged_for = order.deployment;
        }
        if order.disk_from.is_some() {
            report.disk = DiskCopy::Done;
        }
        if report != run.report {
            self.unsent_reports.insert(order.id);
            self.unsent_health.insert(order.id);
        }
        (run.spec, run.report) = (spec, report);
    }

    pub fn resend_health(&mut self) {
        self.unsent_health.extend(self.runs.keys());
    }

    /// For an update that was never answered.
    pub fn resend_reports(&mut self, ids: Vec<AllocId>) {
        self.unsent_reports.extend(ids);
    }

    pub fn take_update(&mut self, is_sick: bool) -> Option<Update> {
        let runs = |ids: BTreeSet<AllocId>| ids.into_iter().filter_map(|id| self.runs.get(&id));
        let reports = runs(std::mem::take(&mut self.unsent_reports)).map(|run| run.report.clone());
        let health = if is_sick { LiveHealth::Failing } else { LiveHealth::Serving };
        let services = runs(std::mem::take(&mut self.unsent_health))
            .filter(|run| run.is_service && run.report.status == ClientStatus::Running);
        let update = Update {
            reports: reports.collect(),
            health: services.map(|run| (run.report.id, health)).collect(),
        };
        (update != Update::default()).then_some(update)
    }
}
