//! The same small change to a small cluster and to a large one. It should cost about the same.

mod cluster;

use std::collections::BTreeMap;
use std::sync::Mutex;

use decamp_control::Agenda;
use decamp_model::job::{Job, Spread};
use decamp_model::{Deadline, DrainOrigin, DrainSpec, Strategy};
use decamp_scheduler::{Evictions, schedule};
use decamp_state::{Command, Decision};
use divan::Bencher;

use self::cluster::{Cluster, PER_JOB, job, registration, running};

/// In allocations. Without optimisation, the large cluster takes too long to build.
const SIZES: &[usize] = if cfg!(debug_assertions) { &[1_000] } else { &[1_000, 100_000] };

fn main() {
    divan::main();
}

fn cluster(allocs: usize) -> Cluster {
    static BUILT: Mutex<BTreeMap<usize, Cluster>> = Mutex::new(BTreeMap::new());
    BUILT.lock().unwrap().entry(allocs).or_insert_with(|| Cluster::of(allocs)).clone()
}

/// A task has restarted.
#[divan::bench(args = SIZES)]
fn apply_report(bencher: Bencher, allocs: usize) {
    let cluster = cluster(allocs);
    let report = running(cluster.state.allocs(..).next().unwrap(), 1, cluster.state.time());
    bencher
        .with_inputs(|| (cluster.clone(), vec![report.clone()]))
        .bench_local_refs(|(cluster, commands)| cluster.run(std::mem::take(commands)));
}

#[divan::bench(args = SIZES)]
fn place_plain(bencher: Bencher, allocs: usize) {
    place(bencher, allocs, job("new"));
}

#[divan::bench(args = SIZES)]
fn place_spread(bencher: Bencher, allocs: usize) {
    let mut job = job("new");
    job.spreads.push(Spread { attribute: "${meta.rack}".into(), ..Spread::default() });
    place(bencher, allocs, job);
}

fn place(bencher: Bencher, allocs: usize, job: Job) {
    let (mut cluster, key) = (cluster(allocs), job.key());
    cluster.run(vec![registration(job)]);
    let (state, evictions) = (&cluster.state, Evictions::default());
    let decide = || schedule(state, &key, &evictions, state.time(), &mut cluster.ids());
    assert_eq!(decide().step.placements.len(), PER_JOB);
    bencher.bench_local(decide);
}

/// From the news of a drain to the decision on its first moves.
#[divan::bench(args = SIZES)]
fn drain_step(bencher: Bencher, allocs: usize) {
    let mut cluster = cluster(allocs);
    let node = cluster.state.nodes(..).next().unwrap().id;
    let changes = cluster.run(vec![Command::SetDrain {
        node,
        spec: DrainSpec { deadline: Deadline::Never, ignore_system_jobs: false },
        origin: DrainOrigin::Operator,
        meta: BTreeMap::new(),
        strategy: Strategy::Safe,
    }]);
    let Cluster { state, health } = &cluster;
    let decide = || {
        let (mut agenda, mut ids) = (Agenda::default(), cluster.ids());
        agenda.note(state, changes.iter().cloned());
        agenda.pass(state, health, state.time(), &mut ids)
    };
    let moves = |it: &Decision| matches!(it, Decision::Step(step) if !step.placements.is_empty());
    assert!(decide().iter().any(moves));
    bencher.bench_local(decide);
}
