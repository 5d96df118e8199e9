//! An agent's metrics. All are read when they are asked for, so nothing is counted in between.

mod client;
mod server;
mod sheet;

use std::time::SystemTime;

use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;

use self::sheet::Sheet;
use crate::Api;
use crate::call::Call;
use crate::error::{Error, Result};

/// The agent's `telemetry` block.
#[derive(Clone, Debug, Default)]
pub struct Telemetry {
    pub prometheus: bool,
    pub node_metrics: bool,
    pub allocation_metrics: bool,
    /// The `host` label of every series.
    pub host: String,
}

pub(crate) async fn read(api: &Api, call: &Call) -> Result {
    let telemetry = api.telemetry.clone();
    let as_text = match call.params.text("format") {
        None | Some("json") => false,
        Some("prometheus") if telemetry.prometheus => true,
        Some("prometheus") => {
            let message = "Prometheus is not enabled; set prometheus_metrics = true in the \
                telemetry block";
            return Err(Error::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
        }
        Some(_) => return Err(Error::bad_request("format must be prometheus or json")),
    };
    let (server, mut node) = (api.server.clone(), None);
    if let Some(client) = &api.client {
        let inventory = client.inventory(telemetry.allocation_metrics).await;
        node = Some((client.clone(), inventory.map_err(Error::internal)?));
    }
    call.offload(move |call| {
        let mut sheet = Sheet::new(&telemetry.host);
        if let Some(server) = &server {
            server::measure(&mut sheet, server);
        }
        if let Some((client, inventory)) = &node {
            client::measure(&mut sheet, client, inventory, &telemetry)?;
        }
        if as_text {
            let kind = [(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")];
            return Ok((kind, sheet.prometheus()).into_response());
        }
        call.json(&sheet.json(&decamp_wire::metrics::time(SystemTime::now().into())))
    })
    .await
}
