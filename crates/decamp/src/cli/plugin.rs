//! `plugin status`

use std::process::ExitCode;

use anyhow::Result;
use decamp_api::plugins::{Plugin, PluginHealth};
use decamp_api::{Client, QueryOptions};

use super::connection::Connection;
use super::format::Detail;
use super::listing::{self, Listing};
use super::output::{self, Table, say};
use super::volume::Kind;
use super::{alloc, lookup};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show a CSI plugin and its instances, or list the plugins
    Status(Args),
}

#[derive(clap::Args)]
pub struct Args {
    /// The plugin's id, or the start of it
    plugin: Option<String>,
    #[command(flatten)]
    _kind: Kind,
    /// Print JSON, as the API returns it
    #[arg(long)]
    json: bool,
    /// Show only the plugin's basic facts
    #[arg(long)]
    short: bool,
    #[command(flatten)]
    detail: Detail,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(Command::Status(args): Command) -> Result<ExitCode> {
    let (client, now) = (args.connection.client()?, QueryOptions::new());
    let Some(prefix) = &args.plugin else {
        return list(&client, &args).await.map(|()| ExitCode::SUCCESS);
    };
    args.listing.refuse()?;
    let id = lookup::plugin(&client, prefix).await?.id;
    if args.json {
        output::json(&client.get_json(&["plugin", "csi", &id], &now).await?.value);
    } else {
        show(&client.plugins().info(&id, &now).await?.value, &args);
    }
    Ok(ExitCode::SUCCESS)
}

async fn list(client: &Client, args: &Args) -> Result<()> {
    let query = args.listing.query();
    if args.json {
        return listing::print_json(client, "plugins", &query.param("type", "csi")).await;
    }
    let reply = client.plugins().list(&query).await?;
    if reply.value.is_empty() {
        say!("No CSI plugins");
    } else {
        table(&reply.value).print();
    }
    listing::mention_next_page(&reply.meta);
    Ok(())
}

fn show(plugin: &Plugin, args: &Args) {
    let own = [("ID", plugin.id.clone()), ("Version", plugin.version.clone())];
    output::fields(own.into_iter().chain(health(&plugin.health)));
    if args.short {
        return;
    }
    output::heading("Instances");
    let mut table = Table::new(&["Node ID", "Alloc ID", "Type", "Healthy", "Message"]);
    for (role, instances) in [("controller", &plugin.controllers), ("node", &plugin.nodes)] {
        for (node, it) in instances {
            let [node, alloc] = [node, &it.allocation_id].map(|id| args.detail.id(id));
            table.row(&[&node, &alloc, &role, &it.healthy, &it.health_description]);
        }
    }
    table.print();
    alloc::print_section(&plugin.allocations, args.detail);
}

pub fn health(health: &PluginHealth) -> [(&'static str, String); 5] {
    [
        ("Provider", health.provider.clone()),
        ("Controllers Healthy", health.controllers_healthy.to_string()),
        ("Controllers Expected", health.controllers_expected.to_string()),
        ("Nodes Healthy", health.nodes_healthy.to_string()),
        ("Nodes Expected", health.nodes_expected.to_string()),
    ]
}

pub fn table(plugins: &[Plugin]) -> Table {
    let mut table =
        Table::new(&["ID", "Provider", "Controllers Healthy/Expected", "Nodes Healthy/Expected"]);
    for Plugin { id, health, .. } in plugins {
        let controllers = format!("{}/{}", health.controllers_healthy, health.controllers_expected);
        let nodes = format!("{}/{}", health.nodes_healthy, health.nodes_expected);
        table.row(&[id, &health.provider, &controllers, &nodes]);
    }
    table
}
