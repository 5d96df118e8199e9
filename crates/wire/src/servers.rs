//! The servers of a cluster, in the shapes of Nomad's gossip and Raft routes.

use std::net::SocketAddr;

use serde::Serialize;

use crate::agent::About;
use crate::encode::{List, NULL, OrEmpty, Text};

#[derive(Clone, Debug)]
pub struct Server {
    pub id: String,
    /// With its region, as in `s1.global`.
    pub name: String,
    pub rpc_address: String,
    pub serf_address: Option<SocketAddr>,
    pub datacenter: String,
    pub version: String,
    pub format: u32,
    pub status: &'static str,
    pub voter: bool,
    pub leader: bool,
}

/// Nomad's tools print this, and refuse to remove a peer by id below it.
const RAFT_PROTOCOL: &str = "3";

pub fn members(about: &About, servers: &[Server]) -> impl Serialize {
    let members = servers.iter().map(|server| {
        // The stock command finds the leader by joining `Addr` and the tag `port`.
        let rpc = server.rpc_address.parse::<SocketAddr>().ok();
        object! {
            Name: &server.name,
            Addr: server.serf_address.or(rpc).map(|address| address.ip()),
            Port: server.serf_address.map_or(0, |address| address.port()),
            Status: server.status,
            Tags: object! {
                role: "nomad",
                id: &server.id,
                region: &about.region,
                dc: &server.datacenter,
                build: &server.version,
                raft_vsn: RAFT_PROTOCOL,
                state_format: Text(server.format),
                rpc_addr: OrEmpty(rpc.map(|address| address.ip().to_string())),
                port: Text(rpc.map_or(0, |address| address.port())),
            },
        }
    });
    object! {
        ServerName: &about.name,
        ServerRegion: &about.region,
        ServerDC: &about.datacenter,
        Members: List(members),
    }
}

pub fn configuration(servers: &[Server], index: u64) -> impl Serialize {
    let servers = servers.iter().map(|server| {
        object! {
            ID: &server.id,
            Node: &server.name,
            Address: &server.rpc_address,
            Leader: server.leader,
            Voter: server.voter,
            RaftProtocol: RAFT_PROTOCOL,
        }
    });
    object! { Servers: List(servers), Index: index }
}

pub fn joined(count: usize, error: &str) -> impl Serialize {
    object! { num_joined: count, error: error }
}

/// Each of the two is an id and an RPC address.
pub fn transferred(from: (String, String), to: (String, String)) -> impl Serialize {
    let noop = from == to;
    let [from, to] = [from, to].map(|(id, address)| object! { ID: id, Address: address });
    object! { From: from, To: to, Noop: noop, Err: NULL }
}
