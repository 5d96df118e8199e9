//! No node is overfull, no port is given twice, and nothing is placed where it may not be.

use std::collections::BTreeSet;

use decamp_model::job::Group;
use decamp_model::{Allocation, Footprint, NodeId, NodeProfile};

use super::{Change, Knowledge, maintenance, plugins};
use crate::{Verdict, ensure};

/// Whether the node is in the rack that the group asks for, if it asks for one.
pub(super) fn suits(group: &Group, node: &NodeProfile) -> bool {
    let mut racks = group.constraints.iter().filter(|constraint| constraint.operand == "=");
    racks.all(|constraint| node.meta.get("rack") == Some(&constraint.right))
}

pub(super) fn check_placement(
    change: &Change<'_>,
    new: &Allocation,
    knowledge: Option<&Knowledge>,
) -> Verdict {
    let (state, name, place) = (change.after, new.name(), &new.node_name);
    let is_owed = || {
        maintenance::is_work(state, new)
            || knowledge.is_some_and(|known| plugins::is_owed(&known.state, new))
    };
    let node = state.node(new.node).filter(|it| it.is_ready() && (it.is_eligible() || is_owed()));
    let node = node.ok_or_else(|| format!("{name} is placed on {place}, which takes no work"))?;
    let group = state.spec(new.spec).and_then(|version| version.job.group(&new.group));
    let group = group.ok_or_else(|| format!("{name} is of no group"))?;
    ensure!(suits(group, &node.profile), "{name} breaks its constraint on {place}");

    let live: Vec<_> = state.allocs_on(node.id).filter(|alloc| alloc.is_live()).collect();
    if group.constraints.iter().any(|constraint| constraint.operand == "distinct_hosts") {
        let alike = live.iter().filter(|it| it.is_wanted() && it.job == new.job);
        ensure!(alike.filter(|it| it.group == new.group).count() == 1, "{name} shares {place}");
    }

    // It may have to run beside all but those that it waits for. One that came with it and waits for
    // others too is judged in its own turn.
    let is_judged_apart = |other: &Allocation| {
        other.create_index == new.create_index
            && other
                .awaits
                .iter()
                .any(|id| !new.awaits.contains(id) && live.iter().any(|it| it.id == *id))
    };
    let beside = || live.iter().filter(|it| !new.awaits.contains(&it.id) && !is_judged_apart(it));
    for port in new.ports.iter().map(|port| port.value) {
        let holders = beside().filter(|it| it.ports.iter().any(|held| held.value == port));
        ensure!(holders.count() == 1, "{place} gave {port} twice");
    }
    let used: Footprint = beside().map(|alloc| alloc.footprint).sum();
    // It cannot overfill what it takes none of.
    let used = used.zip(new.footprint, |used, own| if own == 0 { 0 } else { used });
    ensure!(used.fits_in(node.profile.capacity()), "{name} makes {place} overfull");
    Ok(())
}

/// The same, for the tasks that really run.
pub(super) fn check_running(profile: &NodeProfile, id: NodeId, all: &[&Allocation]) -> Verdict {
    let (name, here) = (&profile.name, || all.iter().filter(|alloc| alloc.node == id));
    let used: Footprint = here().map(|alloc| alloc.footprint).sum();
    ensure!(used.fits_in(profile.capacity()), "{name} runs more than it has room for");
    let mut bound = BTreeSet::new();
    let mut ports = here().flat_map(|alloc| &alloc.ports);
    ensure!(ports.all(|port| bound.insert(port.value)), "two tasks on {name} bind one port");
    Ok(())
}
