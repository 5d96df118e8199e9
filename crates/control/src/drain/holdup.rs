//! Says why a group's budget is used up.

use decamp_model::{Allocation, ClientStatus, LiveHealth, Strategy, WaitingOn};

use super::budget::Budget;

/// What a group must have more of before one of its allocations can move.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Need {
    /// A turn among the replacements that await a verdict.
    Turn,
    Verdicts,
    Serving,
}

impl Budget<'_> {
    pub fn need(&self, alloc: &Allocation, strategy: Strategy) -> Need {
        match strategy {
            Strategy::Classic => Need::Verdicts,
            Strategy::Safe if self.keeps_floor(alloc) => Need::Turn,
            Strategy::Safe => Need::Serving,
        }
    }

    /// Of several reasons, gives the one that is least likely to pass by itself.
    pub fn holdup(&self, need: Need) -> (WaitingOn, String) {
        use WaitingOn::{Capacity, ReplacementHealth};

        if self.migrate.max_parallel == 0 {
            let detail = "migrate.max_parallel is 0, so only the deadline moves it";
            return (ReplacementHealth, detail.to_owned());
        }
        let staying = self.members.iter().filter(|alloc| !self.spent.contains(&alloc.id));
        let in_the_way = staying.filter(|alloc| match need {
            Need::Turn => alloc.is_wanted() && self.is_in_flight(alloc),
            Need::Verdicts => !(alloc.is_wanted() && self.is_judged(alloc)),
            Need::Serving => true,
        });
        let faults = in_the_way.filter_map(|alloc| Some((self.fault(alloc)?, alloc)));
        let (waiting_on, why) = match faults.max_by_key(|&((waiting_on, _), _)| waiting_on) {
            Some(((waiting_on, fault), alloc)) => {
                let (name, id, node) = (alloc.name(), alloc.id.short(), &alloc.node_name);
                (waiting_on, format!("{name} ({id}) on {node} {fault}"))
            }
            None if self.spent.is_empty() => (Capacity, "the rest have no place to run".to_owned()),
            None => (ReplacementHealth, "others of the group move first".to_owned()),
        };
        let (count, floor) = (self.count, self.floor());
        let limit = match need {
            Need::Turn => format!("at most {} may move at once", self.migrate.max_parallel),
            Need::Verdicts => {
                format!("{} of {count} are available, and {floor} must be", self.judged)
            }
            Need::Serving => format!("{} of {count} serve, and {floor} must", self.serving),
        };
        (waiting_on, format!("{limit}: {why}"))
    }

    /// Why an allocation that holds a slot does not serve.
    fn fault(&self, alloc: &Allocation) -> Option<(WaitingOn, &'static str)> {
        use WaitingOn::{ReplacementHealth, ReplacementUnhealthy, SiblingUnhealthy};

        let never_served = alloc.previous.is_some() && !alloc.is_healthy();
        let unhealthy = if never_served { ReplacementUnhealthy } else { SiblingUnhealthy };
        Some(match self.health.of(alloc) {
            _ if alloc.stop.is_some() || self.health.is_serving(alloc) => return None,
            _ if alloc.status == ClientStatus::Failed => (unhealthy, "has failed"),
            _ if !alloc.is_live() => (unhealthy, "has ended"),
            _ if alloc.verdict.is_none() => (ReplacementHealth, "is not yet healthy"),
            LiveHealth::Failing => (unhealthy, "is failing its checks or restarting"),
            LiveHealth::Warming => (unhealthy, "passes again, but not yet for min_healthy_time"),
            LiveHealth::Unknown | LiveHealth::Serving => {
                (ReplacementHealth, "has no fresh health from its node")
            }
        })
    }
}
