//! What only a node knows, or can do.

use std::time::SystemTime;

use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use decamp_client::{Client, Usage};
use decamp_wire::local;

use crate::call::Call;
use crate::download;
use crate::error::{Error, Result};

pub(crate) async fn host_stats(client: &Client, call: &Call) -> Result {
    let client = client.clone();
    // Asking a file system for its size can block.
    call.offload(move |call| call.json(&client.host_stats().map_err(Error::internal)?)).await
}

pub(crate) async fn checks(client: &Client, call: &Call) -> Result {
    call.json(&client.checks(call.id()?).ok_or_else(|| Error::not_found("allocation"))?)
}

pub(crate) async fn usage(client: &Client, call: &Call) -> Result {
    let (id, only) = (call.id()?, call.params.text("task"));
    let known = client.task_states(id).ok_or_else(|| Error::not_found("allocation"))?;
    if let Some(task) = only.filter(|&task| !known.contains_key(task)) {
        return Err(Error::bad_request(format_args!("unknown task name {task:?}")));
    }
    let mut tasks = client.usage(id).await.map_err(Error::internal)?;
    tasks.retain(|name, _| only.is_none_or(|only| name == only));

    let view =
        |it: Usage| local::usage(it.resident_bytes, it.user_percent, it.system_percent, it.mhz);
    let each = tasks.iter().map(|(name, &usage)| (name, view(usage)));
    call.json(&local::stats(view(tasks.values().copied().sum()), each, SystemTime::now().into()))
}

pub(crate) async fn disk(client: &Client, call: &Call) -> Result {
    let (client, id) = (client.clone(), call.id()?);
    let disk = call.offload(move |_| Ok(client.disk(id)?)).await?;
    let body =
        download::body(format!("the disk of allocation {id}"), None, move |out| disk.pack(out));
    Ok(([(CONTENT_TYPE, "application/x-tar")], body).into_response())
}

pub(crate) async fn collect_all(client: &Client, _: &Call) -> Result {
    Ok(client.collect_all().await?.into_response())
}

pub(crate) async fn collect(client: &Client, call: &Call) -> Result {
    Ok(client.collect(call.id()?).await?.into_response())
}
