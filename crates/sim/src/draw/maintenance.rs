//! Draws runs of rolling maintenance, and what operators and machines do during them.

use decamp_model::VisitStage;

use super::{Draw, STRATEGY, some_nodes, words};
use crate::world::World;

pub(super) const DRAWS: [(Draw, usize); 3] = [(start, 2), (steer, 2), (do_the_work, 4)];

pub(super) fn start(world: &mut World) -> Option<String> {
    let (run, nodes) = (world.dice.roll(1..=2), some_nodes(world, 5)?);
    let lists: [(_, &[_]); 7] = [
        (2, &["max_parallel=2", "max_parallel=3"]),
        (3, &["by_rack"]),
        (2, &["job"]),
        (3, &["await_reboot"]),
        (2, STRATEGY),
        (5, &["deadline=10s", "deadline=40s"]),
        (4, &["ignore_system"]),
    ];
    Some(format!("maintenance run m{run} nodes={nodes}{}", words(&mut world.dice, &lists)))
}

fn steer(world: &mut World) -> Option<String> {
    let run = world.dice.pick(world.log.state().maintenance_runs().filter(|it| it.is_active()))?;
    let verb = world.dice.among(&["pause", "pause", "resume", "resume", "resume", "cancel"]);
    Some(format!("maintenance {verb} {}", run.id))
}

fn do_the_work(world: &mut World) -> Option<String> {
    let runs = world.log.state().maintenance_runs().filter(|run| run.is_active());
    let visits = runs.flat_map(|run| run.visits.values().map(move |visit| (run, visit)));
    let is_out = |stage| matches!(stage, VisitStage::Working | VisitStage::Returning);
    let (run, visit) = world.dice.pick(visits.filter(|(_, visit)| is_out(visit.stage)))?;
    Some(match world.dice.among(&["kill", "boot", "release", "release"]) {
        "release" => format!("maintenance release {} node={}", run.id, visit.name),
        verb => format!("{verb} {}", visit.name),
    })
}
