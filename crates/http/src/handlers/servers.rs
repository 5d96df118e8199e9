//! The servers of the cluster: listing, joining, removing, and handing over the leadership.

use std::net::{IpAddr, SocketAddr};

use axum::http::StatusCode;
use axum::response::IntoResponse;
use decamp_server::Server;
use decamp_server::cluster::{self, Listing, Standing};
use decamp_wire::agent::About;
use decamp_wire::servers;

use crate::Api;
use crate::call::Call;
use crate::error::{Error, Result};
use crate::query::{INDEX, KNOWN_LEADER, LAST_CONTACT};

const SERF_PORT: u16 = 4648;

pub(crate) async fn members(server: &Server, call: &Call) -> Result {
    let settings = server.settings();
    let about = About {
        name: server.raft().member().name,
        region: settings.region.clone(),
        datacenter: settings.cluster.datacenter.clone(),
        ..About::default()
    };
    let listed: Vec<_> = server.listings().into_iter().map(view).collect();
    call.json(&servers::members(&about, &listed))
}

pub(crate) async fn join(api: &Api, call: &Call) -> Result {
    let server = api.server.as_ref().ok_or_else(|| Error::bad_request("only a server can join"))?;
    let addresses: Vec<_> = call.params.all("address").map(with_port).collect();
    if addresses.is_empty() {
        return Err(Error::bad_request("missing address to join"));
    }
    let (count, faults) = server.join(&addresses).await;
    // Nomad's clients take any error for a failure, and one server is enough to join.
    let error = if count == 0 { faults.join("; ") } else { String::new() };
    call.json(&servers::joined(count, &error))
}

pub(crate) async fn force_leave(server: &Server, call: &Call) -> Result {
    let name = call.params.text("node").ok_or_else(|| Error::bad_request("missing node"))?;
    server.force_leave(name, call.params.flag("prune")?).await?;
    Ok(().into_response())
}

pub(crate) async fn configuration(server: &Server, call: &Call) -> Result {
    let seated: Vec<_> = server.listings().into_iter().filter(|it| it.seated).map(view).collect();
    let (index, leadership) = (server.state().index(), server.leadership());
    let mut response = call.json(&servers::configuration(&seated, index))?;
    let known = if leadership.leader.is_some() { "true" } else { "false" };
    let headers = response.headers_mut();
    headers.insert(INDEX, index.into());
    headers.insert(LAST_CONTACT, (leadership.last_contact.as_millis() as u64).into());
    headers.insert(KNOWN_LEADER, axum::http::HeaderValue::from_static(known));
    Ok(response)
}

pub(crate) async fn remove_peer(server: &Server, call: &Call) -> Result {
    server.remove_peer(peer(call)?).await?;
    Ok(().into_response())
}

pub(crate) async fn transfer_leadership(server: &Server, call: &Call) -> Result {
    let (from, to) = (server.raft().member(), server.transfer_leadership(peer(call)?).await?);
    let [from, to] = [from, to].map(|member| (member.id.to_string(), member.address));
    call.json(&servers::transferred(from, to))
}

fn peer(call: &Call) -> Result<&str> {
    match (call.params.text("id"), call.params.text("address")) {
        (Some(peer), None) | (None, Some(peer)) => Ok(peer),
        _ => Err(Error::bad_request("name the server with either id or address")),
    }
}

fn with_port(address: &str) -> String {
    match address.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(ip) => SocketAddr::new(ip, SERF_PORT).to_string(),
        Err(_) if address.contains(':') => address.to_owned(),
        Err(_) => format!("{address}:{SERF_PORT}"),
    }
}

fn view(listing: Listing) -> servers::Server {
    servers::Server {
        id: listing.id.to_string(),
        name: listing.name,
        rpc_address: listing.rpc_address,
        serf_address: listing.serf_address,
        datacenter: listing.datacenter,
        version: listing.version,
        format: listing.format,
        status: match listing.standing {
            Standing::Alive => "alive",
            Standing::Leaving => "leaving",
            Standing::Failed => "failed",
            Standing::Left => "left",
        },
        voter: listing.voter,
        leader: listing.leader,
    }
}

impl From<cluster::Error> for Error {
    fn from(error: cluster::Error) -> Self {
        match error {
            cluster::Error::NotLeader => Self::no_leader(),
            cluster::Error::NoSuchServer(_) => Self::new(StatusCode::NOT_FOUND, error),
            cluster::Error::Refused(_) => Self::bad_request(error),
            cluster::Error::Failed(_) => Self::unavailable(error),
        }
    }
}
