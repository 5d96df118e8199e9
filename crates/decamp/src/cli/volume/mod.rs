//! `volume …`

mod provider;
mod remove;
mod snapshot;
mod status;
mod submit;

use std::process::ExitCode;

use anyhow::Result;
use decamp_api::volumes::Volume;

use super::output::Table;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Register a disk that exists, or update its volume
    Register(submit::Args),
    /// Have the provider make a disk, and register it
    Create(submit::Args),
    /// Show a volume and how far its claims have come, or list the volumes
    Status(status::Args),
    /// Forget a volume, and keep its disk
    Deregister(remove::DeregisterArgs),
    /// Have the provider delete a volume's disk, with all its data
    Delete(remove::DeleteArgs),
    /// Take a volume from a node on which nothing writes to it any more
    Detach(remove::DetachArgs),
    /// Create, list and delete a provider's snapshots
    #[command(subcommand)]
    Snapshot(snapshot::Command),
}

/// Scripts written for Nomad pass this.
#[derive(clap::Args)]
pub struct Kind {
    /// Can only be csi: Decamp has no dynamic host volumes
    #[arg(long = "type", value_name = "TYPE", value_parser = only_csi)]
    _type: Option<()>,
}

fn only_csi(kind: &str) -> Result<(), &'static str> {
    (kind == "csi").then_some(()).ok_or("it can only be csi: Decamp has no dynamic host volumes")
}

pub async fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Register(args) => submit::register(args).await?,
        Command::Create(args) => submit::create(args).await?,
        Command::Status(args) => status::run(args).await?,
        Command::Deregister(args) => remove::deregister(args).await?,
        Command::Delete(args) => remove::delete(args).await?,
        Command::Detach(args) => remove::detach(args).await?,
        Command::Snapshot(command) => snapshot::run(command).await?,
    }
    Ok(ExitCode::SUCCESS)
}

pub fn table(volumes: &[Volume]) -> Table {
    let mut table =
        Table::new(&["ID", "Name", "Namespace", "Plugin ID", "Schedulable", "Access Mode"]);
    for it in volumes {
        table.row(&[
            &it.id,
            &it.name,
            &it.namespace,
            &it.plugin_id,
            &it.schedulable,
            &it.access_mode,
        ]);
    }
    table
}
