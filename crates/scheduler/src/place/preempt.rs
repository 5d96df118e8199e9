//! Chooses the allocations that make way on a node where a more important one does not fit.
//!
//! Room that is being given up anyway is taken first. Then come the least important jobs, and among
//! those the allocation that is closest to what is still lacking.

use decamp_model::{AllocId, Allocation, Footprint};

use super::room::{Demand, Lack, Room, Share};
use crate::draft::Draft;

/// A job evicts only those whose priority is at least this much lower.
const PRIORITY_GAP: i32 = 10;

/// What a placement costs others: the highest priority that it evicts, and how many.
pub(super) type Harm = (i32, usize);

pub(super) struct Clearance {
    /// Those to be evicted, and those that are already told to stop.
    pub displaced: Vec<AllocId>,
    pub harm: Harm,
    pub share: Share,
}

/// An allocation, and its job's priority unless it is leaving anyway.
type Tenant<'a> = (Option<i32>, &'a Allocation);

pub(super) fn clear(
    draft: &Draft<'_>,
    room: &Room<'_>,
    demand: &Demand<'_>,
    priority: i32,
    hash: u64,
) -> Option<Clearance> {
    let fit = |gone: &[Tenant<'_>]| {
        let gone: Vec<_> = gone.iter().map(|&(_, alloc)| alloc).collect();
        let room = room.without(&gone);
        room.reserve(demand, hash).map_err(|lack| (lack, room.free()))
    };
    let mut tenants = tenants(draft, room, priority);
    if tenants.is_empty() || fit(&tenants).is_err() {
        return None;
    }

    let (needed, mut gone) = (demand.footprint_on(room.node), Vec::new());
    while let Err((lack, free)) = fit(&gone) {
        let lacking = needed - free;
        let useful = tenants.iter().enumerate().filter(|(_, it)| relieves(it.1, &lack));
        let (best, _) = useful.min_by(|(_, a), (_, b)| {
            a.0.cmp(&b.0).then(distance(a.1, lacking).total_cmp(&distance(b.1, lacking)))
        })?;
        gone.push(tenants.remove(best));
    }

    // A later choice may have made an earlier one needless. The most important are spared first.
    gone.sort_by_key(|&(priority, _)| priority);
    for at in (0..gone.len()).rev() {
        let spared = gone.remove(at);
        if fit(&gone).is_err() {
            gone.insert(at, spared);
        }
    }
    let evicted = || gone.iter().filter_map(|&(priority, _)| priority);
    Some(Clearance {
        displaced: gone.iter().map(|(_, alloc)| alloc.id).collect(),
        harm: (evicted().max().unwrap_or(0), evicted().count()),
        share: fit(&gone).ok()?,
    })
}

/// Never a storage plugin: the volumes on its node could not be released without it.
fn tenants<'a>(draft: &Draft<'a>, room: &Room<'_>, priority: i32) -> Vec<Tenant<'a>> {
    let state = draft.state;
    let here = state.allocs_on(room.node.id).map(|alloc| &**alloc);
    let movable = here.filter(|it| it.is_live() && it.plugins.is_empty() && !room.ignores(it.id));
    let tenants = movable.filter_map(|alloc| {
        if !draft.is_wanted(alloc) {
            return Some((None, alloc));
        }
        let own = state.current(&alloc.job)?.job.priority;
        (own + PRIORITY_GAP <= priority).then_some((Some(own), alloc))
    });
    tenants.collect()
}

fn relieves(alloc: &Allocation, lack: &Lack<'_>) -> bool {
    match lack {
        Lack::Cpu => alloc.footprint.cpu_mhz > 0,
        Lack::Memory => alloc.footprint.memory_mb > 0,
        Lack::Disk => alloc.footprint.disk_mb > 0,
        Lack::Cores => alloc.grant.as_ref().is_some_and(|grant| !grant.cores.is_empty()),
        Lack::StaticPort(port) => alloc.ports.iter().any(|held| held.value == port.value),
        Lack::DynamicPorts => !alloc.ports.is_empty(),
    }
}

/// 0 if it holds exactly what is lacking. Resources of which nothing is lacking do not count.
fn distance(alloc: &Allocation, lacking: Footprint) -> f64 {
    let parts = |it: Footprint| [it.cpu_mhz, it.memory_mb, it.disk_mb].map(|amount| amount as f64);
    let pairs = parts(alloc.footprint).into_iter().zip(parts(lacking));
    pairs.filter(|&(_, lacking)| lacking > 0.0).map(|(has, it)| ((has - it) / it).powi(2)).sum()
}
