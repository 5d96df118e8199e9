//! `operator`

mod raft;
mod snapshot;

use std::process::ExitCode;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Inspect and repair the servers' membership
    #[command(subcommand)]
    Raft(raft::Command),
    /// Back up and restore the cluster's state
    #[command(subcommand)]
    Snapshot(snapshot::Command),
}

pub async fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Raft(command) => raft::run(command).await,
        Command::Snapshot(command) => snapshot::run(command).await,
    }
}
