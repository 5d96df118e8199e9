//! `volume status`

use anyhow::{Context, Result};
use decamp_api::volumes::{Claim, Volume};
use decamp_api::{Client, QueryOptions};

use super::{Kind, provider};
use crate::cli::connection::Connection;
use crate::cli::format::{self, Detail};
use crate::cli::listing::{self, Listing};
use crate::cli::lookup::{self, NodeChoice};
use crate::cli::output::{self, Table, say};
use crate::cli::{alloc, plugin};

#[derive(clap::Args)]
pub struct Args {
    /// The volume's id, or the start of it
    volume: Option<String>,
    #[command(flatten)]
    _kind: Kind,
    /// List only the volumes that this node has or waits for
    #[arg(long, conflicts_with = "volume")]
    node: Option<String>,
    /// Print JSON, as the API returns it
    #[arg(long)]
    json: bool,
    /// Show only the volume's basic facts
    #[arg(long)]
    short: bool,
    #[command(flatten)]
    detail: Detail,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<()> {
    let client = args.connection.client()?;
    let Some(prefix) = &args.volume else { return list(&client, &args).await };
    args.listing.refuse()?;
    let Volume { id, namespace, .. } = lookup::volume(&client, prefix).await?;
    let now = QueryOptions::new().namespace(namespace);
    if args.json {
        output::json(&client.get_json(&["volume", "csi", &id], &now).await?.value);
    } else {
        show(&client.volumes().info(&id, &now).await?.value, &args);
    }
    Ok(())
}

async fn list(client: &Client, args: &Args) -> Result<()> {
    let mut query = args.listing.query();
    if args.node.is_some() {
        let node = NodeChoice { node: args.node.clone(), own: false }.find(client).await?;
        query = query.param("node_id", node.id);
    }
    if args.json {
        return listing::print_json(client, "volumes", &query.param("type", "csi")).await;
    }
    let reply = client.volumes().list(&query).await?;
    if reply.value.is_empty() {
        say!("No CSI volumes");
    } else {
        super::table(&reply.value).print();
    }
    listing::mention_next_page(&reply.meta);
    if args.detail.verbose {
        list_external(&provider::patient(&args.connection)?).await?;
    }
    Ok(())
}

async fn list_external(client: &Client) -> Result<()> {
    let volumes = client.volumes();
    for plugin in provider::able(client, |can| can.supports_list_volumes).await? {
        let fetch = async |query: &QueryOptions| volumes.list_external(&plugin, query).await;
        let disks = provider::all_pages(QueryOptions::new(), fetch).await;
        let mut table = Table::new(&["External ID", "Capacity", "Nodes"]);
        for it in disks.with_context(|| format!("cannot list the disks of plugin {plugin:?}"))? {
            table.row(&[
                &it.external_id,
                &format::bytes(it.capacity_bytes),
                &it.attached_to.join(","),
            ]);
        }
        output::heading(&format!("Disks of plugin {plugin:?}"));
        table.print();
    }
    Ok(())
}

fn show(volume: &Volume, args: &Args) {
    let capacity = Some(volume.capacity).filter(|&bytes| bytes > 0);
    let own = [
        ("ID", volume.id.clone()),
        ("Name", volume.name.clone()),
        ("Namespace", volume.namespace.clone()),
        ("External ID", volume.external_id.clone()),
        ("Capacity", capacity.map_or_else(|| "unknown".to_owned(), format::bytes)),
        ("Schedulable", volume.schedulable.to_string()),
        ("Access Mode", volume.access_mode.clone()),
        ("Attachment Mode", volume.attachment_mode.clone()),
        ("Plugin ID", volume.plugin_id.clone()),
    ];
    output::fields(own.into_iter().chain(plugin::health(&volume.plugin)));
    if args.short {
        return;
    }
    output::heading("Capabilities");
    let mut table = Table::new(&["Access Mode", "Attachment Mode"]);
    volume.capabilities.iter().for_each(|it| table.row(&[&it.access_mode, &it.attachment_mode]));
    table.print();
    if !volume.topologies.is_empty() {
        output::heading("Topologies");
        for topology in &volume.topologies {
            let segments = topology.segments.iter().map(|(key, value)| format!("{key}={value}"));
            output::line(&Vec::from_iter(segments).join(", "));
        }
    }
    if !volume.claims.is_empty() {
        show_claims(&volume.claims, args.detail);
    }
    alloc::print_section(&volume.allocations, args.detail);
}

fn show_claims(claims: &[Claim], detail: Detail) {
    output::heading("Claims");
    let mut table = Table::new(&["Alloc ID", "Node ID", "Stage", "Next Try", "Detail"]);
    for claim in claims {
        let [alloc, node] = [&claim.allocation_id, &claim.node_id].map(|id| detail.id(id));
        table.row(&[&alloc, &node, &claim.stage, &format::time(claim.retry_at), &claim.detail]);
    }
    table.print();
}
