//! Host statistics, in the shape of `/v1/client/stats`. They are read when asked for.

use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

use crate::cpu::{self, Times};
use crate::{CpuStats, DiskStats, Error, MemoryStats, disk, memory, read};

/// In hundredths of a second. Over less, a core's percentages would be mostly rounding.
const SHORTEST_INTERVAL: u64 = 25;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct HostStats {
    pub alloc_dir_stats: DiskStats,
    #[serde(rename = "CPU")]
    pub cpu: Vec<CpuStats>,
    /// In MHz.
    #[serde(rename = "CPUTicksConsumed")]
    pub cpu_ticks_consumed: f64,
    /// `null`, as on a Nomad node without device plugins.
    pub device_stats: (),
    pub disk_stats: Vec<DiskStats>,
    pub memory: MemoryStats,
    /// In nanoseconds since the Unix epoch.
    pub timestamp: i64,
    /// In seconds.
    pub uptime: u64,
}

/// Remembers enough of its earlier samples to say how busy the cores have been since.
#[derive(Debug)]
pub struct Sampler {
    alloc_dir: PathBuf,
    cpu_mhz: u64,
    /// The start and the end of the latest interval that was long enough.
    start: Vec<Times>,
    end: Vec<Times>,
}

impl Sampler {
    /// `cpu_mhz` is that of all cores together.
    pub fn new(alloc_dir: impl Into<PathBuf>, cpu_mhz: u64) -> Result<Self, Error> {
        Ok(Self { alloc_dir: alloc_dir.into(), cpu_mhz, start: Vec::new(), end: cpu::sample()? })
    }

    /// The CPU figures cover the time since the last sample or, if that was under a quarter of
    /// a second ago, since the one before.
    pub fn sample(&mut self) -> Result<HostStats, Error> {
        let now = cpu::sample()?;
        if now.iter().any(|core| core.since(&self.end).total() >= SHORTEST_INTERVAL) {
            self.start = std::mem::replace(&mut self.end, now.clone());
        }
        let mhz = self.cpu_mhz as f64 / now.len() as f64;
        let cpu: Vec<_> = now.iter().map(|core| core.since(&self.start).into_stats(mhz)).collect();
        let since_epoch = UNIX_EPOCH.elapsed().unwrap_or_default();
        Ok(HostStats {
            alloc_dir_stats: disk::disk_usage(&self.alloc_dir)?,
            cpu_ticks_consumed: cpu.iter().map(|core| core.total_ticks).sum(),
            cpu,
            device_stats: (),
            disk_stats: disk::sample()?,
            memory: memory::sample()?,
            timestamp: since_epoch.as_nanos().try_into().unwrap_or(i64::MAX),
            uptime: read("/proc/uptime", |text| text.split('.').next()?.parse().ok())?,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn a_sample_has_the_members_of_nomads_reply() {
        let stats = Sampler::new(".", 4000).unwrap().sample().unwrap();
        assert!(stats.memory.available <= stats.memory.total && stats.alloc_dir_stats.size > 0);
        assert!((0.0..=4000.1).contains(&stats.cpu_ticks_consumed));

        let json = serde_json::to_value(&stats).unwrap();
        let keys = |value: &Value| {
            value.as_object().unwrap().keys().cloned().collect::<Vec<_>>().join(" ")
        };
        assert_eq!(
            keys(&json),
            "AllocDirStats CPU CPUTicksConsumed DeviceStats DiskStats Memory Timestamp Uptime"
        );
        assert_eq!(keys(&json["CPU"][0]), "CPU Idle System TotalPercent TotalTicks User");
        assert_eq!(keys(&json["Memory"]), "Available Free Total Used");
        assert_eq!(
            keys(&json["AllocDirStats"]),
            "Available Device InodesUsedPercent Mountpoint Size Used UsedPercent"
        );
        assert_eq!(json["DeviceStats"], Value::Null);
    }
}
