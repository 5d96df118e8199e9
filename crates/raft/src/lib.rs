//! The replicated log, its snapshots and its membership, on openraft.
//!
//! Invariant: an acknowledged entry has been synced on a majority of the voters.
//!
//! Entries are opaque bytes that a [`Machine`] applies, and [`Raft`] is the handle. No openraft
//! type and no generic crosses this crate's boundary, so openraft is compiled here alone. Who joins
//! or leaves the cluster, and when, is for the caller to decide.

mod consensus;
mod error;
mod failover;
mod handle;
mod machine;
mod membership;
mod network;
mod node;
mod status;
mod storage;

use std::path::PathBuf;

pub use error::{Error, ProposeError};
pub use handle::Raft;
pub use machine::{Machine, SnapshotWriter};
pub use network::{Channel, Transport, channel};
pub use status::{Member, Progress, Server, ServerId, Status};
pub use storage::make_sole_voter;

/// The key in [`Member::meta`] that names the cluster.
pub const CLUSTER_KEY: &str = "cluster";

/// The largest entry, in bytes.
pub const MAX_ENTRY: usize = 32 * 1024 * 1024;

#[derive(Clone, Debug)]
pub struct Config {
    /// Holds the id, the log and the snapshot, and nothing else. Created if it is missing.
    pub dir: PathBuf,
    pub name: String,
    /// Where the other servers reach this one, as `host:port`.
    pub address: String,
    /// Scales every timer, from 1 to 10.
    pub multiplier: u32,
    /// How many entries pass between snapshots.
    pub snapshot_threshold: u64,
    /// How many entries stay in the log behind a snapshot, for followers that lag.
    pub trailing_logs: u64,
}
