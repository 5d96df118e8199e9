use decamp_model::job::{Job, JobKind};
use decamp_model::{ClientStatus, EvalId, EvalStatus, Evaluation, NodePool};
use decamp_state::{Command, Decision, Refusal, Step};

use crate::fixture::*;

fn system(id: &str) -> Job {
    Job { kind: JobKind::System, node_pool: "all".into(), ..job(id, 1) }
}

/// The system job `agent` has allocation 1 on node 1.
fn with_agent() -> Fixture {
    let mut it = Fixture::new();
    it.run(registration(system("agent"))).unwrap();
    it.place("agent", 1, 1, None);
    it
}

fn evaluate(it: &mut Fixture) -> Vec<EvalId> {
    it.run(Command::EvaluateNode(node(1))).unwrap().evals
}

fn closing(it: &Fixture, eval: EvalId) -> Command {
    let eval = Evaluation::clone(it.state.eval(eval).unwrap());
    let evals = vec![Evaluation { status: EvalStatus::Complete, ..eval }];
    decided(Step { evals, placements: Vec::new(), ..it.placing("agent", 9, 2, None) })
}

#[test]
fn a_flapping_node_leaves_one_pending_evaluation_for_each_job() {
    let mut it = with_agent();
    it.run(registration(job("web", 1))).unwrap();
    it.place("web", 2, 1, None);
    let before = it.state.evals(..).count();
    for _ in 0..10 {
        let epoch = it.state.node(node(1)).unwrap().epoch;
        let decision = Decision::NodeDown { node: node(1), epoch };
        let down = it.run(Command::Decide { term: TERM, decision }).unwrap().evals;
        let up = it.run(greeting(1, false)).unwrap().evals;
        assert_eq!((down.len(), up.len()), (2, 1));
        assert!(down.iter().chain(&up).all(|&id| it.state.eval(id).is_some()));
    }
    assert_eq!(it.state.evals(..).count(), before + 2);
}

#[test]
fn an_evaluation_is_not_shared_once_it_is_answered() {
    let mut it = with_agent();
    let first = evaluate(&mut it);
    assert_eq!(evaluate(&mut it), first);
    it.run(closing(&it, first[0])).unwrap();
    assert_ne!(evaluate(&mut it), first);
}

#[test]
fn a_failed_system_allocation_gets_a_newer_evaluation_that_no_older_step_closes() {
    let mut it = with_agent();
    evaluate(&mut it);
    it.report(1, 1, ClientStatus::Failed);
    let asked = evaluate(&mut it);
    let failed_at = it.state.alloc(alloc(1)).unwrap().modify_index;
    assert!(it.state.eval(asked[0]).unwrap().create_index > failed_at);

    let under_way = closing(&it, asked[0]);
    assert_eq!(evaluate(&mut it), asked);
    assert_eq!(it.run(under_way), Err(Refusal::Stale));
}

#[test]
fn a_change_evaluates_only_the_system_jobs_that_may_gain_an_allocation() {
    let mut it = with_agent();
    it.run(Command::PutNodePool(NodePool { name: "gpu".into(), ..NodePool::default() })).unwrap();
    for job in [
        system("absent"),
        Job { stop: true, ..system("stopped") },
        Job { node_pool: "gpu".into(), ..system("other-pool") },
        Job { datacenters: vec!["far".into()], ..system("other-datacenter") },
    ] {
        it.run(registration(job)).unwrap();
    }
    let evals = it.run(greeting(1, false)).unwrap().evals;
    let jobs: Vec<_> = evals.iter().map(|&id| it.state.eval(id).unwrap().job.clone()).collect();
    assert_eq!(jobs, [key("absent")]);
}
