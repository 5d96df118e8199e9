//! Which strategy an allocation leaves by.

use decamp_model::{Allocation, DrainOrigin, Strategy};
use decamp_state::State;

#[derive(Clone, Copy, Debug)]
pub struct Choice {
    pub strategy: Strategy,
    /// Why it does not get the `surge` that was asked for.
    pub no_overlap: Option<&'static str>,
}

/// The group's or job's own choice comes before `asked`.
pub fn choose(state: &State, alloc: &Allocation, asked: Strategy, origin: DrainOrigin) -> Choice {
    let versions = [state.current(&alloc.job), state.spec(alloc.spec)];
    let [current, running] =
        versions.map(|it| it.and_then(|it| Some((&it.job, it.job.group(&alloc.group)?))));
    let own = current.and_then(|(job, group)| job.meta_for(group, "drain_strategy")?.parse().ok());
    let wanted = own.unwrap_or(asked);
    let mut groups = current.into_iter().chain(running).filter(|_| wanted == Strategy::Surge);
    let no_overlap = groups.find_map(|(_, group)| group.bars_overlap());

    let strategy = match if no_overlap.is_some() { Strategy::Safe } else { wanted } {
        // That machine is leaving whether or not there is room.
        Strategy::Safe if origin == DrainOrigin::Shutdown => Strategy::Classic,
        strategy => strategy,
    };
    Choice { strategy, no_overlap }
}
