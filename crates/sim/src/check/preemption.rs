//! Who may evict whom, and that an eviction is needed, recorded and waited for.

use decamp_model::{Allocation, Footprint, Node, StopReason};
use decamp_state::State;

use super::drains::kind;
use super::room::suits;
use super::{Change, Knowledge};
use crate::{Verdict, ensure};

pub(super) fn check(change: &Change<'_>, knowledge: Option<&Knowledge>) -> Verdict {
    let state = change.after;
    for victim in change.stopped.iter().filter(|it| it.stop == Some(StopReason::Preempted)) {
        let name = victim.name();
        let by = victim.preemption.as_ref().and_then(|it| it.by);
        let new = change.placed.iter().find(|it| Some(it.id) == by && it.node == victim.node);
        let new = new.ok_or_else(|| format!("{name} is evicted for nothing on its node"))?;
        let names_it = new.preemption.as_ref().is_some_and(|it| it.victims.contains(&victim.id));
        ensure!(names_it && new.awaits.contains(&victim.id), "nothing waits for {name}");
        ensure!(victim.plugins.is_empty(), "the plugin {name} is evicted");
        let priority = |it: &Allocation| state.current(&it.job).map(|it| it.job.priority);
        let gap = priority(new).zip(priority(victim)).map(|(high, low)| high - low);
        ensure!(gap >= Some(10), "{name} is evicted by a job that is hardly more important");
        let is_told = state.open_evals_of(&victim.job).next().is_some();
        ensure!(is_told, "the job of {name} has no evaluation");

        let known = &knowledge.ok_or_else(|| format!("no decision evicts {name}"))?.state;
        let may = known.scheduler_config().preemptors.include(kind(state, new));
        ensure!(may, "{name} is evicted by a kind of job that may not");
        check_need(known, state, new)?;
    }
    Ok(())
}

/// No node that was empty when the leader decided, and has stayed so, would have done.
fn check_need(known: &State, after: &State, new: &Allocation) -> Verdict {
    let group = after.spec(new.spec).and_then(|it| it.job.group(&new.group));
    let Some(group) = group.filter(|it| it.volumes.is_empty() && !kind(after, new).is_system())
    else {
        return Ok(());
    };
    let would_do = |node: &&std::sync::Arc<Node>| {
        let is_empty = |state: &State| state.usage(node.id) == Footprint::default();
        let is_as_known = after.node(node.id).is_some_and(|now| now.epoch == node.epoch);
        node.takes_work()
            && is_as_known
            && is_empty(known)
            && is_empty(after)
            && suits(group, &node.profile)
            && new.footprint.fits_in(node.profile.capacity())
    };
    // An earlier step of the pass may have taken the room, and then have been dropped.
    let was_alone =
        after.index() == known.index() + 1 && known.evaluated_jobs().all(|it| *it == new.job);
    match known.nodes(..).find(would_do).filter(|_| was_alone) {
        Some(node) => Err(format!("{} evicts, though {} is empty", new.name(), node.profile.name)),
        None => Ok(()),
    }
}
