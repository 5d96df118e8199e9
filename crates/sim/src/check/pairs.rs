//! A surge pair is one slot: who may have a spare, and for how long.

use decamp_model::Strategy;
use decamp_state::State;

use super::Change;
use super::drains::strategy;
use crate::{Verdict, ensure};

pub(super) fn check_spares(change: &Change<'_>) -> Verdict {
    let Change { before, after, .. } = change;
    for (spare, old) in change.placed.iter().filter_map(|it| Some((it, it.spare_for?))) {
        let name = spare.name();
        let old = after.alloc(old).ok_or_else(|| format!("{name} is a spare for nobody"))?;
        ensure!(strategy(before, old) == Some(Strategy::Surge), "{name} may not have a spare");
        let is_alike = old.name() == name && old.canary == spare.canary && old.spare_for.is_none();
        ensure!(is_alike, "the spare {name} is linked wrongly");
        ensure!(old.stop.is_none() && old.next.is_none(), "{name} is marked before it is stopped");
        let rivals = after.allocs_of(&old.job).filter(|it| it.spare_for == Some(old.id));
        ensure!(rivals.filter(|it| it.is_wanted()).count() == 1, "{name} has two spares");
    }
    for spare in after.allocs(..).filter(|it| it.modify_index == after.index()) {
        let was_for = before.alloc(spare.id).and_then(|it| it.spare_for);
        let Some(old) = was_for.filter(|_| spare.spare_for.is_none()) else { continue };
        let has_left =
            after.alloc(old).is_some_and(|it| !it.is_wanted() && it.next == Some(spare.id));
        ensure!(
            has_left && spare.previous == Some(old),
            "rule 7: {} took over wrongly",
            spare.name()
        );
    }
    Ok(())
}

/// For a state in which the leader has nothing left to decide: no spare outlasts its reason.
pub(crate) fn check_pairs(state: &State) -> Verdict {
    for spare in state.allocs(..).filter(|it| it.is_wanted()) {
        let Some(old) = spare.spare_for else { continue };
        let old = state.alloc(old).filter(|old| old.is_wanted());
        let is_moving = old.is_some_and(|old| strategy(state, old).is_some());
        ensure!(is_moving, "{} on {} is a spare for no move", spare.name(), spare.node_name);
    }
    Ok(())
}
