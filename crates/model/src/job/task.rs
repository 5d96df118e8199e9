//! A task: one process or container, and how it is started and stopped.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    Affinity, Artifact, Config, Constraint, Consul, CsiPlugin, DispatchPayload, Identity,
    Resources, RestartPolicy, Scaling, Secret, Service, Template, Vault, VolumeMount,
};
use crate::Duration;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Task {
    pub name: String,
    pub driver: String,
    pub user: String,
    pub config: Config,
    pub env: BTreeMap<String, String>,
    pub meta: BTreeMap<String, String>,
    pub services: Vec<Service>,
    pub constraints: Vec<Constraint>,
    pub affinities: Vec<Affinity>,
    pub resources: Resources,
    /// The group's block is merged in.
    #[serde(rename = "RestartPolicy")]
    pub restart: RestartPolicy,
    /// Absent for a main task.
    pub lifecycle: Option<Lifecycle>,
    pub leader: bool,
    pub kill_timeout: Duration,
    /// Empty means the driver's default.
    pub kill_signal: String,
    pub shutdown_delay: Duration,
    #[serde(rename = "LogConfig")]
    pub logs: LogConfig,
    pub templates: Vec<Template>,
    pub artifacts: Vec<Artifact>,
    pub volume_mounts: Vec<VolumeMount>,
    #[serde(rename = "CSIPluginConfig")]
    pub csi_plugin: Option<Box<CsiPlugin>>,
    pub dispatch_payload: Option<DispatchPayload>,
    pub vault: Option<Box<Vault>>,
    pub consul: Option<Box<Consul>>,
    pub secrets: Vec<Secret>,
    pub identity: Option<Box<Identity>>,
    pub identities: Vec<Identity>,
    pub actions: Vec<Action>,
    pub scaling_policies: Vec<Scaling>,
    pub schedule: Option<Box<Schedule>>,
    /// Marks the tasks that Connect adds.
    pub kind: String,
}

impl Default for Task {
    fn default() -> Self {
        Self {
            name: String::new(),
            driver: String::new(),
            user: String::new(),
            config: Config::new(),
            env: BTreeMap::new(),
            meta: BTreeMap::new(),
            services: Vec::new(),
            constraints: Vec::new(),
            affinities: Vec::new(),
            resources: Resources::default(),
            restart: RestartPolicy::default(),
            lifecycle: None,
            leader: false,
            kill_timeout: Duration::from_secs(5),
            kill_signal: String::new(),
            shutdown_delay: Duration::ZERO,
            logs: LogConfig::default(),
            templates: Vec::new(),
            artifacts: Vec::new(),
            volume_mounts: Vec::new(),
            csi_plugin: None,
            dispatch_payload: None,
            vault: None,
            consul: None,
            secrets: Vec::new(),
            identity: None,
            identities: Vec::new(),
            actions: Vec::new(),
            scaling_policies: Vec::new(),
            schedule: None,
            kind: String::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Lifecycle {
    pub hook: Hook,
    pub sidecar: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hook {
    #[default]
    Prestart,
    Poststart,
    Poststop,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct LogConfig {
    pub max_files: u32,
    #[serde(rename = "MaxFileSizeMB")]
    pub max_file_size_mb: u32,
    pub disabled: bool,
}

impl Default for LogConfig {
    fn default() -> Self {
        Self { max_files: 10, max_file_size_mb: 10, disabled: false }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Action {
    pub name: String,
    pub command: String,
    pub args: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Schedule {
    pub cron: ScheduleCron,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct ScheduleCron {
    pub start: String,
    pub end: String,
    pub timezone: String,
}
