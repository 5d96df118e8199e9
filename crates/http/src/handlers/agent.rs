//! What an agent knows without asking the leader.

use axum::http::StatusCode;
use decamp_client::Client;
use decamp_server::Server;
use decamp_wire::agent::{self, ServerStats};

use crate::Api;
use crate::call::Call;
use crate::error::{Error, Result};

pub(crate) async fn describe(api: &Api, call: &Call) -> Result {
    let known = api.server.as_ref().map(|server| (server.leadership(), server.state().index()));
    let stats = known.as_ref().map(|(leadership, applied_index)| ServerStats {
        is_leader: leadership.is_leader,
        leader: leadership.leader.as_deref(),
        servers: leadership.peers.len(),
        applied_index: *applied_index,
    });
    call.json(&agent::description(&api.about, stats, api.client.as_ref().map(Client::node_id)))
}

pub(crate) async fn health(api: &Api, call: &Call) -> Result {
    let server = api.server.as_ref().map(|it| it.leadership().leader.map(drop).ok_or("no leader"));
    let client = api.client.as_ref().map(client_health);
    // A role that is asked for by name, and that the agent lacks, is not healthy.
    let (server, client) = match call.params.text("type") {
        None => (server, client),
        Some("server") => (server.or(Some(Err("server not enabled"))), None),
        Some("client") => (None, client.or(Some(Err("client not enabled")))),
        Some(_) => return Err(Error::bad_request("type must be server or client")),
    };
    let mut response = call.json(&agent::health(server, client))?;
    if server.into_iter().chain(client).any(|role| role.is_err()) {
        *response.status_mut() = StatusCode::INTERNAL_SERVER_ERROR;
    }
    Ok(response)
}

fn client_health(client: &Client) -> std::result::Result<(), &'static str> {
    match client.is_connected() {
        true => Ok(()),
        false if client.servers().is_empty() => Err("no known servers"),
        false => Err("not connected to any server"),
    }
}

/// The servers that a client knows or, on an agent that is no client, the voters.
pub(crate) async fn servers(api: &Api, call: &Call) -> Result {
    let known = api.client.as_ref().map(Client::servers);
    let mut servers =
        known.or_else(|| Some(api.server.as_ref()?.leadership().peers)).unwrap_or_default();
    servers.sort();
    call.json(&servers)
}

pub(crate) async fn regions(api: &Api, call: &Call) -> Result {
    call.json(&[&api.about.region])
}

/// `""` while there is none.
pub(crate) async fn leader(server: &Server, call: &Call) -> Result {
    call.json(&server.leadership().leader.unwrap_or_default())
}

pub(crate) async fn peers(server: &Server, call: &Call) -> Result {
    call.json(&server.leadership().peers)
}
