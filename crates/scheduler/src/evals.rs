//! Keeps a job's evaluations, which are records for API users and not a queue of work.
//!
//! One step answers all that are pending. Each placement names an evaluation with its own cause,
//! and what is left over is shown by at most one blocked and one waiting evaluation.

use decamp_model::{
    DeploymentId, EvalId, EvalStatus, Evaluation, IdSource, JobKey, JobVersion, NodeId, Shortfalls,
    Timestamp, Trigger,
};
use decamp_state::State;

/// Why an allocation is placed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// The job asks for it.
    Demand,
    Update,
    Drain(NodeId),
    NodeLoss(NodeId),
    /// To this node.
    Rebalance(NodeId),
    Failure,
    Operator,
    Preemption,
}

impl Cause {
    fn trigger(self) -> (Trigger, Option<NodeId>) {
        match self {
            Self::Demand => (Trigger::QueuedAllocs, None),
            Self::Update => (Trigger::DeploymentWatcher, None),
            Self::Drain(node) => (Trigger::NodeDrain, Some(node)),
            Self::NodeLoss(node) => (Trigger::NodeUpdate, Some(node)),
            Self::Rebalance(_) => (Trigger::Rebalance, None),
            Self::Failure => (Trigger::AllocFailure, None),
            Self::Operator => (Trigger::AllocStop, None),
            Self::Preemption => (Trigger::Preemption, None),
        }
    }
}

/// What a finished step found.
pub(crate) struct Findings {
    pub shortfalls: Shortfalls,
    pub deployment: Option<DeploymentId>,
    pub retry_at: Option<Timestamp>,
    /// Leave the blocked evaluation as it is, though nothing fell short this time.
    pub keep_blocked: bool,
}

pub(crate) struct Ledger<'a> {
    now: Timestamp,
    /// Those that this step answers, oldest first.
    due: Vec<&'a Evaluation>,
    blocked: Option<&'a Evaluation>,
    waiting: Option<&'a Evaluation>,
    /// Made for placements that none of `due` explains.
    made: Vec<Evaluation>,
}

impl<'a> Ledger<'a> {
    pub fn open(state: &'a State, job: &JobKey, now: Timestamp) -> Self {
        let mut ledger =
            Self { now, due: Vec::new(), blocked: None, waiting: None, made: Vec::new() };
        for eval in state.open_evals_of(job) {
            match eval.status {
                EvalStatus::Blocked => ledger.blocked = Some(eval),
                EvalStatus::Waiting(until) if now < until => ledger.waiting = Some(eval),
                _ => ledger.due.push(eval),
            }
        }
        ledger.due.sort_by_key(|eval| eval.create_index);
        ledger
    }

    /// The evaluation that a placement names.
    pub fn eval_for(&mut self, cause: Cause, version: &JobVersion, ids: &mut IdSource) -> EvalId {
        let (trigger, node) = cause.trigger();
        let mut known = self.due.iter().copied().chain(&self.made);
        let exact = known.find(|eval| (eval.trigger, eval.node) == (trigger, node));
        let registration = self.due.iter().rfind(|eval| eval.trigger == Trigger::JobRegister);
        let near = registration.or(self.due.last()).copied().or(self.blocked);
        let is_jobs_own = matches!(cause, Cause::Demand | Cause::Update);
        if let Some(eval) = near.filter(|_| is_jobs_own).or(exact) {
            return eval.id;
        }
        let eval = Evaluation { node, ..Evaluation::new(ids.draw(), version, trigger, self.now) };
        let id = eval.id;
        self.made.push(eval);
        id
    }

    /// For a step that left work to the next, which answers what is due.
    pub fn close_partly(self, deployment: Option<DeploymentId>) -> Vec<Evaluation> {
        let status = EvalStatus::Complete;
        self.made.into_iter().map(|eval| Evaluation { status, deployment, ..eval }).collect()
    }

    /// The evaluations to store.
    pub fn close(
        mut self,
        found: Findings,
        version: Option<&JobVersion>,
        ids: &mut IdSource,
    ) -> Vec<Evaluation> {
        let mut answered: Vec<_> = self.due.drain(..).cloned().chain(self.made.drain(..)).collect();
        let mut open = |trigger, status| {
            let previous = answered.last().map(|eval| eval.id);
            let eval = Evaluation::new(ids.draw(), version?, trigger, self.now);
            Some(Evaluation { status, previous, ..eval })
        };
        let mut changed = Vec::new();

        let shortfalls = &found.shortfalls;
        let blocked = match self.blocked {
            Some(old) if shortfalls.is_empty() => {
                changed.extend((!found.keep_blocked).then(|| completed(old)));
                None
            }
            Some(old) if same_demand(&old.shortfalls, shortfalls) => Some(old.id),
            None if shortfalls.is_empty() => None,
            old => old.cloned().or_else(|| open(Trigger::QueuedAllocs, EvalStatus::Blocked)).map(
                |eval| {
                    let id = eval.id;
                    changed.push(Evaluation { shortfalls: shortfalls.clone(), ..eval });
                    id
                },
            ),
        };

        let waiting = found.retry_at.map(EvalStatus::Waiting);
        if self.waiting.map(|eval| eval.status) != waiting {
            changed.extend(self.waiting.map(completed));
            changed.extend(waiting.and_then(|status| open(Trigger::AllocFailure, status)));
        }

        for eval in &mut answered {
            (eval.status, eval.blocked) = (EvalStatus::Complete, blocked);
            eval.deployment = eval.deployment.or(found.deployment);
            eval.shortfalls = shortfalls.clone();
        }
        answered.extend(changed);
        answered
    }
}

fn completed(eval: &Evaluation) -> Evaluation {
    Evaluation { status: EvalStatus::Complete, ..eval.clone() }
}

/// The reasons shift with every change to a node; rewriting them each time would be churn.
fn same_demand(old: &Shortfalls, new: &Shortfalls) -> bool {
    old.keys().eq(new.keys()) && old.values().zip(new.values()).all(|(a, b)| a.count == b.count)
}
