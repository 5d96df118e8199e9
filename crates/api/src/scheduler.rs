//! The scheduler's settings.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Client, QueryOptions, Reply, Result, WriteOptions};

const PATH: &[&str] = &["operator", "scheduler", "configuration"];

/// The routes about the scheduler; see [`Client::scheduler`].
#[derive(Clone, Debug)]
pub struct Scheduler(Client);

impl Client {
    /// The routes about the scheduler's settings.
    pub fn scheduler(&self) -> Scheduler {
        Scheduler(self.clone())
    }
}

impl Scheduler {
    /// Reads the settings.
    pub async fn config(&self, options: &QueryOptions) -> Result<Reply<SchedulerConfig>> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "PascalCase")]
        struct Envelope {
            scheduler_config: SchedulerConfig,
        }
        let Reply { value, meta } = self.0.get::<Envelope>(PATH, options).await?;
        Ok(Reply { value: value.scheduler_config, meta })
    }

    /// Replaces all of the settings. With `cas`, it does so only if their `modify_index` is that,
    /// and returns whether it did.
    pub async fn set_config(
        &self,
        config: &SchedulerConfig,
        cas: Option<u64>,
        options: &WriteOptions,
    ) -> Result<bool> {
        let request = self.0.request(reqwest::Method::PUT, PATH, &options.scope)?;
        let request = request.query(&[("cas", cas)]).json(&json!(config));
        Ok(self.0.send(request, PATH).await?.value["Updated"] == true)
    }
}

/// The settings of a cluster's scheduler.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct SchedulerConfig {
    /// `binpack` prefers full nodes, and `spread` empty ones.
    pub scheduler_algorithm: String,
    /// Whether a task's `memory_max` holds.
    pub memory_oversubscription_enabled: bool,
    /// Whether jobs are refused when they are registered, dispatched or scaled.
    pub reject_job_registration: bool,
    /// Whether Nomad's queue of evaluations stands still. Decamp refuses it.
    pub pause_eval_broker: bool,
    /// Which jobs may evict less important ones.
    pub preemption_config: PreemptionConfig,
    /// The index at which they were first stored.
    pub create_index: u64,
    /// The index at which they last changed.
    pub modify_index: u64,
}

/// The types of job that may evict less important ones.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct PreemptionConfig {
    /// System jobs.
    #[serde(rename = "SystemSchedulerEnabled")]
    pub system: bool,
    /// Sysbatch jobs.
    #[serde(rename = "SysBatchSchedulerEnabled")]
    pub sysbatch: bool,
    /// Services.
    #[serde(rename = "ServiceSchedulerEnabled")]
    pub service: bool,
    /// Batch jobs.
    #[serde(rename = "BatchSchedulerEnabled")]
    pub batch: bool,
}
