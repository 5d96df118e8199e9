//! Requests to move work: off several nodes, or to nodes that suit it better.

use std::collections::BTreeMap;

use decamp_model::{DrainSpec, NodeId, Strategy};
use decamp_state::Command;
use serde::Deserialize;

use super::{Invalid, Spec, strategy_in};

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct DrainNodes {
    #[serde(rename = "NodeIDs")]
    pub node_ids: Vec<String>,
    pub filter: String,
    drain_spec: Option<Spec>,
    meta: BTreeMap<String, String>,
}

impl DrainNodes {
    pub fn into_command(self, nodes: Vec<NodeId>, default: Strategy) -> Result<Command, Invalid> {
        if self.drain_spec.is_none() {
            let missing = "DrainSpec must be specified; a drain is cancelled at /v1/node/:id/drain";
            return Err(Invalid(missing.into()));
        }
        let (spec, strategy, meta) = self.into_terms(default)?;
        Ok(Command::DrainNodes { nodes, spec, meta, strategy })
    }

    /// All that it asks for but the nodes. With no `DrainSpec` there is no deadline.
    pub fn into_terms(
        self,
        default: Strategy,
    ) -> Result<(DrainSpec, Strategy, BTreeMap<String, String>), Invalid> {
        let spec = self.drain_spec.unwrap_or_default().into();
        let strategy = strategy_in(&self.meta, default)?;
        Ok((spec, strategy, self.meta))
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Rebalance {
    /// Only list the moves.
    pub plan: bool,
    meta: BTreeMap<String, String>,
}

impl Rebalance {
    pub fn strategy(&self, default: Strategy) -> Result<Strategy, Invalid> {
        match self.meta.keys().find(|key| *key != "strategy") {
            Some(key) => Err(Invalid(format!("Meta takes only \"strategy\" here, not {key:?}"))),
            None => strategy_in(&self.meta, default),
        }
    }
}
