//! Says why a group's budget is used up.

use decamp_model::{Allocation, ClientStatus, LiveHealth, Strategy, WaitingOn};

use super::budget::Budget;

/// What a group must have more of before one of its allocations can move.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Need {
    /// A turn among the replacements that await a verdict.
    Turn,
    Verdicts,
    /// At least this many.
    Serving(u32),
}

impl Budget<'_> {
    pub fn need(&self, alloc: &Allocation, strategy: Strategy) -> Need {
        match strategy {
            Strategy::Classic => Need::Verdicts,
            _ if self.keeps_floor(alloc, strategy) => Need::Turn,
            _ => Need::Serving(self.floor(strategy)),
        }
    }

    /// Why an allocation that is to have a spare does not yet make way for it.
    pub fn holdup_of_pair(&self, old: &Allocation) -> (WaitingOn, String) {
        let Some(spare) = self.spares.get(&old.id) else {
            return (WaitingOn::ReplacementHealth, "its replacement is being placed".to_owned());
        };
        match self.fault(spare) {
            Some((waiting_on, fault)) => (
                waiting_on,
                format!("it stays until its replacement serves: {} {fault}", name(spare)),
            ),
            None => self.holdup(Need::Serving(self.count)),
        }
    }

    /// Of several reasons, gives the one that is least likely to pass by itself.
    pub fn holdup(&self, need: Need) -> (WaitingOn, String) {
        use WaitingOn::{Capacity, ReplacementHealth};

        if self.migrate.max_parallel == 0 {
            let detail = "migrate.max_parallel is 0, so only the deadline moves it";
            return (ReplacementHealth, detail.to_owned());
        }
        let suspects = if need == Need::Turn { &self.members } else { &self.ailing };
        let staying = suspects.iter().filter(|alloc| !self.spent.contains(&alloc.id));
        let spare_of =
            |alloc: &Allocation| self.spares.get(&alloc.id).filter(|_| alloc.is_wanted());
        let in_the_way = staying.filter_map(|alloc| match need {
            Need::Turn => {
                spare_of(alloc).or((alloc.is_wanted() && self.is_in_flight(alloc)).then_some(alloc))
            }
            Need::Verdicts => (!(alloc.is_wanted() && self.is_judged(alloc))).then_some(alloc),
            Need::Serving(_) => Some(alloc),
        });
        let faults = in_the_way.filter_map(|alloc| Some((self.fault(alloc)?, alloc)));
        let (waiting_on, why) = match faults.max_by_key(|&((waiting_on, _), _)| waiting_on) {
            Some(((waiting_on, fault), alloc)) => (waiting_on, format!("{} {fault}", name(alloc))),
            None if self.spent.is_empty() && !(need == Need::Turn && self.pairs > 0) => {
                (Capacity, "the rest have no place to run".to_owned())
            }
            None => (ReplacementHealth, "others of the group move first".to_owned()),
        };
        let count = self.count;
        let limit = match need {
            Need::Turn => format!("at most {} may move at once", self.migrate.max_parallel),
            Need::Verdicts => {
                let floor = self.floor(Strategy::Classic);
                format!("{} of {count} are available, and {floor} must be", self.judged)
            }
            Need::Serving(floor) => format!("{} of {count} serve, and {floor} must", self.serving),
        };
        (waiting_on, format!("{limit}: {why}"))
    }

    /// Why an allocation that holds a slot does not serve.
    fn fault(&self, alloc: &Allocation) -> Option<(WaitingOn, &'static str)> {
        use WaitingOn::{ReplacementHealth, ReplacementUnhealthy, SiblingUnhealthy};

        let never_served = alloc.previous.or(alloc.spare_for).is_some() && !alloc.is_healthy();
        let unhealthy = if never_served { ReplacementUnhealthy } else { SiblingUnhealthy };
        if alloc.stop.is_some() || self.health.is_serving(alloc) {
            return None;
        }
        Some(match self.health.of(alloc) {
            _ if alloc.status == ClientStatus::Failed => (unhealthy, "has failed"),
            _ if !alloc.is_live() => (unhealthy, "has ended"),
            _ if alloc.copies_from().is_some() => (ReplacementHealth, "is copying its disk"),
            _ if alloc.verdict.is_none() => (ReplacementHealth, "is not yet healthy"),
            LiveHealth::Failing => (unhealthy, "is failing its checks or restarting"),
            LiveHealth::Warming => (unhealthy, "passes again, but not yet for min_healthy_time"),
            LiveHealth::Unknown | LiveHealth::Serving => {
                (ReplacementHealth, "has no fresh health from its node")
            }
        })
    }
}

fn name(alloc: &Allocation) -> String {
    format!("{} ({}) on {}", alloc.name(), alloc.id.short(), alloc.node_name)
}
