//! The load on a node's host.

use std::time::{Duration, SystemTime};

use serde::Deserialize;

use crate::decode;

/// One sample of a host's load.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct HostStats {
    /// Its memory.
    pub memory: MemoryStats,
    /// Each of its processors.
    #[serde(rename = "CPU")]
    pub cpus: Vec<CpuStats>,
    /// The processing in use on all of them, in MHz.
    #[serde(rename = "CPUTicksConsumed")]
    pub cpu_used_mhz: f64,
    /// Each of its file systems.
    #[serde(rename = "DiskStats")]
    pub disks: Vec<DiskStats>,
    /// The file system that holds allocations.
    #[serde(rename = "AllocDirStats")]
    pub allocation_disk: DiskStats,
    /// The time since it booted.
    #[serde(deserialize_with = "decode::seconds")]
    pub uptime: Duration,
    /// When the sample was taken.
    #[serde(deserialize_with = "decode::time")]
    pub timestamp: Option<SystemTime>,
}

/// A host's memory, in bytes.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct MemoryStats {
    /// All of it.
    pub total: u64,
    /// What programs hold.
    pub used: u64,
    /// What programs could still get, caches included.
    pub available: u64,
    /// What nothing holds.
    pub free: u64,
}

/// How one processor spends its time, in percent.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct CpuStats {
    /// Its name, such as `cpu0`.
    #[serde(rename = "CPU")]
    pub name: String,
    /// In programs.
    pub user: f64,
    /// In the kernel.
    pub system: f64,
    /// Idle.
    pub idle: f64,
}

/// One file system.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct DiskStats {
    /// Its device.
    pub device: String,
    /// Where it is mounted.
    pub mountpoint: String,
    /// Its size in bytes.
    pub size: u64,
    /// The bytes in use.
    pub used: u64,
    /// The bytes that can still be written.
    pub available: u64,
    /// The share of its space in use.
    pub used_percent: f64,
    /// The share of its inodes in use.
    pub inodes_used_percent: f64,
}
