//! Following a drain as it happens; see [`Nodes::monitor_drain`].
//!
//! The servers send states, and a fast drain goes through many between two replies. The monitor
//! reports every step that the difference implies, so what it tells does not depend on timing.
//!
//! Under `surge` an allocation is marked only once its replacement serves. What it waits on until
//! then is in [`Nodes::drain_status`].

mod message;
mod tracker;

use std::collections::VecDeque;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::stream::{self, BoxStream, Stream, StreamExt};
use tokio::time::Instant;

pub use self::message::{AllocationRef, DrainEvent, DrainMessage, Level, Progress};
use self::tracker::Tracker;
use crate::allocations::Allocation;
use crate::nodes::{Node, Nodes};
use crate::{Error, QueryOptions, Reply, Result};

/// Short enough that a connection which died in silence is noticed.
const WAIT: Duration = Duration::from_secs(20);
const RETRY_PAUSE: Duration = Duration::from_millis(250);
const UUID_LENGTH: usize = 36;

/// Options for [`Nodes::monitor_drain`].
#[derive(Clone, Debug)]
#[must_use]
pub struct MonitorOptions {
    ignore_system_jobs: bool,
    reconnect_for: Duration,
}

impl Default for MonitorOptions {
    fn default() -> Self {
        Self { ignore_system_jobs: false, reconnect_for: Duration::from_secs(300) }
    }
}

impl MonitorOptions {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Neither reports nor waits for the allocations of system jobs.
    pub fn ignore_system_jobs(mut self, ignore: bool) -> Self {
        self.ignore_system_jobs = ignore;
        self
    }

    /// How long to keep trying after a [transient](Error::is_transient) error; five minutes by default.
    pub fn reconnect_for(mut self, patience: Duration) -> Self {
        self.reconnect_for = patience;
        self
    }
}

/// The messages of one drain, as a [`Stream`]. Drop it to cancel.
///
/// It ends once the drain is cancelled, or is complete with its allocations stopped. It also ends
/// after yielding an error.
#[must_use = "a monitor does nothing unless it is polled"]
pub struct DrainMonitor(stream::Fuse<BoxStream<'static, Result<DrainMessage>>>);

impl DrainMonitor {
    pub(crate) fn new(nodes: Nodes, id: &str, index: u64, options: &MonitorOptions) -> Self {
        let follower = Follower {
            nodes,
            id: id.to_owned(),
            tracker: Tracker::new(id, index, options.ignore_system_jobs),
            reconnect_for: options.reconnect_for,
            seen: None,
            failing_since: None,
            unsent: VecDeque::new(),
        };
        let messages = stream::try_unfold(follower, |mut follower| async {
            Ok(follower.next().await?.map(|message| (message, follower)))
        });
        Self(messages.boxed().fuse())
    }

    /// The next message, or `None` at the end. Nothing is lost if the future is dropped.
    pub async fn next(&mut self) -> Option<Result<DrainMessage>> {
        self.0.next().await
    }
}

impl Stream for DrainMonitor {
    type Item = Result<DrainMessage>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll_next_unpin(cx)
    }
}

impl fmt::Debug for DrainMonitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DrainMonitor").finish_non_exhaustive()
    }
}

/// The indexes of the last replies.
#[derive(Clone, Copy)]
struct Seen {
    node: u64,
    allocations: u64,
}

/// Feeds the tracker from the network.
struct Follower {
    nodes: Nodes,
    id: String,
    tracker: Tracker,
    reconnect_for: Duration,
    seen: Option<Seen>,
    failing_since: Option<Instant>,
    unsent: VecDeque<DrainMessage>,
}

impl Follower {
    async fn next(&mut self) -> Result<Option<DrainMessage>> {
        // Nomad answers a malformed id with a 500, which would be retried for minutes.
        if self.id.len() != UUID_LENGTH {
            return Err(Error::invalid(format!("{:?} is not a whole node id", self.id)));
        }
        while self.unsent.is_empty() && !self.tracker.is_finished() {
            self.advance().await?;
        }
        Ok(self.unsent.pop_front())
    }

    async fn advance(&mut self) -> Result<()> {
        let read = match (self.failing_since, self.seen) {
            (None, Some(seen)) => self.read_after(seen).await,
            (None, None) => self.read().await,
            (Some(_), _) => {
                tokio::time::sleep(RETRY_PAUSE).await;
                self.read().await
            }
        };
        match read {
            Ok((node, allocations)) => {
                if self.failing_since.take().is_some() {
                    self.unsent.push_back(self.tracker.message(DrainEvent::Reconnected));
                }
                // An index of 0 would not block.
                self.seen = Some(Seen {
                    node: node.meta.index.max(1),
                    allocations: allocations.meta.index.max(1),
                });
                self.unsent.extend(self.tracker.observe(&node.value, &allocations.value));
            }
            Err(error) => {
                let failing_for =
                    self.failing_since.map_or(Duration::ZERO, |since| since.elapsed());
                if !error.is_transient() || failing_for >= self.reconnect_for {
                    return Err(error);
                }
                if self.failing_since.is_none() {
                    self.failing_since = Some(Instant::now());
                    self.unsent.push_back(self.tracker.message(DrainEvent::Reconnecting { error }));
                }
            }
        }
        Ok(())
    }

    /// Reads the node first, so that a drain is never seen to end before the moves that ended it.
    async fn read(&self) -> Result<(Reply<Node>, Reply<Vec<Allocation>>)> {
        let now = QueryOptions::new();
        Ok((self.nodes.info(&self.id, &now).await?, self.nodes.allocations(&self.id, &now).await?))
    }

    /// Waits for either to change. As with `read`, the allocations are no older than the node.
    async fn read_after(&self, seen: Seen) -> Result<(Reply<Node>, Reply<Vec<Allocation>>)> {
        let now = QueryOptions::new();
        let [node_changes, allocations_change] =
            [seen.node, seen.allocations].map(|index| QueryOptions::new().after(index).wait(WAIT));
        let node = tokio::select! {
            node = self.nodes.info(&self.id, &node_changes) => node?,
            allocations = self.nodes.allocations(&self.id, &allocations_change) => {
                let (allocations, node) = (allocations?, self.nodes.info(&self.id, &now).await?);
                if node.meta.index == seen.node {
                    return Ok((node, allocations));
                }
                node
            }
        };
        Ok((node, self.nodes.allocations(&self.id, &now).await?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Client;

    #[tokio::test(start_paused = true)]
    async fn a_silent_agent_is_tried_for_five_minutes_and_then_the_stream_ends() {
        let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let client = Client::new(&format!("http://{}", silent.local_addr().unwrap())).unwrap();
        let id = "8d1ef51d-da5e-57c2-fc5e-f713e469da1c";
        let mut monitor = client.nodes().monitor_drain(id, 1, &MonitorOptions::new());

        let warning = monitor.next().await.unwrap().unwrap();
        assert!(matches!(warning.event, DrainEvent::Reconnecting { .. }));
        let since = Instant::now();
        assert!(matches!(monitor.next().await, Some(Err(Error::Unreachable { .. }))));
        assert!((300..400).contains(&since.elapsed().as_secs()));
        assert!(monitor.next().await.is_none());
    }
}
