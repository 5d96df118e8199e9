//! How openraft is set up: its types, timers and settings.

use std::fmt;
use std::time::Duration;

use bytes::Bytes;
use openraft::SnapshotPolicy;
use openraft::type_config::alias;
use serde::{Deserialize, Serialize};

use crate::machine::Applier;
use crate::storage::SnapshotFile;
use crate::{Config, Error, Member, ServerId};

openraft::declare_raft_types!(
    pub(crate) Types:
        D = Command,
        R = Bytes,
        NodeId = ServerId,
        Node = Member,
        // The default allows several leaders in one term, and terms are used to fence ex-leaders.
        LeaderId = openraft::impls::leader_id_std::LeaderId<u64, ServerId>,
);

pub(crate) type Core = openraft::Raft<Types, Applier>;
pub(crate) type Entry = alias::EntryOf<Types>;
pub(crate) type LogId = alias::LogIdOf<Types>;
pub(crate) type Membership = alias::StoredMembershipOf<Types>;
pub(crate) type Metrics = openraft::RaftMetrics<Types>;
pub(crate) type Snapshot = alias::SnapshotOf<Types, Option<SnapshotFile>>;
pub(crate) type SnapshotMeta = alias::SnapshotMetaOf<Types>;
pub(crate) type Vote = alias::VoteOf<Types>;

/// The caller's entry. It may hold secrets, so only its size is ever shown.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Command(pub(crate) Bytes);

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.0.len())
    }
}

impl fmt::Debug for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// These are long enough to ride out a busy machine. They apply to a leader that falls silent;
/// one that dies is replaced without them (see `failover`).
#[derive(Clone, Copy)]
pub(crate) struct Timers {
    pub(crate) heartbeat: Duration,
    /// How long a leader and its followers trust each other without news. Followers campaign
    /// between one and a half and two leases after the last message.
    pub(crate) lease: Duration,
    /// How long any other message may wait for its answer.
    pub(crate) call: Duration,
}

impl Timers {
    pub(crate) fn scaled(multiplier: u32) -> Result<Self, Error> {
        if !(1..=10).contains(&multiplier) {
            return Err(Error::Refused(format!(
                "the Raft multiplier is {multiplier}; it must be from 1 to 10"
            )));
        }
        let heartbeat = Duration::from_millis(100) * multiplier;
        Ok(Self { heartbeat, lease: heartbeat * 7, call: heartbeat * 50 })
    }
}

pub(crate) fn settings(config: &Config, timers: Timers) -> Result<openraft::Config, Error> {
    let millis = |duration: Duration| duration.as_millis() as u64;
    let settings = openraft::Config {
        cluster_name: "decamp".to_owned(),
        heartbeat_interval: millis(timers.heartbeat),
        election_timeout_min: millis(timers.lease / 2),
        election_timeout_max: millis(timers.lease),
        backoff: format!("{}ms", millis(timers.heartbeat)),
        snapshot_policy: SnapshotPolicy::LogsSinceLast(config.snapshot_threshold.max(1)),
        max_in_snapshot_log_to_keep: config.trailing_logs,
        enable_pre_vote: Some(true),
        // A restarted leader may not know all that it had committed, and an election tells it.
        enable_leader_restore: Some(false),
        ..Default::default()
    };
    settings.validate().map_err(|cause| Error::Refused(format!("bad Raft settings: {cause}")))
}

/// Whether this server leads a cluster that has no other member.
pub(crate) fn leads_alone(metrics: &Metrics) -> bool {
    metrics.state.is_leader() && metrics.membership_config.nodes().all(|(id, _)| *id == metrics.id)
}
