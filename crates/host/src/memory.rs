//! The machine's memory.

use serde::{Deserialize, Serialize};

use crate::{Error, field, read};

/// In bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct MemoryStats {
    pub available: u64,
    pub free: u64,
    pub total: u64,
    /// Neither free nor a cache.
    pub used: u64,
}

pub fn sample() -> Result<MemoryStats, Error> {
    read("/proc/meminfo", parse)
}

fn parse(meminfo: &str) -> Option<MemoryStats> {
    let bytes =
        |key| field(meminfo, key, ':')?.strip_suffix(" kB")?.parse::<u64>().ok()?.checked_mul(1024);
    let (total, free) = (bytes("MemTotal")?, bytes("MemFree")?);
    let caches: u64 = ["Buffers", "Cached", "SReclaimable"].into_iter().filter_map(bytes).sum();
    let available = bytes("MemAvailable").unwrap_or(free + caches);
    Some(MemoryStats { available, free, total, used: total.saturating_sub(free + caches) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn caches_do_not_count_as_used() {
        let meminfo = "MemTotal: 100 kB\nMemFree:  40 kB\nMemAvailable: 70 kB\nBuffers: 5 kB\n\
                       SwapCached: 9 kB\nCached: 20 kB\nSReclaimable: 10 kB\n";
        let expected =
            MemoryStats { available: 70 << 10, free: 40 << 10, total: 100 << 10, used: 25 << 10 };
        assert_eq!(parse(meminfo), Some(expected));
        assert_eq!(parse("MemFree: 40 kB\n"), None);
    }
}
