//! `node …`

mod drain;
mod eligibility;
mod meta;
mod plan;
mod pool;
pub mod status;

pub use drain::DEFAULT_DEADLINE;

use std::process::ExitCode;

use anyhow::Result;
use decamp_api::nodes::NodeListing;

use super::format::Detail;
use super::output::Table;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show a node, or list the nodes
    Status(status::Args),
    /// Move all work off a node, and follow it as it goes
    Drain(drain::Args),
    /// Allow or forbid new work on a node
    Eligibility(eligibility::Args),
    /// Manage the pools into which nodes are divided
    #[command(subcommand)]
    Pool(pool::Command),
    /// Read and set a node's metadata
    #[command(subcommand)]
    Meta(meta::Command),
}

pub async fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Status(args) => status::run(args).await,
        Command::Drain(args) => drain::run(args).await,
        Command::Eligibility(args) => eligibility::run(args).await,
        Command::Pool(command) => pool::run(command).await,
        Command::Meta(command) => meta::run(command).await,
    }
}

pub fn table(nodes: &[NodeListing], detail: Detail) -> Table {
    let mut header =
        vec!["ID", "Node Pool", "DC", "Name", "Class", "Drain", "Eligibility", "Status"];
    if detail.verbose {
        header.splice(5..5, ["Address", "Version"]);
    }
    let mut table = Table::new(&header);
    for node in nodes {
        let id = detail.id(&node.id);
        let mut row: Vec<&dyn std::fmt::Display> =
            vec![&id, &node.node_pool, &node.datacenter, &node.name, &node.node_class];
        if detail.verbose {
            row.push(&node.address);
            row.push(&node.version);
        }
        row.extend_from_slice(&[&node.draining, &node.eligibility, &node.status]);
        table.row(&row);
    }
    table
}
