//! What only a node can tell of an allocation: its logs, and what it uses.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use decamp_model::Timestamp;
use serde::Serialize;

use crate::encode::{Map, NULL};

/// A piece of a log, which ends at `end` in `file`.
pub fn log_frame(file: &str, end: u64, data: &[u8]) -> impl Serialize {
    object! { File: file, Offset: end, Data: BASE64_STANDARD.encode(data) }
}

/// The percentages are of one core.
pub fn usage(resident_bytes: u64, user: f64, system: f64, mhz: f64) -> impl Serialize {
    object! {
        MemoryStats: object! { RSS: resident_bytes, Measured: ["RSS"] },
        CpuStats: object! {
            UserMode: user,
            SystemMode: system,
            Percent: user + system,
            TotalTicks: mhz,
            Measured: ["System Mode", "User Mode", "Percent"],
        },
        DeviceStats: NULL,
    }
}

/// `total`, and the second of each pair, is a [`usage`].
pub fn stats(
    total: impl Serialize,
    tasks: impl Iterator<Item = (impl Serialize, impl Serialize)> + Clone,
    at: Timestamp,
) -> impl Serialize {
    let tasks =
        tasks.map(move |(name, usage)| (name, object! { ResourceUsage: usage, Timestamp: at }));
    object! { ResourceUsage: total, Tasks: Map(tasks), Timestamp: at }
}
