//! Says why a group's budget is used up.

use decamp_model::{Allocation, ClientStatus, LiveHealth, WaitingOn};

use super::budget::Budget;

impl Budget<'_> {
    /// Of several reasons, gives the one that is least likely to pass by itself.
    pub fn holdup(&self) -> (WaitingOn, String) {
        use WaitingOn::{Capacity, ReplacementHealth};

        if self.migrate.max_parallel == 0 {
            let detail = "migrate.max_parallel is 0, so only the deadline moves it";
            return (ReplacementHealth, detail.to_owned());
        }
        let staying = self.members.iter().filter(|alloc| !self.spent.contains(&alloc.id));
        let faults = staying.filter_map(|alloc| Some((self.fault(alloc)?, alloc)));
        let (waiting_on, why) = match faults.max_by_key(|&((waiting_on, _), _)| waiting_on) {
            Some(((waiting_on, fault), alloc)) => {
                let (name, id, node) = (alloc.name(), alloc.id.short(), &alloc.node_name);
                (waiting_on, format!("{name} ({id}) on {node} {fault}"))
            }
            None if self.spent.is_empty() => (Capacity, "the rest have no place to run".to_owned()),
            None => (ReplacementHealth, "others of the group move first".to_owned()),
        };
        let (serving, count, floor) = (self.serving, self.count, self.floor());
        (waiting_on, format!("{serving} of {count} serve, and {floor} must: {why}"))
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
