//! `alloc …`

pub mod action;
mod checks;
mod control;
pub mod exec;
pub mod fs;
pub mod logs;
mod screen;
mod session;
pub mod status;
mod stop;
mod target;

use std::process::ExitCode;

use anyhow::Result;
use decamp_api::allocations::Allocation;

use super::format::Detail;
use super::output::{self, Table};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show an allocation and its tasks, or list the allocations
    Status(status::Args),
    /// Print or follow a task's output
    Logs(logs::Args),
    /// List or read an allocation's files
    Fs(fs::Args),
    /// Run a command or a shell beside a task
    Exec(exec::Args),
    /// Show the latest results of an allocation's checks
    Checks(checks::Args),
    /// Send a signal to an allocation's tasks
    Signal(control::SignalArgs),
    /// Restart an allocation's tasks in place
    Restart(control::RestartArgs),
    /// Stop an allocation, and have it replaced
    Stop(stop::Args),
}

pub async fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Status(args) => status::run(args).await,
        Command::Logs(args) => logs::run(args).await,
        Command::Fs(args) => fs::run(args).await,
        Command::Exec(args) => exec::run(args).await,
        Command::Checks(args) => checks::run(args).await,
        Command::Signal(args) => control::signal(args).await,
        Command::Restart(args) => control::restart(args).await,
        Command::Stop(args) => stop::run(args).await,
    }
}

pub fn table(allocs: &[Allocation], detail: Detail) -> Table {
    let mut table = Table::new(&[
        "ID",
        "Node ID",
        "Task Group",
        "Version",
        "Desired",
        "Status",
        "Created",
        "Modified",
    ]);
    for alloc in allocs {
        table.row(&[
            &detail.id(&alloc.id),
            &detail.id(&alloc.node_id),
            &alloc.task_group,
            &alloc.job_version(),
            &alloc.desired_status,
            &alloc.client_status,
            &detail.ago(alloc.create_time),
            &detail.ago(alloc.modify_time),
        ]);
    }
    table
}

/// The last part of a job's or a node's status.
pub fn print_section(allocs: &[Allocation], detail: Detail) {
    output::heading("Allocations");
    if allocs.is_empty() {
        output::line("No allocations placed");
    } else {
        table(allocs, detail).print();
    }
}
