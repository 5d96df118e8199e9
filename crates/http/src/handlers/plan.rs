//! What a drain would do.

use decamp_server::{Server, forecast};
use decamp_wire::{self as wire, request};

use super::selection;
use crate::call::Call;
use crate::error::Result;
use crate::query;

pub(crate) async fn drain(server: &Server, call: &Call) -> Result {
    let body: request::moves::DrainNodes = request::read(&call.body)?;
    let (state, leader) = (query::current_state(server, false).await?, server.clone());
    call.offload(move |call| {
        let nodes = selection::nodes(&state, &body.node_ids, &body.filter)?;
        let (spec, strategy, meta) = body.into_terms(leader.settings().default_drain_strategy)?;
        let plan = leader.plan_drain(&state, &forecast::Request { nodes, spec, meta, strategy });
        let entries = plan.entries.iter().map(|it| {
            let (action, to) = (it.action.name(), it.to.and_then(|id| Some(&**state.node(id)?)));
            wire::plan::entry(&it.alloc, it.strategy, action, it.wave, to, it.outage, &it.detail)
        });
        call.json(&wire::plan::drain(plan.feasible, plan.duration, entries.collect()))
    })
    .await
}
