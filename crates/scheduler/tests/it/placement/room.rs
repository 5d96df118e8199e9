//! What an allocation takes of a node, and from whom: preemption, cores, ports and the algorithm.

use std::collections::BTreeSet;

use decamp_model::job::{CsiPlugin, JobKind, Network, Port};
use decamp_model::{
    Algorithm, AllocReport, ClientStatus, HostNetwork, Preemptors, SchedulerConfig, StopReason,
};
use decamp_state::Refusal;

use super::*;

/// Nodes with 1000 MB and four cores, of which three can be reserved.
fn cluster(nodes: u64) -> Cluster {
    let mut cluster = Cluster { state: State::default(), ids: IdSource::seeded(1) };
    cluster.run(Command::Found);
    for number in 0..nodes {
        let private = HostNetwork { ip: "10.0.0.1".into(), ..Default::default() };
        let profile = Box::new(NodeProfile {
            name: format!("n{number}").into(),
            class: "small".into(),
            drivers: [("exec".into(), DriverInfo { healthy: true, ..Default::default() })].into(),
            cores: 4,
            reservable_cores: vec![1, 2, 3],
            total: Footprint { cpu_mhz: 8000, memory_mb: 1000, disk_mb: 100_000 },
            host_networks: [("private".into(), private)].into(),
            ..NodeProfile::default()
        });
        let (node, secret) = (id(number), SecretDigest::default());
        cluster.run(Command::RegisterNode { node, secret, profile, leaving: false });
    }
    let preemptors = Preemptors { service: true, ..Preemptors::default() };
    cluster.configure(SchedulerConfig { preemptors, ..Default::default() });
    cluster
}

fn sized(name: &str, priority: i32, count: u32, memory_mb: u32) -> Job {
    let mut job = Job { priority, ..job(name, count) };
    job.groups[0].tasks[0].resources.memory_mb = memory_mb;
    job
}

fn with_port(mut job: Job, host_network: &str, ignore_collision: bool) -> Job {
    let (label, host_network) = ("http".into(), host_network.into());
    let port = Port { label, value: 80, host_network, ignore_collision, ..Port::default() };
    job.groups[0].networks = vec![Network { reserved_ports: vec![port], ..Network::default() }];
    job
}

fn with_cores(mut job: Job, cores: u32) -> Job {
    let resources = &mut job.groups[0].tasks[0].resources;
    (resources.cpu, resources.cores) = (0, cores);
    job
}

impl Cluster {
    fn configure(&mut self, config: SchedulerConfig) {
        self.run(Command::SetScheduler { config, cas: None });
    }

    /// The jobs of those that are evicted for this one, which must be placed whole.
    fn victims(&mut self, job: Job) -> Vec<String> {
        let count = job.groups[0].count as usize;
        let step = self.place(job);
        assert_eq!(step.placements.len(), count);
        let job_of = |&(victim, _): &_| self.state.alloc(victim).unwrap().job.id.to_string();
        let mut jobs: Vec<_> = step.preemptions.iter().map(job_of).collect();
        jobs.sort();
        jobs
    }

    fn finds_no_room(&mut self, job: Job) -> bool {
        let step = self.place(job);
        step.placements.is_empty() && step.preemptions.is_empty()
    }
}

#[test]
fn the_least_important_go_first_and_among_them_the_closest_fit() {
    let mut cluster = cluster(1);
    for (name, priority, memory) in [("big", 10, 500), ("small", 10, 200), ("mid", 40, 200)] {
        assert!(cluster.victims(sized(name, priority, 1, memory)).is_empty());
    }
    assert_eq!(cluster.victims(sized("urgent", 90, 1, 300)), ["small"]);
}

#[test]
fn one_that_a_later_victim_makes_needless_is_spared() {
    let mut cluster = cluster(1);
    cluster.place(sized("tiny", 10, 1, 100));
    cluster.place(sized("big", 40, 1, 900));
    assert_eq!(cluster.victims(sized("urgent", 90, 1, 800)), ["big"]);
}

#[test]
fn the_node_with_the_least_important_work_is_chosen_but_only_when_none_has_room() {
    let mut cluster = cluster(30);
    cluster.place(sized("mid", 40, 28, 1000));
    cluster.place(sized("low", 10, 1, 1000));
    assert_eq!(cluster.victims(sized("urgent", 90, 3, 1000)), ["low", "mid"]);
}

#[test]
fn nothing_is_evicted_without_the_gap_the_switch_or_the_prospect_of_fitting() {
    let mut cluster = cluster(1);
    cluster.place(sized("low", 41, 1, 800));
    assert!(cluster.finds_no_room(sized("near", 50, 1, 800)));
    assert!(cluster.finds_no_room(sized("huge", 90, 1, 1001)));
    assert!(cluster.finds_no_room(Job { kind: JobKind::Batch, ..sized("batch", 90, 1, 800) }));
    let system = Job { kind: JobKind::System, ..sized("system", 51, 1, 800) };
    assert_eq!(cluster.victims(system), ["low"]);
}

