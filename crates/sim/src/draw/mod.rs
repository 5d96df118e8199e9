//! Draws a cluster, its work and its misfortunes, as lines of a script.

mod encore;
mod maintenance;
mod storage;

use std::collections::BTreeSet;

use decamp_model::job::JobKind;

pub(crate) use self::encore::encore;
use crate::Verdict;
use crate::dice::Dice;
use crate::world::World;

/// Draws one line, unless there is nothing that it could be about.
type Draw = fn(&mut World) -> Option<String>;

/// Each with how often it comes.
const DRAWS: [(Draw, usize); 17] = [
    (tune_scheduler, 1),
    (urgent_job, 2),
    (new_job, 1),
    (update_job, 4),
    (end_job, 1),
    (steer, 2),
    (drain, 5),
    (undo_drain, 3),
    (rebalance, 2),
    (|world| Some(format!("copies {}", world.dice.among(&["fail", "work"]))), 1),
    (sicken, 3),
    (break_alloc, 2),
    (break_node, 3),
    (mend_node, 3),
    (new_node, 1),
    (new_leader, 1),
    (|_| Some("gc".to_owned()), 3),
];

pub(crate) fn wreak_havoc(world: &mut World) -> Verdict {
    let nodes = vec![new_node as Draw; world.dice.roll(2..=4) as usize];
    let jobs = vec![new_job as Draw; world.dice.roll(1..=3) as usize];
    nodes.into_iter().try_for_each(|draw| perform(world, draw))?;
    let has_storage = !world.dice.one_in(3);
    if has_storage {
        storage::set_up(world)?;
    }
    world.perform("advance 6s")?;
    if world.dice.one_in(2) {
        perform(world, tune_scheduler)?;
    }
    jobs.into_iter().try_for_each(|draw| perform(world, draw))?;
    world.perform("advance 6s")?;

    let has_maintenance = world.dice.one_in(3);
    if has_maintenance {
        perform(world, maintenance::start)?;
    }

    // Each run leaves some kinds of trouble out, so that the others go deeper.
    let kinds = DRAWS.into_iter().chain(storage::DRAWS.into_iter().filter(|_| has_storage));
    let kinds = kinds.chain(maintenance::DRAWS.into_iter().filter(|_| has_maintenance));
    let kinds = kinds.filter(|_| !world.dice.one_in(4));
    let mut draws: Vec<_> = kinds.flat_map(|(draw, times)| vec![draw; times]).collect();
    draws.push(drain);
    for _ in 0..world.dice.among(&[6, 12, 12, 24, 48]) {
        let draw = world.dice.among(&draws);
        perform(world, draw)?;
        let pause = world.dice.among(&[0, 50, 200, 1_000, 3_000, 8_000, 25_000]);
        let pause = world.dice.roll(..=pause);
        world.perform(&format!("advance {pause}ms"))?;
    }
    Ok(())
}

fn perform(world: &mut World, draw: Draw) -> Verdict {
    draw(world).map_or(Ok(()), |line| world.perform(&line))
}

/// For each list, one of its words once in so many times.
fn words(dice: &mut Dice, lists: &[(u32, &[&str])]) -> String {
    let mut words = String::new();
    for &(times, list) in lists {
        if dice.one_in(times) {
            words.extend([" ", dice.among(list)]);
        }
    }
    words
}

const MEMORY: &[&str] = &["memory=100", "memory=200", "memory=300", "memory=500"];
const COUNT: &[&str] = &["count=1", "count=2", "count=2", "count=3", "count=4"];
const RACK: &[&str] = &["rack=a", "rack=b"];
const STRATEGY: &[&str] = &["strategy=surge", "strategy=surge", "strategy=classic"];
const DISK: &[&str] = &["disk=migrate", "disk=migrate", "disk=sticky"];
const SKEW: &[&str] = &["skew=-40s", "skew=-2s", "skew=2s", "skew=40s"];
const DEADLINE: &[&str] = &["force", "deadline=2s", "deadline=10s", "deadline=40s"];

fn some_node(world: &mut World) -> Option<String> {
    world.dice.pick(world.clients.values().map(|client| client.profile.name.to_string()))
}

