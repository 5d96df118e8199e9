//! Moves a service's allocations to nodes that suit its spread or affinity better, within the
//! budget and by the strategies of a drain. A group that is being drained waits for that first.

use std::sync::Arc;

use decamp_model::job::Group;
use decamp_model::{Allocation, DrainOrigin, JobKey, JobVersion, NodeId, Strategy, Timestamp};
use decamp_scheduler::{Eviction, Improvement, improvements};
use decamp_state::State;

use super::budget::Budget;
use super::{Plan, choose};
use crate::HealthTable;

#[derive(Clone, Debug)]
pub struct Move {
    pub alloc: Arc<Allocation>,
    pub to: NodeId,
    pub strategy: Strategy,
    /// Why it cannot begin or end now, if it is its group's next.
    pub holdup: Option<String>,
}

/// All the moves that a rebalance of the job has yet to make, in order.
pub fn moves(
    state: &State,
    health: &HealthTable,
    job: &JobKey,
    asked: Strategy,
    now: Timestamp,
) -> Vec<Move> {
    let Some(version) = state.current(job) else { return Vec::new() };
    let of_group = |group| {
        let mut budget = Budget::count(state, health, job, group, now);
        let mut moves = pending(&budget, version, group, asked, usize::MAX);
        if let Some(next) = moves.first_mut() {
            next.holdup = match budget.grant(&next.alloc, next.strategy) {
                None => Some(budget.holdup(budget.need(&next.alloc, next.strategy)).1),
                Some(Eviction::Surge) if budget.spares.contains_key(&next.alloc.id) => {
                    Some(budget.holdup_of_pair(&next.alloc).1)
                }
                Some(_) => None,
            };
        }
        moves
    };
    version.job.groups.iter().flat_map(of_group).collect()
}

/// The pairs that have begun, and then at most `most` new moves.
fn pending(
    budget: &Budget<'_>,
    version: &JobVersion,
    group: &Group,
    asked: Strategy,
    most: usize,
) -> Vec<Move> {
    let state = budget.state;
    let is_staying = |alloc: &Allocation| {
        let node = state.node(alloc.node);
        alloc.is_wanted() && node.is_some_and(|node| node.is_ready() && node.drain.is_none())
    };
    let pairs = budget.spares.iter().filter_map(|(&old, spare)| {
        let alloc = state.alloc(old).filter(|old| is_staying(old))?.clone();
        // A spare that has failed is tried again where it was, as its reschedule policy says.
        let target = state.node(spare.node).filter(|node| node.takes_work())?;
        Some(Improvement { alloc, to: target.id })
    });
    let all = pairs.chain(improvements(state, version, group, most));
    let moves = all.map(|Improvement { alloc, to }| {
        let strategy = match choose(state, &alloc, asked, DrainOrigin::Operator).strategy {
            // Nothing forces this move, so it is never made without room.
            Strategy::Classic => Strategy::Safe,
            strategy => strategy,
        };
        Move { alloc, to, strategy, holdup: None }
    });
    moves.collect()
}

impl Plan {
    pub(super) fn rebalance(
        &mut self,
        state: &State,
        health: &HealthTable,
        version: &JobVersion,
        asked: Strategy,
        is_draining: impl Fn(&Group) -> bool,
        now: Timestamp,
    ) {
        let (job, mut is_done) = (version.job.key(), true);
        for group in &version.job.groups {
            if is_draining(group) {
                is_done = false;
                continue;
            }
            let mut budget = Budget::count(state, health, &job, group, now);
            let most = budget.migrate.max_parallel as usize;
            let moves = pending(&budget, version, group, asked, most);
            is_done &= moves.is_empty() && budget.pairs == 0;
            for Move { alloc, to, strategy, .. } in moves {
                let Some(eviction) = budget.grant(&alloc, strategy) else { break };
                self.evictions.now.insert(alloc.id, eviction);
                self.evictions.rebalanced.insert(alloc.id, to);
            }
            self.wake_by(budget.expiry());
        }
        self.evictions.ends_rebalance = is_done;
    }
}
