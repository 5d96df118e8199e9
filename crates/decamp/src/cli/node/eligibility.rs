//! `node eligibility`

use std::process::ExitCode;

use anyhow::{Result, ensure};
use decamp_api::WriteOptions;
use decamp_api::nodes::Eligibility;

use crate::cli::connection::Connection;
use crate::cli::lookup::NodeChoice;
use crate::cli::output::say;

#[derive(clap::Args)]
pub struct Args {
    /// Allow new work
    #[arg(long)]
    enable: bool,
    /// Forbid new work; what runs there stays
    #[arg(long)]
    disable: bool,
    #[command(flatten)]
    node: NodeChoice,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    ensure!(args.enable != args.disable, "pass either -enable or -disable");
    let client = args.connection.client()?;
    let id = args.node.find(&client).await?.id;
    let eligibility = if args.enable { Eligibility::Eligible } else { Eligibility::Ineligible };
    client.nodes().set_eligibility(&id, eligibility.clone(), &WriteOptions::new()).await?;
    say!("Node {id:?} scheduling eligibility set: {eligibility} for scheduling");
    Ok(ExitCode::SUCCESS)
}