/// One or several, as `n1,n2`.
fn some_nodes(world: &mut World, most: u32) -> Option<String> {
    let names = (0..world.dice.roll(1..=most)).map(|_| some_node(world));
    Some(Vec::from_iter(names.collect::<Option<BTreeSet<_>>>()?).join(","))
}

fn some_job(world: &mut World) -> Option<String> {
    world.dice.pick(world.jobs.keys().cloned())
}

/// One that has reached its node, and is the newest of its name there.
fn some_alloc(world: &mut World, only_sick: bool) -> Option<String> {
    let state = world.log.state();
    let runs = world.clients.values().flat_map(|client| &client.runs);
    let allocs = runs.filter(|(_, run)| run.is_sick || !only_sick).filter_map(|(&id, _)| {
        let alloc = state.alloc(id).filter(|alloc| alloc.is_live())?;
        let mut namesakes = state.allocs_on(alloc.node).filter(|it| it.name() == alloc.name());
        namesakes.all(|it| it.id == id || it.create_index < alloc.create_index).then_some(alloc)
    });
    world.dice.pick(allocs).map(|alloc| format!("{} on={}", alloc.name(), alloc.node_name))
}

fn new_node(world: &mut World) -> Option<String> {
    let memory = &["memory=500", "memory=1000", "memory=2000"];
    let options = words(&mut world.dice, &[(1, memory), (1, RACK), (4, SKEW)]);
    Some(format!("node n{}{options}", world.clients.len() + 1))
}

fn new_job(world: &mut World) -> Option<String> {
    use JobKind::{Batch, Service, SysBatch, System};

    if storage::is_set_up(world) && !world.dice.one_in(4) {
        return storage::new_user(world);
    }
    let dice = &mut world.dice;
    let kind = dice.among(&[Service, Service, Service, Service, Batch, Batch, System, SysBatch]);
    let priority = &["priority=20", "priority=80"];
    // A system job would take a port from the others on every node that is added for them.
    let port = if kind.is_system() { &["port=81"] } else { &["port=80"] };
    let any = [(2, MEMORY), (3, priority), (5, &["groups=2"]), (6, port), (6, RACK)];
    let placement = &["distinct_hosts", "spread", "prefer=b"];
    let own = match kind {
        Service => words(
            dice,
            &[
                (1, COUNT),
                (2, placement),
                (3, &["max_parallel=2"]),
                (3, &["update=0", "update=2"]),
                (3, &["canary=1", "canary=2", "canary=1 auto_promote"]),
                (3, &["auto_revert"]),
                (5, &["strategy=classic", "strategy=safe", "strategy=surge", "strategy=surge"]),
                (4, DISK),
                (12, &["task=sick", "task=crash"]),
            ],
        ),
        Batch => words(dice, &[(1, COUNT), (3, &["rerun"]), (2, &["attempts=1"]), (6, DISK)]),
        System | SysBatch => words(dice, &[(3, &["update=0", "update=2"]), (4, &["rerun"])]),
    };
    let options = words(dice, &any);
    Some(format!("{} type={kind}{options}{own}", next_job(world)))
}

/// Large enough that it will seldom fit without evicting.
fn urgent_job(world: &mut World) -> Option<String> {
    let kind = &["type=service count=2", "type=service", "type=batch count=2", "type=system"];
    let priority = &["priority=59", "priority=60", "priority=90"];
    let memory = &["memory=300", "memory=500"];
    let options = words(&mut world.dice, &[(1, kind), (1, priority), (1, memory)]);
    Some(format!("{}{options}", next_job(world)))
}

fn tune_scheduler(world: &mut World) -> Option<String> {
    let kinds = &["service batch sysbatch", "service batch", "service", "system=false"];
    let options = words(&mut world.dice, &[(1, &["binpack", "binpack", "spread"]), (1, kinds)]);
    Some(format!("scheduler{options}"))
}

/// Each job takes its own time to be healthy, as a tie between two jobs has no defined order.
fn next_job(world: &World) -> String {
    let number = world.jobs.len() + 1;
    format!("job j{number} healthy={:.0}ms", 1000.0 + 1000.0 * (number as f64 + 0.3).sqrt())
}

