//! `maintenance …`

mod find;
mod follow;
mod run;
mod status;
mod steer;
mod view;

use std::process::ExitCode;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Drain nodes in turn, work on each, and put it back
    Run(Box<run::Args>),
    /// Show or follow a run, or list the runs
    Status(status::Args),
    /// Begin no more drains or work
    Pause(steer::Target),
    /// Go on with a paused run, and try its failed nodes again
    Resume(steer::Resume),
    /// End a run, and restore the nodes whose work had not begun
    Cancel(steer::Cancel),
    /// Say that the work on a node is done, in a run without a job
    Release(steer::Release),
}

pub async fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Run(args) => run::run(*args).await,
        Command::Status(args) => status::run(args).await,
        Command::Pause(args) => steer::pause(args).await,
        Command::Resume(args) => steer::resume(args).await,
        Command::Cancel(args) => steer::cancel(args).await,
        Command::Release(args) => steer::release(args).await,
    }
}
