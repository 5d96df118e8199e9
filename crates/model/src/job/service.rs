//! Services and their checks.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Connect, Identity};
use crate::Duration;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Service {
    /// May hold `${…}`, which the client fills in.
    pub name: String,
    pub provider: Provider,
    /// A port's label, or a number.
    pub port_label: String,
    pub address: String,
    pub address_mode: AddressMode,
    pub tags: Vec<String>,
    pub canary_tags: Vec<String>,
    pub checks: Vec<Check>,
    pub on_update: OnUpdate,
    pub task_name: String,
    pub meta: BTreeMap<String, String>,
    pub canary_meta: BTreeMap<String, String>,
    pub tagged_addresses: BTreeMap<String, String>,
    pub enable_tag_override: bool,
    pub weights: Option<ServiceWeights>,
    pub identity: Option<Box<Identity>>,
    pub connect: Option<Box<Connect>>,
    pub cluster: String,
    pub kind: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Provider {
    #[default]
    #[serde(alias = "")]
    Consul,
    Nomad,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AddressMode {
    #[default]
    #[serde(alias = "")]
    Auto,
    Host,
    Driver,
    Alloc,
    AllocIpv6,
}

/// What a check's result means to a deployment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnUpdate {
    #[default]
    #[serde(alias = "")]
    RequireHealthy,
    IgnoreWarnings,
    Ignore,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct ServiceWeights {
    pub passing: u32,
    pub warning: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Check {
    pub name: String,
    #[serde(rename = "Type")]
    pub kind: CheckKind,
    pub interval: Duration,
    pub timeout: Duration,
    /// Empty means the service's port.
    pub port_label: String,
    pub address_mode: String,
    pub path: String,
    /// Empty means `http`.
    pub protocol: String,
    /// Empty means `GET`.
    pub method: String,
    pub header: BTreeMap<String, Vec<String>>,
    pub body: String,
    /// The service's block is merged in.
    pub check_restart: Option<CheckRestart>,
    pub on_update: OnUpdate,
    pub task_name: String,
    pub command: String,
    pub args: Vec<String>,
    pub expose: bool,
    pub initial_status: String,
    pub notes: String,
    #[serde(rename = "TLSServerName")]
    pub tls_server_name: String,
    #[serde(rename = "TLSSkipVerify")]
    pub tls_skip_verify: bool,
    #[serde(rename = "GRPCService")]
    pub grpc_service: String,
    #[serde(rename = "GRPCUseTLS")]
    pub grpc_use_tls: bool,
    pub success_before_passing: u32,
    pub failures_before_critical: u32,
    pub failures_before_warning: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckKind {
    #[default]
    #[serde(alias = "HTTP")]
    Http,
    #[serde(alias = "TCP")]
    Tcp,
    Grpc,
    Script,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct CheckRestart {
    /// The failures in a row that restart the task; 0 for never.
    pub limit: u32,
    pub grace: Duration,
    pub ignore_warnings: bool,
}

impl Default for CheckRestart {
    fn default() -> Self {
        Self { limit: 0, grace: Duration::from_secs(1), ignore_warnings: false }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Consul {
    pub namespace: String,
    pub cluster: String,
    pub partition: String,
}
