//! How operators steer placement, and what placement gives an allocation beyond what its job says.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::job::{JobKind, Task};
use crate::{AllocId, Footprint, Index, Name};

/// Which of two nodes is better, where the job has no preference.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Algorithm {
    /// The fuller.
    #[default]
    Binpack,
    /// The emptier.
    Spread,
}

impl std::str::FromStr for Algorithm {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name {
            "binpack" => Ok(Self::Binpack),
            "spread" => Ok(Self::Spread),
            _ => Err(format!("invalid scheduler algorithm {name:?}: use binpack or spread")),
        }
    }
}

/// The cluster's settings, under the names that Nomad's API gives them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct SchedulerConfig {
    #[serde(rename = "SchedulerAlgorithm")]
    pub algorithm: Algorithm,
    #[serde(rename = "MemoryOversubscriptionEnabled")]
    pub oversubscribes_memory: bool,
    #[serde(rename = "RejectJobRegistration")]
    pub rejects_jobs: bool,
    #[serde(rename = "PreemptionConfig")]
    pub preemptors: Preemptors,
    /// 0 until the settings are first stored, like the next.
    pub create_index: Index,
    pub modify_index: Index,
}

/// The kinds of job that may evict less important work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Preemptors {
    #[serde(default, rename = "SystemSchedulerEnabled")]
    pub system: bool,
    #[serde(default, rename = "SysBatchSchedulerEnabled")]
    pub sysbatch: bool,
    #[serde(default, rename = "ServiceSchedulerEnabled")]
    pub service: bool,
    #[serde(default, rename = "BatchSchedulerEnabled")]
    pub batch: bool,
}

impl Preemptors {
    pub const NONE: Self = Self { system: false, sysbatch: false, service: false, batch: false };

    pub const fn include(self, kind: JobKind) -> bool {
        match kind {
            JobKind::System => self.system,
            JobKind::SysBatch => self.sysbatch,
            JobKind::Service => self.service,
            JobKind::Batch => self.batch,
        }
    }
}

impl Default for Preemptors {
    fn default() -> Self {
        Self { system: true, ..Self::NONE }
    }
}

/// A set of nodes to which a job can be confined.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct NodePool {
    pub name: Name,
    pub description: String,
    pub meta: BTreeMap<String, String>,
    /// Replaces the cluster's setting for the pool's jobs, like the next.
    pub algorithm: Option<Algorithm>,
    pub oversubscribes_memory: Option<bool>,
    pub create_index: Index,
    pub modify_index: Index,
}

impl NodePool {
    /// Stands for every node.
    pub const ALL: &str = "all";
    pub const DEFAULT: &str = "default";

    pub fn is_built_in(name: &str) -> bool {
        matches!(name, Self::ALL | Self::DEFAULT)
    }
}

/// An allocation's part in preemption.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Preemption {
    /// The allocation for which it was evicted.
    pub by: Option<AllocId>,
    /// Those that were evicted for it.
    pub victims: Vec<AllocId>,
}

/// What only the node and the cluster's settings can decide. It lasts as long as the allocation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Grant {
    /// By task, the cores that it has reserved.
    pub cores: BTreeMap<Name, Vec<u16>>,
    /// What each of them counts for.
    pub core_mhz: u32,
    /// Its tasks' `memory_max` holds.
    pub oversubscribed: bool,
}

impl Grant {
    pub fn all_cores(&self) -> impl Iterator<Item = u16> {
        self.cores.values().flatten().copied()
    }

    /// What its cores add to the footprint of its group.
    pub fn footprint(&self) -> Footprint {
        let cpu_mhz = self.all_cores().count() as u64 * u64::from(self.core_mhz);
        Footprint { cpu_mhz, ..Footprint::default() }
    }
}

/// What one task may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allotment<'a> {
    pub cpu_mhz: u32,
    /// Empty if it shares the node's.
    pub cores: &'a [u16],
    pub memory_mb: u32,
    /// The hard limit, in place of `memory_mb`: 0 for none given, -1 for no limit.
    pub memory_max_mb: i64,
}

impl<'a> Allotment<'a> {
    pub fn of(task: &Task, grant: Option<&'a Grant>) -> Self {
        let asked = &task.resources;
        let cores = grant.and_then(|it| it.cores.get(&*task.name)).map_or(&[][..], Vec::as_slice);
        let of_cores = grant.map_or(0, |it| it.core_mhz.saturating_mul(cores.len() as u32));
        let oversubscribed = grant.is_some_and(|it| it.oversubscribed);
        Self {
            cpu_mhz: asked.cpu.saturating_add(of_cores),
            cores,
            memory_mb: asked.memory_mb,
            memory_max_mb: if oversubscribed { asked.memory_max_mb } else { 0 },
        }
    }

    /// The cores as the kernel and `NOMAD_CPU_CORES` list them.
    pub fn cpuset(&self) -> String {
        self.cores.iter().map(u16::to_string).collect::<Vec<_>>().join(",")
    }
}

/// Reads a list of cores such as `0-3,8`.
pub fn parse_cpuset(list: &str) -> Result<Vec<u16>, String> {
    let mut cores = std::collections::BTreeSet::new();
    for item in list.split(',').map(str::trim).filter(|item| !item.is_empty()) {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        match (first.trim().parse::<u16>(), last.trim().parse()) {
            (Ok(first), Ok(last)) if first <= last => cores.extend(first..=last),
            _ => return Err(format!("{item:?} is not a core or a range of cores, such as 0-3")),
        }
    }
    Ok(cores.into_iter().collect())
}

/// A named address of a node, on which a port can ask to be.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct HostNetwork {
    /// As the agent's file has it, like the next. Either may be empty.
    pub cidr: String,
    pub interface: String,
    pub reserved_ports: Vec<std::ops::RangeInclusive<u16>>,
    /// The address that fits both; empty while the machine has none.
    pub ip: String,
}
