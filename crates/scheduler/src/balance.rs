//! Finds the moves that would improve a group's spread or affinity.

use std::collections::BTreeMap;
use std::sync::Arc;

use decamp_model::job::Group;
use decamp_model::{Allocation, IdSource, JobVersion, NodeId, StopReason};
use decamp_state::State;

use crate::Evictions;
use crate::draft::{Draft, Newcomer};
use crate::evals::Cause;
use crate::place::Placer;

#[derive(Clone, Debug)]
pub struct Improvement {
    pub alloc: Arc<Allocation>,
    pub to: NodeId,
}

/// At most `most` moves, each the best that is left after those before it. A surge pair counts as
/// having moved. Only allocations of `version` move, and none whose disk would stay behind.
pub fn improvements(
    state: &State,
    version: &JobVersion,
    group: &Group,
    most: usize,
) -> Vec<Improvement> {
    if group.ephemeral_disk.sticky && !group.ephemeral_disk.migrate {
        return Vec::new();
    }
    let (key, evictions, mut ids) = (version.job.key(), Evictions::default(), IdSource::seeded(0));
    let mut draft = Draft::new(state, &key, &evictions, state.time(), &mut ids);
    let members = || state.allocs_of(&key).filter(|it| it.group == group.name && it.is_wanted());
    let standing = state.allocs_of(&key).filter(|it| it.group == group.name && it.stop.is_none());
    for old in standing.filter_map(|spare| state.alloc(spare.spare_for?)) {
        draft.stop(old, StopReason::Rebalanced);
    }
    // Those on one node gain the same, unless their volumes differ.
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for alloc in members().filter(|it| draft.is_wanted(it) && it.spare_for.is_none()) {
        let stays = state.node(alloc.node).is_some_and(|it| it.is_ready() && it.drain.is_none());
        if stays && alloc.spec == version.id && !alloc.canary && alloc.slot < group.count {
            let own = group.volumes.values().any(|it| it.per_alloc).then_some(alloc.slot);
            alike.entry((alloc.node, own)).or_default().push(alloc);
        }
    }
    alike.values_mut().for_each(|allocs| allocs.sort_by_key(|alloc| alloc.slot));

    let (mut placer, mut found) = (Placer::new(&draft, version, group), Vec::new());
    while found.len() < most {
        let gains = alike.values_mut().filter_map(|allocs| {
            let alloc = *allocs.last()?;
            let newcomer = successor(alloc, alloc.node);
            Some((placer.better_node(&draft, &newcomer, state.node(alloc.node)?)?, allocs))
        });
        let best = gains.max_by(|((_, a), _), ((_, b), _)| a.total_cmp(b));
        let Some((to, alloc)) = best.and_then(|((to, _), allocs)| Some((to, allocs.pop()?))) else {
            break;
        };
        let Ok(site) = placer.find(&draft, &successor(alloc, to)) else { break };
        draft.stop(alloc, StopReason::Rebalanced);
        draft.place(successor(alloc, to), site);
        found.push(Improvement { alloc: alloc.clone(), to });
    }
    found
}

fn successor(alloc: &Allocation, to: NodeId) -> Newcomer<'_> {
    Newcomer {
        spec: alloc.spec,
        group: &alloc.group,
        slot: alloc.slot,
        deployment: None,
        canary: false,
        previous: Some(alloc),
        spare_for: None,
        reschedules: Vec::new(),
        cause: Cause::Rebalance(to),
    }
}
