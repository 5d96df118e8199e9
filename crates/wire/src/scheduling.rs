//! The scheduler's settings and node pools, and the requests that change them.

use std::collections::BTreeMap;

use decamp_model::{Algorithm, Index, NodePool, Preemptors, SchedulerConfig};
use decamp_state::Command;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::encode::{OrEmpty, or_null};
use crate::request::Invalid;

/// Nomad's default. Nodes here have no identity that expires, and its clients print this member.
const IDENTITY_TTL_NANOS: i64 = 24 * 3600 * 1_000_000_000;
const MAX_NAME_BYTES: usize = 128;
const MAX_DESCRIPTION_BYTES: usize = 256;
const MAX_META_BYTES: usize = 64 << 10;

pub fn config(config: SchedulerConfig) -> impl Serialize {
    let stored = |config| config;
    object! {
        Index: config.modify_index,
        KnownLeader: true,
        LastContact: 0,
        NextToken: "",
        SchedulerConfig: object! { ..stored(config), PauseEvalBroker: false },
    }
}

pub fn updated(updated: bool, index: Index) -> impl Serialize {
    object! { Updated: updated, Index: index }
}

pub fn pool(pool: &NodePool) -> impl Serialize {
    let has_settings = pool.algorithm.is_some() || pool.oversubscribes_memory.is_some();
    object! {
        Name: &pool.name,
        Description: &pool.description,
        Meta: or_null(&pool.meta),
        NodeIdentityTTL: IDENTITY_TTL_NANOS,
        SchedulerConfiguration: has_settings.then_some(object! {
            SchedulerAlgorithm: OrEmpty(pool.algorithm),
            MemoryOversubscriptionEnabled: pool.oversubscribes_memory,
        }),
        CreateIndex: pool.create_index,
        ModifyIndex: pool.modify_index,
    }
}

/// Replaces all the settings: a switch that is left out is off.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct SetConfig {
    scheduler_algorithm: String,
    memory_oversubscription_enabled: Option<bool>,
    reject_job_registration: bool,
    pause_eval_broker: bool,
    preemption_config: Option<Preemptors>,
}

impl SetConfig {
    pub fn into_command(self, cas: Option<Index>) -> Result<Command, Invalid> {
        if self.pause_eval_broker {
            let why = "PauseEvalBroker is not supported: Decamp has no queue of evaluations";
            return Err(Invalid(why.into()));
        }
        let config = SchedulerConfig {
            algorithm: algorithm(&self.scheduler_algorithm)?.unwrap_or_default(),
            oversubscribes_memory: self.memory_oversubscription_enabled == Some(true),
            rejects_jobs: self.reject_job_registration,
            preemptors: self.preemption_config.unwrap_or(Preemptors::NONE),
            ..SchedulerConfig::default()
        };
        Ok(Command::SetScheduler { config, cas })
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct PutPool {
    name: String,
    description: String,
    meta: BTreeMap<String, String>,
    #[serde(rename = "NodeIdentityTTL")]
    node_identity_ttl: Value,
    scheduler_configuration: PoolSettings,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct PoolSettings {
    scheduler_algorithm: String,
    memory_oversubscription_enabled: Option<bool>,
}

impl PutPool {
    /// `in_path` is empty if the path names none.
    pub fn into_command(self, in_path: &str) -> Result<Command, Invalid> {
        let name = if self.name.is_empty() { in_path } else { &self.name };
        let is_plain = name.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it));
        let meta_bytes: usize = self.meta.iter().map(|(key, it)| key.len() + it.len()).sum();
        let fault = if !in_path.is_empty() && name != in_path {
            format!("its Name does not match {in_path:?} in the path")
        } else if !is_plain || !(1..=MAX_NAME_BYTES).contains(&name.len()) {
            format!("a name takes 1 to {MAX_NAME_BYTES} ASCII letters, digits, \"-\" and \"_\"")
        } else if self.description.len() > MAX_DESCRIPTION_BYTES {
            format!("Description is longer than the limit of {MAX_DESCRIPTION_BYTES} bytes")
        } else if meta_bytes > MAX_META_BYTES {
            format!("Meta is larger than the limit of {MAX_META_BYTES} bytes")
        } else if !is_usual_ttl(&self.node_identity_ttl) {
            "NodeIdentityTTL is not supported: a node's identity does not expire".to_owned()
        } else {
            let settings = self.scheduler_configuration;
            return Ok(Command::PutNodePool(NodePool {
                name: name.into(),
                description: self.description,
                meta: self.meta,
                algorithm: algorithm(&settings.scheduler_algorithm)?,
                oversubscribes_memory: settings.memory_oversubscription_enabled,
                ..NodePool::default()
            }));
        };
        Err(Invalid(format!("invalid node pool {name:?}: {fault}")))
    }
}

/// Whether it is unset, or what a read has shown. Clients send nanoseconds or text.
fn is_usual_ttl(ttl: &Value) -> bool {
    match ttl {
        Value::String(text) => matches!(text.as_str(), "" | "0s" | "24h" | "24h0m0s"),
        other => other.is_null() || matches!(other.as_i64(), Some(0 | IDENTITY_TTL_NANOS)),
    }
}

fn algorithm(name: &str) -> Result<Option<Algorithm>, Invalid> {
    (!name.is_empty()).then(|| name.parse().map_err(Invalid)).transpose()
}
