//! `deployment …`

pub mod status;
mod steer;

use std::process::ExitCode;

use anyhow::Result;
use decamp_api::deployments::Deployment;

pub use self::steer::Promotion;
use super::format::Detail;
use super::output::Table;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the deployments
    List(status::List),
    /// Show a deployment, or list the deployments
    Status(status::Args),
    /// Promote a deployment's canaries, so that it replaces the rest
    Promote(steer::Promote),
    /// Have a deployment place nothing more for now
    Pause(steer::Pause),
    /// Let a paused deployment go on
    Resume(steer::Args),
    /// End a deployment as failed; with `auto_revert`, the last stable version comes back
    Fail(steer::Args),
}

pub async fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::List(args) => status::list(args).await,
        Command::Status(args) => status::run(args).await,
        Command::Promote(args) => steer::promote(args).await,
        Command::Pause(args) => steer::pause(args).await,
        Command::Resume(args) => steer::resume(args).await,
        Command::Fail(args) => steer::fail(args).await,
    }
}

pub fn table(deployments: &[Deployment], detail: Detail) -> Table {
    let mut table = Table::new(&["ID", "Job ID", "Job Version", "Status", "Description"]);
    for it in deployments {
        let id = detail.id(&it.id);
        table.row(&[&id, &it.job_id, &it.job_version, &it.status, &it.status_description]);
    }
    table
}
