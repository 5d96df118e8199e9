//! What only a node knows, or can do.

use axum::response::IntoResponse;
use decamp_client::Client;

use crate::call::Call;
use crate::error::{Error, Result};

pub(crate) async fn host_stats(client: &Client, call: &Call) -> Result {
    let client = client.clone();
    // Asking a file system for its size can block.
    call.offload(move |call| call.json(&client.host_stats().map_err(Error::internal)?)).await
}

pub(crate) async fn checks(client: &Client, call: &Call) -> Result {
    call.json(&client.checks(call.id()?).ok_or_else(|| Error::not_found("allocation"))?)
}

pub(crate) async fn collect_all(client: &Client, _: &Call) -> Result {
    Ok(client.collect_all().await?.into_response())
}

pub(crate) async fn collect(client: &Client, call: &Call) -> Result {
    Ok(client.collect(call.id()?).await?.into_response())
}
