//! What can be asked only of a cluster at rest: that a rebalance leaves nothing for a second, and
//! that a plan comes true.

use std::collections::BTreeSet;

use super::{STRATEGY, some_nodes, words};
use crate::script::job_key;
use crate::world::World;
use crate::{Verdict, ensure};

pub(crate) fn encore(world: &mut World) -> Verdict {
    let picky = world.jobs.iter().filter(|(_, file)| file.has("spread") || file.has("prefer"));
    if let Some(job) = world.dice.pick(picky.map(|(id, _)| id.clone())) {
        rebalance_twice(world, &job)?;
    }
    let Some(nodes) = some_nodes(world, 3).filter(|_| world.dice.one_in(2)) else { return Ok(()) };
    let deadlines = &["deadline=2500ms", "deadline=9500ms"];
    let options = words(&mut world.dice, &[(2, STRATEGY), (4, deadlines), (4, &["ignore_system"])]);
    world.perform(&format!("plan {nodes}{options}"))
}

fn rebalance_twice(world: &mut World, job: &str) -> Verdict {
    let order = format!("rebalance {job}{}", words(&mut world.dice, &[(2, STRATEGY)]));
    let mut rebalance = || -> Verdict<BTreeSet<_>> {
        world.perform(&order)?;
        world.settle()?;
        Ok(world.log.state().allocs_of(&job_key(job)).map(|alloc| alloc.id).collect())
    };
    let first = rebalance()?;
    ensure!(rebalance()?.is_subset(&first), "a second rebalance of {job} moved something");
    Ok(())
}
