//! What a scenario can ask. The answers go into its transcript.

use decamp_control::drain;
use decamp_model::{JobKey, NodeId};

use crate::transcript::label;
use crate::world::World;

impl World {
    /// The wanted allocations of each node.
    pub(super) fn show_nodes(&mut self) {
        let state = self.log.state();
        let lines = state.nodes(..).map(|node| {
            let (name, wanted) = (&node.profile.name, state.allocs_on(node.id));
            let labels = wanted.filter(|it| it.is_wanted()).map(|alloc| label(state, alloc));
            let all = sorted(labels).join(", ").replace(&format!(" on {name}"), "");
            format!("{name}: {}", if all.is_empty() { "nothing" } else { &all })
        });
        self.answer(sorted(lines));
    }

    pub(super) fn show_drain_status(&mut self, node: NodeId) {
        let state = self.log.state();
        let health = self.leader.as_ref().map(|leader| leader.health.clone()).unwrap_or_default();
        let lines =
            drain::status(state, &health, node, self.leader_time()).into_iter().map(|hold| {
                let ids =
                    state.allocs_of(&hold.alloc.job).map(|it| format!(" ({})", it.id.short()));
                let detail = ids.fold(hold.detail, |detail, id| detail.replace(&id, ""));
                let (alloc, reason) = (label(state, &hold.alloc), hold.waiting_on.name());
                format!("{alloc}, {}, waits on {reason}: {detail}", hold.strategy)
            });
        self.answer(sorted(lines));
    }

    pub(super) fn show_open_evals(&mut self, job: &JobKey) {
        let lines = self.log.state().open_evals_of(job).map(|eval| {
            let lacks = eval.shortfalls.iter().map(|(group, it)| {
                format!(
                    "; {group} lacks {} ({} queued): {}",
                    it.count, it.queued, it.metrics.detail
                )
            });
            let status = format!("{:?}", eval.status);
            let status = status.split('(').next().unwrap_or_default();
            format!("{status}, {:?}{}", eval.trigger, lacks.collect::<String>())
        });
        self.answer(sorted(lines));
    }

    fn answer(&mut self, lines: Vec<String>) {
        if lines.is_empty() {
            self.transcript.line("    none");
        }
        lines.iter().for_each(|line| self.transcript.line(&format!("    {line}")));
    }
}

fn sorted(lines: impl Iterator<Item = String>) -> Vec<String> {
    let mut lines: Vec<_> = lines.collect();
    lines.sort();
    lines
}