fn update_job(world: &mut World) -> Option<String> {
    let job = some_job(world)?;
    let is_system = world.log.state().system_jobs().any(|key| key.id == job);
    let (dice, fresh) = (&mut world.dice, world.log.state().index());
    // A plugin that is kept from a node, by its constraints or its size, can release nothing there.
    let change = match dice.roll(..if world.jobs[&job].has("plugin") { 4 } else { 11 }) {
        0..3 => format!("image={fresh} task=ok"),
        3 => dice.among(&["task=sick", "task=crash"]).to_owned(),
        4 => dice.among(MEMORY).to_owned(),
        5 => dice.among(&["rack=a", "rack=b", "groups=1", "groups=2", "count=0"]).to_owned(),
        6 | 7 => dice.among(if is_system { &["count=1"] } else { COUNT }).to_owned(),
        8 => dice.among(&["priority=20", "priority=50", "priority=80"]).to_owned(),
        _ => format!("note={fresh}"),
    };
    Some(format!("job {job} {change}"))
}

fn end_job(world: &mut World) -> Option<String> {
    Some(format!("stop {}{}", some_job(world)?, words(&mut world.dice, &[(2, &["purge"])])))
}

fn steer(world: &mut World) -> Option<String> {
    let active = world.log.state().deployments(..).filter(|deployment| deployment.is_active());
    let job = &world.dice.pick(active)?.job.id;
    Some(match world.dice.among(&["promote", "promote", "group", "pause", "resume", "fail"]) {
        "group" => format!("promote {job} group=g"),
        verb => format!("{verb} {job}"),
    })
}

fn drain(world: &mut World) -> Option<String> {
    let spec = words(&mut world.dice, &[(2, DEADLINE), (4, &["ignore_system"])]);
    Some(match world.dice.roll(..8) {
        0 => format!("shutdown {}{spec}", some_node(world)?),
        roll => {
            let nodes = some_nodes(world, if roll < 3 { 3 } else { 1 })?;
            format!("drain {nodes}{spec}{}", words(&mut world.dice, &[(2, STRATEGY)]))
        }
    })
}

fn rebalance(world: &mut World) -> Option<String> {
    let job = some_job(world)?;
    Some(format!("rebalance {job}{}", words(&mut world.dice, &[(2, STRATEGY), (8, &["stop"])])))
}

fn undo_drain(world: &mut World) -> Option<String> {
    let node = some_node(world)?;
    Some(match world.dice.among(&["cancel", "cancel", "keep", "eligible", "ineligible"]) {
        "keep" => format!("cancel {node} keep_ineligible"),
        verb => format!("{verb} {node}"),
    })
}

fn sicken(world: &mut World) -> Option<String> {
    match some_alloc(world, true).filter(|_| world.dice.one_in(2)) {
        Some(alloc) => Some(format!("well {alloc}")),
        None => Some(format!("sick {}", some_alloc(world, false)?)),
    }
}

fn break_alloc(world: &mut World) -> Option<String> {
    Some(match world.dice.among(&["crash", "crash", "crash", "stop-alloc", "evaluate"]) {
        "evaluate" => format!("evaluate {} force", some_job(world)?),
        verb => format!("{verb} {}", some_alloc(world, false)?),
    })
}

fn break_node(world: &mut World) -> Option<String> {
    let verb = world.dice.among(&["cut", "cut", "kill", "kill", "restart", "purge-node"]);
    let must_be_off = verb == "purge-node" && storage::is_set_up(world);
    let node = if must_be_off { storage::some_dead_node(world) } else { some_node(world) };
    Some(format!("{verb} {}", node?))
}

fn mend_node(world: &mut World) -> Option<String> {
    let broken = world.clients.values().filter(|client| client.is_cut_off || !client.is_on);
    let client = world.dice.pick(broken)?;
    Some(format!("{} {}", if client.is_on { "heal" } else { "boot" }, client.profile.name))
}

fn new_leader(world: &mut World) -> Option<String> {
    Some(format!("replace-leader{}", words(&mut world.dice, &[(2, SKEW)])))
}