#[test]
fn a_plugin_is_never_evicted() {
    let (mut cluster, mut plugin) = (cluster(1), sized("plugin", 10, 1, 800));
    plugin.groups[0].tasks[0].csi_plugin = Some(CsiPlugin::default().into());
    assert_eq!(cluster.place(plugin).placements.len(), 1);
    assert!(cluster.finds_no_room(sized("urgent", 90, 1, 800)));
}

#[test]
fn newcomers_share_a_victim_and_start_once_it_has_ended() {
    let mut cluster = cluster(1);
    let victim = cluster.place(sized("low", 10, 1, 900)).placements[0].id;
    assert_eq!(cluster.victims(sized("urgent", 90, 2, 400)), ["low"]);
    assert_eq!(cluster.state.alloc(victim).unwrap().stop, Some(StopReason::Preempted));
    let starting =
        |state: &State| state.allocs(..).filter(|it| it.is_wanted() && it.may_start()).count();
    assert_eq!(starting(&cluster.state), 0);
    let report = AllocReport { id: victim, status: ClientStatus::Stopped, ..Default::default() };
    cluster.run(Command::Report { node: id(0), reports: vec![report] });
    assert_eq!(starting(&cluster.state), 2);
}

#[test]
fn no_victim_is_taken_twice_by_steps_that_saw_the_same_state() {
    let mut cluster = cluster(1);
    cluster.place(sized("low", 10, 1, 900));
    let jobs = ["a", "b"].map(|name| sized(name, 90, 1, 900));
    jobs.iter().for_each(|job| cluster.register(job.clone()));
    let (now, mut private) = (cluster.state.time(), cluster.state.clone());
    let decide = |state: &State, job: &Job, ids: &mut IdSource| {
        schedule(state, &job.key(), &Evictions::default(), now, ids).step
    };
    let [first, second] = jobs.each_ref().map(|job| decide(&private, job, &mut cluster.ids));
    private.anticipate(&first, now, &cluster.ids);
    assert!(decide(&private, &jobs[1], &mut cluster.ids).placements.is_empty());

    let decision = |step| Command::Decide { term: 1, decision: Decision::Step(Box::new(step)) };
    let commands = vec![decision(first), decision(second)];
    let applied = cluster.state.apply(1, Entry { at: now, ids: IdSource::seeded(9), commands });
    assert!(matches!(applied.results[..], [Ok(_), Err(Refusal::Stale)]));
}

#[test]
fn a_static_port_is_taken_on_one_address_only_and_can_be_shared_or_preempted() {
    let mut cluster = cluster(1);
    let asking =
        |name, priority, network, shares| with_port(sized(name, priority, 1, 10), network, shares);
    cluster.place(asking("usual", 10, "default", false));
    let step = cluster.place(asking("private", 10, "private", false));
    assert_eq!(step.placements[0].ports[0].ip, "10.0.0.1");
    assert!(cluster.finds_no_room(asking("second", 10, "private", false)));
    assert!(cluster.victims(asking("sharing", 10, "default", true)).is_empty());
    assert_eq!(cluster.victims(asking("urgent", 90, "private", false)), ["private"]);

    let step = cluster.place(asking("lost", 90, "public", false));
    let metrics = &step.evals[0].shortfalls["g"].metrics;
    assert_eq!(metrics.filtered[r#"missing host network "public" for port "http""#], 1);
    assert_eq!(metrics.breakdown.as_ref().unwrap().filtered["small"], 1);
}

#[test]
fn a_core_is_reserved_once_and_counts_as_its_share_of_the_cpu() {
    let mut cluster = cluster(1);
    let step = cluster.place(with_cores(sized("pinned", 10, 4, 10), 1));
    let grants = step.placements.iter().flat_map(|it| &it.grant);
    assert_eq!(grants.flat_map(|it| it.all_cores()).collect::<Vec<_>>(), [1, 2, 3]);
    assert_eq!(step.evals[0].shortfalls["g"].metrics.exhausted["cores"], 1);
    assert_eq!(cluster.state.usage(id(0)).cpu_mhz, 6000);
    assert_eq!(cluster.victims(with_cores(sized("urgent", 90, 1, 10), 2)), ["pinned", "pinned"]);
}

#[test]
fn binpack_fills_a_node_and_spread_uses_them_all() {
    for (algorithm, used) in [(Algorithm::Binpack, 1), (Algorithm::Spread, 4)] {
        let mut cluster = cluster(4);
        cluster.configure(SchedulerConfig { algorithm, ..Default::default() });
        let nodes =
            ["a", "b", "c", "d"].map(|it| cluster.place(sized(it, 50, 1, 100)).placements[0].node);
        assert_eq!(BTreeSet::from(nodes).len(), used);
    }
}
