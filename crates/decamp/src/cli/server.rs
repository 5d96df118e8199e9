//! `server …`

use std::process::ExitCode;

use anyhow::{Result, ensure};
use decamp_api::{QueryOptions, WriteOptions};

use super::connection::Connection;
use super::format;
use super::output::{self, Table, say};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the servers, and say which are alive
    Members {
        /// Show each server's tags
        #[arg(long, alias = "detailed")]
        verbose: bool,
        /// Print the servers as JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        connection: Connection,
    },
    /// Have a server join others
    Join {
        /// The others' serf addresses; the port is 4648 unless given
        #[arg(required = true, value_name = "ADDRESS")]
        servers: Vec<String>,
        #[command(flatten)]
        connection: Connection,
    },
    /// Remove a server that has failed
    ForceLeave {
        /// Drop it from the list of servers too
        #[arg(long)]
        prune: bool,
        /// The server's name
        name: String,
        #[command(flatten)]
        connection: Connection,
    },
}

pub async fn run(command: Command) -> Result<ExitCode> {
    let write = WriteOptions::new();
    match command {
        Command::Members { json: true, connection, .. } => {
            let reply =
                connection.client()?.get_json(&["agent", "members"], &QueryOptions::new()).await?;
            output::json(&reply.value["Members"]);
        }
        Command::Members { verbose, connection, .. } => members(&connection, verbose).await?,
        Command::Join { servers, connection } => {
            let addresses: Vec<_> = servers.iter().map(String::as_str).collect();
            let joined = connection.client()?.servers().join(&addresses, &write).await?;
            ensure!(joined.count > 0, "joined no server: {}", joined.error);
            say!("Joined {} successfully", format::counted(joined.count.into(), "server"));
        }
        Command::ForceLeave { prune, name, connection } => {
            connection.client()?.servers().force_leave(&name, prune, &write).await?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn members(connection: &Connection, verbose: bool) -> Result<()> {
    let (client, options) = (connection.client()?, QueryOptions::new());
    let members = client.servers().members(&options).await?;
    let leader = client.agent().leader(&options).await?;
    let mut header =
        vec!["Name", "Address", "Port", "Status", "Leader", "Build", "Datacenter", "Region"];
    header.extend(verbose.then_some("Tags"));
    let mut table = Table::new(&header);
    for member in &members {
        let tag = |name| member.tags.get(name).map_or("", String::as_str);
        let rpc = tag("port").parse().ok().map(|port| format::address(tag("rpc_addr"), port));
        let leads = leader.is_some() && rpc == leader && member.status == "alive";
        let tags: Vec<_> =
            member.tags.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let row: [&dyn std::fmt::Display; _] = [
            &member.name,
            &member.address,
            &member.port,
            &member.status,
            &leads,
            &tag("build"),
            &tag("dc"),
            &tag("region"),
            &tags.join(","),
        ];
        table.row(&row[..header.len()]);
    }
    table.print();
    Ok(())
}
