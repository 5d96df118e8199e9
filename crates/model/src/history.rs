//! What a job's record keeps beside its versions. None of it is ever sent to a node.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::job::{Config, Scaling};
use crate::{EvalId, Index, Name, ScalingPolicyId, Timestamp};

/// The text from which a version was made, as its sender gave it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Submission {
    pub source: String,
    pub format: String,
    pub variable_flags: BTreeMap<String, String>,
    /// The variable files, end to end.
    pub variables: String,
}

impl Submission {
    pub fn size(&self) -> usize {
        let flags = self.variable_flags.iter().map(|(name, value)| name.len() + value.len());
        self.source.len() + self.format.len() + self.variables.len() + flags.sum::<usize>()
    }
}

/// Names a version, and keeps it and its job from being forgotten.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct VersionTag {
    pub name: String,
    pub description: String,
    pub at: Timestamp,
}

/// A group's `scaling` block, under an id that lasts for as long as the group has one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScalingPolicy {
    pub id: ScalingPolicyId,
    pub group: Name,
    /// Not enabled while the job is stopped.
    pub rule: Scaling,
    pub create_index: Index,
    pub modify_index: Index,
}

/// What a user or an autoscaler says when it scales a group, or declines to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ScalingAction {
    pub count: Option<u32>,
    pub message: String,
    pub is_error: bool,
    pub meta: Config,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScalingEvent {
    pub group: Name,
    pub action: ScalingAction,
    pub previous_count: u32,
    pub eval: Option<EvalId>,
    pub at: Timestamp,
    pub index: Index,
}
