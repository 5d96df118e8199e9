//! `volume snapshot …`

use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, ensure};
use decamp_api::volumes::Snapshot;
use decamp_api::{QueryOptions, WriteOptions};
use serde_json::json;

use super::provider::{self, SecretFlags, patient};
use crate::cli::connection::Connection;
use crate::cli::format::{self, Detail};
use crate::cli::output::{self, Table, say};
use crate::cli::{flags, lookup};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Have the provider take a snapshot of a volume
    Create(CreateArgs),
    /// List the providers' snapshots
    List(ListArgs),
    /// Have a provider delete a snapshot
    Delete(DeleteArgs),
}

#[derive(clap::Args)]
pub struct CreateArgs {
    /// The volume's id, or the start of it
    volume: String,
    /// A name for the snapshot; the same name gives the same snapshot again
    name: String,
    /// A parameter for the plugin; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = flags::key_value)]
    parameter: Vec<(String, String)>,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
pub struct ListArgs {
    /// List only this plugin's; the start of its id will do
    #[arg(long, value_name = "ID")]
    plugin: Option<String>,
    /// Ask the provider for this many at a time
    #[arg(long, value_name = "COUNT")]
    per_page: Option<u32>,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
struct Common {
    /// Print JSON, with the API's names
    #[arg(long)]
    json: bool,
    // A provider's ids are never cut, so this changes nothing.
    #[command(flatten)]
    _detail: Detail,
    #[command(flatten)]
    secrets: SecretFlags,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct DeleteArgs {
    /// The plugin's id, or the start of it
    plugin: String,
    /// The provider's whole id for the snapshot
    snapshot: String,
    #[command(flatten)]
    secrets: SecretFlags,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(command: Command) -> Result<()> {
    match command {
        Command::Create(args) => create(args).await,
        Command::List(args) => list(args).await,
        Command::Delete(args) => delete(args).await,
    }
}

async fn create(CreateArgs { volume, name, parameter, common }: CreateArgs) -> Result<()> {
    let (client, secrets) = (patient(&common.connection)?, common.secrets.parse()?);
    let volume = lookup::volume(&client, &volume).await?;
    let (id, parameters) = (&volume.id, parameter.into_iter().collect());
    let scope = WriteOptions::new().namespace(&volume.namespace);
    let made = client.volumes().create_snapshot(id, &name, &parameters, &secrets, &scope).await;
    let made = made.with_context(|| format!("cannot take a snapshot of volume {id:?}"))?;
    print(&[(volume.plugin_id, made)], common.json);
    Ok(())
}

async fn list(ListArgs { plugin, per_page, common }: ListArgs) -> Result<()> {
    let (client, secrets) = (patient(&common.connection)?, common.secrets.parse()?);
    let plugins = match plugin {
        Some(prefix) => vec![lookup::plugin(&client, &prefix).await?.id],
        None => provider::able(&client, |can| can.supports_list_snapshots).await?,
    };
    ensure!(!plugins.is_empty(), "no running plugin can list snapshots");
    let (volumes, mut all) = (client.volumes(), Vec::new());
    for plugin in &plugins {
        let first = QueryOptions::new().per_page(per_page.unwrap_or(0));
        let fetch =
            async |query: &QueryOptions| volumes.list_snapshots(plugin, &secrets, query).await;
        let found = provider::all_pages(first, fetch).await;
        let found =
            found.with_context(|| format!("cannot list the snapshots of plugin {plugin:?}"))?;
        all.extend(found.into_iter().map(|snapshot| (plugin.clone(), snapshot)));
    }
    print(&all, common.json);
    Ok(())
}

async fn delete(DeleteArgs { plugin, snapshot, secrets, connection }: DeleteArgs) -> Result<()> {
    let (client, secrets) = (patient(&connection)?, secrets.parse()?);
    let (plugin, scope) = (lookup::plugin(&client, &plugin).await?.id, WriteOptions::new());
    let done = client.volumes().delete_snapshot(&plugin, &snapshot, &secrets, &scope).await;
    done.with_context(|| format!("cannot delete snapshot {snapshot:?}"))?;
    say!("Successfully deleted snapshot {snapshot:?}!");
    Ok(())
}

/// Each snapshot comes with its plugin's id.
fn print(snapshots: &[(String, Snapshot)], as_json: bool) {
    if as_json {
        let entries = snapshots.iter().map(|(plugin, it)| {
            let age = it.create_time.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
            json!({
                "ID": it.id, "PluginID": plugin, "ExternalSourceVolumeID": it.external_volume_id,
                "SizeBytes": it.size_bytes, "CreateTime": age.unwrap_or_default().as_secs(),
                "IsReady": it.is_ready,
            })
        });
        return output::json(&entries.collect());
    }
    let mut table =
        Table::new(&["Snapshot ID", "Plugin ID", "External ID", "Size", "Create Time", "Ready"]);
    for (plugin, it) in snapshots {
        let (size, time) = (format::bytes(it.size_bytes), format::time(it.create_time));
        table.row(&[&it.id, plugin, &it.external_volume_id, &size, &time, &it.is_ready]);
    }
    table.print();
}
