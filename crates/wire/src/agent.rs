//! What an agent says of itself. Every value under `stats` and `Tags` is a string.

use std::net::SocketAddr;

use decamp_model::NodeId;
use serde::Serialize;

use crate::encode::{OrEmpty, Text};

/// The facts about an agent that hold for as long as it runs.
#[derive(Clone, Debug, Default)]
pub struct About {
    pub name: String,
    pub region: String,
    pub datacenter: String,
    pub version: String,
    /// Shown to whoever can read the API, so it must hold no secret.
    pub config: serde_json::Value,
    /// The addresses that a server advertises.
    pub rpc_address: Option<SocketAddr>,
    pub serf_address: Option<SocketAddr>,
}

/// What a server knows of the others.
#[derive(Clone, Copy, Debug)]
pub struct ServerStats<'a> {
    pub is_leader: bool,
    pub leader: Option<&'a str>,
    pub servers: usize,
    pub applied_index: u64,
}

pub fn description(
    about: &About,
    server: Option<ServerStats<'_>>,
    node: Option<NodeId>,
) -> impl Serialize {
    let tags = server.map(|_| {
        object! {
            role: "nomad",
            region: &about.region,
            dc: &about.datacenter,
            build: &about.version;
            rpc_addr: about.rpc_address.map(|address| address.ip()),
            port: about.rpc_address.map(|address| Text(address.port())),
        }
    });
    object! {
        config: &about.config,
        member: object! {
            Name: OrEmpty(server.map(|_| format!("{}.{}", about.name, about.region))),
            Addr: about.serf_address.map(|address| address.ip()),
            Port: about.serf_address.map_or(0, |address| address.port()),
            Status: if server.is_some() { "alive" } else { "none" },
            Tags: tags,
        },
        stats: object! {
            ;
            nomad: server.map(|server| object! {
                server: "true",
                leader: Text(server.is_leader),
                leader_addr: OrEmpty(server.leader),
                known_regions: "1",
            }),
            raft: server.map(|server| object! {
                state: if server.is_leader { "Leader" } else { "Follower" },
                num_peers: Text(server.servers.saturating_sub(1)),
                applied_index: Text(server.applied_index),
            }),
            client: node.map(|id| object! { node_id: id }),
        },
    }
}

/// For each role that the agent has, what is wrong with it, if anything.
pub fn health(
    server: Option<Result<(), &str>>,
    client: Option<Result<(), &str>>,
) -> impl Serialize {
    let [server, client] = [server.map(role_health), client.map(role_health)];
    object! { ; server: server, client: client }
}

fn role_health(health: Result<(), &str>) -> impl Serialize + use<> {
    object! { ok: health.is_ok(), message: health.err().unwrap_or("ok").to_owned() }
}
