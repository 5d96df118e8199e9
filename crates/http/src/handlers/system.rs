//! Housekeeping for the whole cluster.

use axum::response::IntoResponse;
use decamp_server::Server;

use crate::call::Call;
use crate::error::Result;

pub(crate) async fn collect_garbage(server: &Server, _: &Call) -> Result {
    Ok(server.collect_garbage().await?.into_response())
}

/// A summary changes in the same write as its allocations, so there is never anything to mend.
pub(crate) async fn reconcile_summaries(server: &Server, _: &Call) -> Result {
    Ok(server.barrier().await.map_err(crate::error::Error::misrouted)?.into_response())
}
