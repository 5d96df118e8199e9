//! What a task needs of its node.

use serde::{Deserialize, Serialize};

use super::{Affinity, Constraint, Network};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Resources {
    /// In MHz; 0 where `cores` is set.
    #[serde(rename = "CPU")]
    pub cpu: u32,
    pub cores: u32,
    #[serde(rename = "MemoryMB")]
    pub memory_mb: u32,
    /// 0 for unset, -1 for no limit.
    #[serde(rename = "MemoryMaxMB")]
    pub memory_max_mb: i64,
    #[serde(rename = "SecretsMB")]
    pub secrets_mb: u32,
    #[serde(rename = "DiskMB")]
    pub disk_mb: u32,
    #[serde(rename = "IOPS")]
    pub iops: u32,
    pub networks: Vec<Network>,
    pub devices: Vec<Device>,
    #[serde(rename = "NUMA")]
    pub numa: Option<Numa>,
}

impl Default for Resources {
    fn default() -> Self {
        Self {
            cpu: 100,
            cores: 0,
            memory_mb: 300,
            memory_max_mb: 0,
            secrets_mb: 0,
            disk_mb: 0,
            iops: 0,
            networks: Vec::new(),
            devices: Vec::new(),
            numa: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Device {
    pub name: String,
    pub count: u32,
    pub constraints: Vec<Constraint>,
    pub affinities: Vec<Affinity>,
}

impl Default for Device {
    fn default() -> Self {
        Self { name: String::new(), count: 1, constraints: Vec::new(), affinities: Vec::new() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Numa {
    pub affinity: String,
    pub devices: Vec<String>,
}
