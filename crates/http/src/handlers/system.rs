//! Housekeeping for the whole cluster.

use axum::response::IntoResponse;
use decamp_server::Server;

use crate::call::Call;
use crate::error::Result;

pub(crate) async fn collect_garbage(server: &Server, _: &Call) -> Result {
    Ok(server.collect_garbage().await?.into_response())
}
