//! `system …`

use std::process::ExitCode;

use anyhow::{Context, Result};
use decamp_api::WriteOptions;

use super::connection::Connection;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Forget dead jobs, down nodes and all else that is over, without waiting for their thresholds
    Gc(Connection),
}

pub async fn run(Command::Gc(connection): Command) -> Result<ExitCode> {
    let collected = connection.client()?.system().collect_garbage(&WriteOptions::new()).await;
    collected.context("cannot collect garbage")?;
    Ok(ExitCode::SUCCESS)
}
