//! `operator raft …`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use decamp_api::servers::PeerRef;
use decamp_api::{QueryOptions, WriteOptions};

use crate::agent::SERVER_DIR;
use crate::cli::connection::Connection;
use crate::cli::output::{Table, confirm, say};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the members of Raft, and say which vote
    ListPeers {
        /// Ask the server itself, which works without a leader
        #[arg(long)]
        stale: bool,
        #[command(flatten)]
        connection: Connection,
    },
    /// Take a server out of Raft
    RemovePeer {
        #[command(flatten)]
        peer: PeerChoice,
        #[command(flatten)]
        connection: Connection,
    },
    /// Make another voter the leader
    TransferLeadership {
        #[command(flatten)]
        peer: PeerChoice,
        #[command(flatten)]
        connection: Connection,
    },
    /// Make a stopped server the only voter, after a majority has been lost for good
    Recover {
        /// The server's data_dir
        #[arg(long, value_name = "PATH")]
        data_dir: PathBuf,
        /// Do not ask for confirmation
        #[arg(long)]
        yes: bool,
    },
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct PeerChoice {
    /// The server's Raft id
    #[arg(long, value_name = "ID")]
    peer_id: Option<String>,
    /// The server's RPC address
    #[arg(long, value_name = "ADDRESS")]
    peer_address: Option<String>,
}

impl PeerChoice {
    fn text(&self) -> &str {
        self.peer_id.as_deref().or(self.peer_address.as_deref()).unwrap_or_default()
    }

    fn get(&self) -> PeerRef<'_> {
        if self.peer_id.is_some() {
            PeerRef::Id(self.text())
        } else {
            PeerRef::Address(self.text())
        }
    }
}

pub async fn run(command: Command) -> Result<ExitCode> {
    let write = WriteOptions::new();
    match command {
        Command::ListPeers { stale, connection } => list(&connection, stale).await?,
        Command::RemovePeer { peer, connection } => {
            connection.client()?.servers().remove_peer(peer.get(), &write).await?;
            say!("Removed peer {:?}", peer.text());
        }
        Command::TransferLeadership { peer, connection } => {
            connection.client()?.servers().transfer_leadership(peer.get(), &write).await?;
            say!("Transferred leadership to peer {:?}", peer.text());
        }
        Command::Recover { data_dir, yes } => recover(&data_dir, yes).await?,
    }
    Ok(ExitCode::SUCCESS)
}

async fn list(connection: &Connection, stale: bool) -> Result<()> {
    let options = if stale { QueryOptions::new().stale() } else { QueryOptions::new() };
    let mut table = Table::new(&["Node", "ID", "Address", "State", "Voter"]);
    for peer in connection.client()?.servers().peers(&options).await?.value {
        let state = if peer.leader { "leader" } else { "follower" };
        table.row(&[&peer.node, &peer.id, &peer.address, &state, &peer.voter]);
    }
    table.print();
    Ok(())
}

async fn recover(data_dir: &Path, confirmed: bool) -> Result<()> {
    if !confirmed {
        confirm("Writes that this server lacks will be lost. Are all the other servers stopped?")?;
    }
    let id = decamp_raft::make_sole_voter(&data_dir.join(SERVER_DIR)).await?;
    say!("This server is now the only voter, with id {id}.");
    say!("Start it. Then empty the other servers' data directories, and start them.");
    Ok(())
}
