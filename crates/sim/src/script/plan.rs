//! `plan NODES options` asks what a drain would do, runs it at the pace that the plan assumes, and
//! demands that the plan was right. The cluster must be at rest.

use std::iter::successors;
use std::mem::replace;

use decamp_control::forecast::{Action, Forecast, Pace, Request, forecast};
use decamp_model::{Deadline, DrainOutcome, Duration, Strategy};
use decamp_state::Command;

use super::{Options, node_ids};
use crate::client::{STARTING, STOPPING};
use crate::dice::Dice;
use crate::transcript::label;
use crate::world::{Then, World};
use crate::{Verdict, ensure};

/// Longer than any drain that completes, and than any deadline that is drawn.
const PATIENCE: Duration = Duration::from_secs(120);

impl World {
    pub(super) fn try_plan(&mut self, nodes: &str, with: &mut Options) -> Verdict {
        let (spec, strategy) = (with.drain_spec()?, with.or("strategy", Strategy::default())?);
        let request = Request { nodes: node_ids(nodes), spec, meta: [].into(), strategy };
        // A leader whose clock is behind its log's holds time still.
        self.advance(self.leader_time() - (self.clock.now() + self.skew))?;

        let health = &self.leader.as_ref().ok_or("a plan needs a leader")?.health;
        let pace = Pace { start: STARTING, stop: STOPPING };
        let plan = forecast(self.log.state(), health, &request, pace, self.leader_time());
        self.transcript.line(&format!("    feasible: {}, in {}", plan.feasible, plan.duration));

        let Request { nodes, meta, .. } = request.clone();
        let dice = replace(&mut self.dice, Dice::punctual());
        self.propose(Command::DrainNodes { nodes, spec, meta, strategy }, Then::Nothing);
        self.advance(PATIENCE)?;
        self.dice = dice;
        self.compare(&request, &plan)
    }

    fn compare(&self, request: &Request, plan: &Forecast) -> Verdict {
        let state = self.log.state();
        let outcome = |&node| state.node(node)?.last_drain.as_ref()?.outcome;
        let outcomes: Vec<_> = request.nodes.iter().map(outcome).collect();
        let feasible = plan.feasible;
        ensure!(
            feasible == outcomes.iter().all(|&it| it == Some(DrainOutcome::Moved)),
            "the plan said feasible={feasible}, and the drains came to {outcomes:?}"
        );
        // A plan says where allocations would go if they were given the time.
        if !feasible && request.spec.deadline != Deadline::Never {
            return Ok(());
        }
        let name = |node| state.node(node).map(|it| &it.profile.name);
        for entry in plan.entries.iter().filter(|it| it.action != Action::Blocked) {
            let line = successors(state.alloc(entry.alloc.id), |it| state.alloc(it.next?));
            let last = line.skip(1).last().filter(|it| it.is_wanted());
            let (said, landed) = (entry.to.and_then(name), last.map(|it| &it.node_name));
            let alloc = label(state, &entry.alloc);
            ensure!(said == landed, "the plan sent {alloc} to {said:?}, and it is on {landed:?}");
        }
        Ok(())
    }
}
