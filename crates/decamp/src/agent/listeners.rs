//! The agent's ports. All are bound before anything else starts, so a clash changes nothing.

use std::net::SocketAddr;

use anyhow::{Context, Result};
use decamp_config::Config;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpSocket};

/// Enough for every node of a large cluster to reconnect at once.
const BACKLOG: u32 = 4096;

pub struct Listeners {
    pub http: Vec<TcpListener>,
    /// Only a server has these.
    pub rpc: Option<TcpListener>,
    pub serf: Option<TcpListener>,
}

impl Listeners {
    pub fn bind(config: &Config) -> Result<Self> {
        let http = config.bind.http.iter().map(|&address| listen("HTTP", address));
        let of_server = |what, address| config.server.as_ref().map(|_| listen(what, address));
        Ok(Self {
            http: http.collect::<Result<_>>()?,
            rpc: of_server("RPC", config.bind.rpc).transpose()?,
            serf: of_server("joins", config.bind.serf).transpose()?,
        })
    }
}

fn listen(what: &str, address: SocketAddr) -> Result<TcpListener> {
    let bind = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    bind().with_context(|| format!("cannot listen for {what} on {address}"))
}

/// Raises the limit on open files as far as it may go. Called once the tasks' spawner is running,
/// so that tasks keep the limit that the agent was given.
pub fn allow_many_connections() {
    let raised = getrlimit(Resource::RLIMIT_NOFILE)
        .and_then(|(_, hard)| setrlimit(Resource::RLIMIT_NOFILE, hard, hard));
    if let Err(error) = raised {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
}
