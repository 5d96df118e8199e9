//! `system …`

use std::process::ExitCode;

use anyhow::{Context, Result};
use decamp_api::WriteOptions;

use super::connection::Connection;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Forget dead jobs, down nodes and all else that is over, without waiting for their thresholds
    Gc(Connection),
    /// Check the state against itself
    #[command(subcommand)]
    Reconcile(Reconcile),
}

#[derive(clap::Subcommand)]
pub enum Reconcile {
    /// Check the jobs' summaries, which Decamp always keeps true
    Summaries(Connection),
}

pub async fn run(command: Command) -> Result<ExitCode> {
    let options = WriteOptions::new();
    match command {
        Command::Gc(connection) => {
            let collected = connection.client()?.system().collect_garbage(&options).await;
            collected.context("cannot collect garbage")?;
        }
        Command::Reconcile(Reconcile::Summaries(connection)) => {
            let checked = connection.client()?.system().reconcile_summaries(&options).await;
            checked.context("cannot reconcile the summaries")?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
