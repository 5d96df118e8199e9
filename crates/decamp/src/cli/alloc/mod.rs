//! `alloc …`

mod logs;
pub mod status;
mod stop;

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
    /// Stop an allocation, and have it replaced
    Stop(stop::Args),
}

pub async fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Status(args) => status::run(args).await,
        Command::Logs(args) => logs::run(args).await,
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
