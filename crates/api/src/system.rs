//! Housekeeping for the whole cluster.

use crate::{Client, Result, WriteOptions};

/// The routes about the cluster as a whole; see [`Client::system`].
#[derive(Clone, Debug)]
pub struct System(pub(crate) Client);

impl System {
    /// Has the servers check the jobs' summaries against their allocations.
    pub async fn reconcile_summaries(&self, options: &WriteOptions) -> Result<()> {
        self.0.trigger(&["system", "reconcile", "summaries"], &[], options).await
    }

    /// Has the servers forget all that is over, however recently.
    pub async fn collect_garbage(&self, options: &WriteOptions) -> Result<()> {
        self.0.trigger(&["system", "gc"], &[], options).await
    }
}
