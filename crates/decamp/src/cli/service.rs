//! `service …`

use std::process::ExitCode;

use anyhow::{Context, Result};
use decamp_api::{QueryOptions, WriteOptions};

use super::connection::Connection;
use super::format::{self, Detail};
use super::listing::{self, Listing};
use super::output::{self, Table, say};

const NONE: &str = "No service registrations found";

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the services, with their tags
    #[command(after_help = "Example:\n  decamp service list -namespace '*'")]
    List(ListArgs),
    /// List where a service can be reached
    #[command(after_help = "Example:\n  decamp service info web")]
    Info(InfoArgs),
    /// Remove one registration, until its node next reports it
    #[command(after_help = "Example:\n  decamp service delete web _nomad-task-5e0b21c4-…")]
    Delete(DeleteArgs),
}

#[derive(clap::Args)]
pub struct ListArgs {
    /// Print JSON, as the API returns it
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct InfoArgs {
    /// The service's name
    name: String,
    /// Print JSON, as the API returns it
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    detail: Detail,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct DeleteArgs {
    /// The service's name
    name: String,
    /// The registration's id, as `service info -verbose` shows it
    id: String,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::List(args) => list(args).await?,
        Command::Info(args) => info(args).await?,
        Command::Delete(DeleteArgs { name, id, connection }) => {
            let services = connection.client()?.services();
            let deleted = services.delete(&name, &id, &WriteOptions::new()).await;
            deleted.context("cannot delete the registration")?;
            say!("Successfully deleted service registration");
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn tags(tags: &[String]) -> String {
    format!("[{}]", tags.join(","))
}

async fn list(args: ListArgs) -> Result<()> {
    let (client, now) = (args.connection.client()?, QueryOptions::new());
    if args.json {
        return listing::print_json(&client, "services", &now).await;
    }
    let namespaces = client.services().list(&now).await?.value;
    if namespaces.is_empty() {
        say!("{NONE}");
        return Ok(());
    }
    let all = namespaces.iter().flat_map(|each| each.services.iter().map(move |it| (each, it)));
    let mut table = Table::new(&["Service Name", "Tags"]);
    all.clone().for_each(|(_, it)| table.row(&[&it.name, &tags(&it.tags)]));
    if args.connection.spans_namespaces() {
        table.column("Namespace", all.map(|(each, _)| &each.namespace));
    }
    table.print();
    Ok(())
}

async fn info(args: InfoArgs) -> Result<()> {
    let (client, query, detail) = (args.connection.client()?, args.listing.query(), args.detail);
    if args.json {
        let reply = client.get_json(&["service", &args.name], &query).await?;
        output::json(&reply.value);
        listing::mention_next_page(&reply.meta);
        return Ok(());
    }
    let reply = client.services().instances(&args.name, &query).await?;
    if reply.value.is_empty() {
        say!("{NONE}");
        return Ok(());
    }
    let mut table = Table::new(&["Job ID", "Address", "Tags", "Node ID", "Alloc ID"]);
    for it in &reply.value {
        let address = match it.port {
            0 => it.address.clone(),
            port => format::address(&it.address, port),
        };
        let [node, alloc] = [&it.node_id, &it.allocation_id].map(|id| detail.id(id));
        table.row(&[&it.job_id, &address, &tags(&it.tags), &node, &alloc]);
    }
    if detail.verbose || args.connection.spans_namespaces() {
        table.column("Namespace", reply.value.iter().map(|it| &it.namespace));
    }
    if detail.verbose {
        table.column("Datacenter", reply.value.iter().map(|it| &it.datacenter));
        table.column("ID", reply.value.iter().map(|it| &it.id));
    }
    table.print();
    listing::mention_next_page(&reply.meta);
    Ok(())
}
