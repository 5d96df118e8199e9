//! What a monitor says.

use std::fmt;

use crate::Error;
use crate::allocations::ClientStatus;
use crate::nodes::{Deadline, Drain, DrainOutcome};

/// One step of a drain. It displays as its text.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DrainMessage {
    /// How much it matters.
    pub level: Level,
    /// What happened, for people. The wording may change.
    pub text: String,
    /// What happened, for programs.
    pub event: DrainEvent,
    /// How far the drain has come with this step.
    pub progress: Progress,
}

/// How much a message matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Level {
    /// A step of one allocation.
    Normal,
    /// A step of the drain as a whole.
    Info,
    /// Something that did not go as asked.
    Warn,
}

/// A count of the allocations that a drain has to remove.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// Those that have ended.
    pub stopped: usize,
    /// All of them.
    pub total: usize,
}

/// The allocation that an event is about.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AllocationRef {
    /// Its id.
    pub id: String,
    /// Its job, group and index, such as `web.api[0]`.
    pub name: String,
    /// The namespace of its job.
    pub namespace: String,
    /// Its job.
    pub job_id: String,
}

/// What happened in a drain.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum DrainEvent {
    /// The monitor found the drain in progress. One that has already ended skips this.
    #[non_exhaustive]
    InProgress {
        /// Its settings.
        drain: Drain,
    },
    /// The drain was given new settings.
    #[non_exhaustive]
    Updated {
        /// Those settings.
        drain: Drain,
    },
    /// An allocation was chosen to leave.
    #[non_exhaustive]
    Marked {
        /// Which.
        allocation: AllocationRef,
    },
    /// An allocation that was chosen to leave was told to stop.
    #[non_exhaustive]
    Draining {
        /// Which.
        allocation: AllocationRef,
    },
    /// An allocation's status on the node changed.
    #[non_exhaustive]
    StatusChanged {
        /// Which.
        allocation: AllocationRef,
        /// Its status before.
        from: ClientStatus,
        /// Its status now.
        to: ClientStatus,
    },
    /// The node has missed its heartbeat.
    NodeDown,
    /// The drain ran to its end. Nomad says so while tasks may still be shutting down.
    #[non_exhaustive]
    Complete {
        /// How. With Nomad this is inferred, and a forced drain that ended before the monitor's
        /// first read counts as [`DrainOutcome::Deadline`].
        outcome: DrainOutcome,
    },
    /// The drain was called off. This is the last event.
    Canceled,
    /// Every allocation that had to go has ended. This is the last event.
    AllStopped,
    /// The node has never been drained. This is the last event.
    NoDrain,
    /// The agent stopped answering, and the monitor keeps trying.
    #[non_exhaustive]
    Reconnecting {
        /// The first failure.
        error: Error,
    },
    /// The agent answers again. What happened meanwhile comes next.
    Reconnected,
}

impl DrainMessage {
    pub(super) fn new(node: &str, event: DrainEvent, progress: Progress) -> Self {
        use DrainEvent as E;
        let (level, text) = match &event {
            E::InProgress { drain } => {
                (Level::Info, format!("Node {node:?} is draining {}", terms(drain)))
            }
            E::Updated { drain } => {
                (Level::Info, format!("Node {node:?} drain updated: draining {}", terms(drain)))
            }
            E::Marked { allocation } => (Level::Normal, about(allocation, "marked for migration")),
            E::Draining { allocation } => (Level::Normal, about(allocation, "draining")),
            E::StatusChanged { allocation, from, to } => {
                (Level::Normal, about(allocation, &format!("status {from} -> {to}")))
            }
            E::NodeDown => (Level::Warn, format!("Node {node:?} is down")),
            E::Complete { outcome } => {
                let (level, caveat) = match outcome {
                    DrainOutcome::Deadline => (Level::Warn, ": the deadline stopped what was left"),
                    DrainOutcome::NodeLost => (Level::Warn, ": the node was lost"),
                    _ => (Level::Info, ""),
                };
                (level, format!("Drain complete for node {node}{caveat}"))
            }
            E::Canceled => (Level::Warn, format!("Drain canceled for node {node}")),
            E::AllStopped => {
                (Level::Info, format!("All allocations on node {node:?} have stopped"))
            }
            E::NoDrain => (Level::Warn, format!("No drain strategy set for node {node}")),
            E::Reconnecting { error } => (Level::Warn, format!("Reconnecting: {error}")),
            E::Reconnected => (Level::Info, "Reconnected".to_owned()),
        };
        Self { level, text, event, progress }
    }
}

impl fmt::Display for DrainMessage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

fn about(allocation: &AllocationRef, what: &str) -> String {
    format!("Alloc {:?} {what} ({})", allocation.id, allocation.name.escape_debug())
}

fn terms(drain: &Drain) -> String {
    let deadline = match drain.deadline {
        Deadline::Force => "by force".to_owned(),
        Deadline::Never => "with no deadline".to_owned(),
        Deadline::After(wait) => {
            let wait = jiff::SignedDuration::try_from(wait).unwrap_or(jiff::SignedDuration::MAX);
            format!("with a deadline of {wait:#}")
        }
    };
    if drain.ignore_system_jobs { deadline + ", leaving system jobs" } else { deadline }
}
