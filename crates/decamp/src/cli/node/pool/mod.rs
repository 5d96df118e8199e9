//! `node pool …`

mod file;

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use decamp_api::pools::NodePool;
use decamp_api::{Client, QueryOptions, WriteOptions};
use serde_json::Value;

use crate::cli::connection::Connection;
use crate::cli::format::Detail;
use crate::cli::listing::{self, Listing};
use crate::cli::output::{self, Table, say};
use crate::cli::{job, lookup};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the node pools
    #[command(after_help = "Example: decamp node pool list -filter 'Meta.env == prod'")]
    List(ListArgs),
    /// Show a node pool
    #[command(after_help = "Example: decamp node pool info gpu")]
    Info(InfoArgs),
    /// Create or change a node pool
    #[command(after_help = "Example: decamp node pool apply pool.nomad.hcl")]
    Apply(file::ApplyArgs),
    /// Delete a node pool that has no nodes, and only dead jobs
    #[command(after_help = "Example: decamp node pool delete gpu")]
    Delete(DeleteArgs),
    /// List the nodes in a pool
    #[command(after_help = "Example: decamp node pool nodes gpu")]
    Nodes(MemberArgs),
    /// List the jobs that name a pool
    #[command(after_help = "Example: decamp node pool jobs -namespace '*' gpu")]
    Jobs(MemberArgs),
    /// Write an example of a node pool's file
    #[command(after_help = "Example: decamp node pool init gpu.nomad.hcl")]
    Init(file::InitArgs),
}

#[derive(clap::Args)]
pub struct ListArgs {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct InfoArgs {
    /// The pool's name, or the start of it
    name: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct DeleteArgs {
    /// The pool's whole name
    name: String,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct MemberArgs {
    /// The pool's name, or the start of it
    name: String,
    #[command(flatten)]
    detail: Detail,
    #[command(flatten)]
    list: ListArgs,
}

pub async fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::List(args) => list(args).await?,
        Command::Info(args) => info(args).await?,
        Command::Apply(args) => file::apply(args).await?,
        Command::Delete(args) => delete(args).await?,
        Command::Nodes(args) => members(args, "nodes").await?,
        Command::Jobs(args) => members(args, "jobs").await?,
        Command::Init(args) => file::init(args)?,
    }
    Ok(ExitCode::SUCCESS)
}

async fn list(args: ListArgs) -> Result<()> {
    let (client, query) = (args.connection.client()?, args.listing.query());
    let meta = if args.json {
        let mut reply = client.get_json(&["node", "pools"], &query).await?;
        reply.value.as_array_mut().into_iter().flatten().for_each(spell_ttl);
        output::json(&reply.value);
        reply.meta
    } else {
        let reply = client.node_pools().list(&query).await?;
        table(&reply.value).print();
        reply.meta
    };
    listing::mention_next_page(&meta);
    Ok(())
}

async fn info(args: InfoArgs) -> Result<()> {
    let client = args.connection.client()?;
    let pool = find(&client, &args.name).await?;
    if args.json {
        let mut reply =
            client.get_json(&["node", "pool", &pool.name], &QueryOptions::new()).await?;
        spell_ttl(&mut reply.value);
        output::json(&reply.value);
        return Ok(());
    }
    output::fields([("Name", pool.name), ("Description", pool.description)]);
    if !pool.meta.is_empty() {
        output::heading("Metadata");
        output::fields(pool.meta);
    }
    if let Some(own) = pool.scheduler_configuration {
        let memory = own.memory_oversubscription_enabled.map(|on| on.to_string());
        output::heading("Scheduler Configuration");
        output::fields([
            ("Scheduler Algorithm", own.scheduler_algorithm),
            ("Memory Oversubscription Enabled", memory.unwrap_or_default()),
        ]);
    }
    Ok(())
}

async fn delete(DeleteArgs { name, connection }: DeleteArgs) -> Result<()> {
    let deleted = connection.client()?.node_pools().delete(&name, &WriteOptions::new()).await;
    deleted.with_context(|| format!("cannot delete node pool {name:?}"))?;
    say!("Successfully deleted node pool {name:?}!");
    Ok(())
}

async fn members(MemberArgs { name, detail, list }: MemberArgs, kind: &str) -> Result<()> {
    let (client, query) = (list.connection.client()?, list.listing.query());
    let (pools, name) = (client.node_pools(), find(&client, &name).await?.name);
    let show = |table: Table, count| if count == 0 { say!("No {kind}") } else { table.print() };
    let meta = if list.json {
        let reply = client.get_json(&["node", "pool", &name, kind], &query).await?;
        output::json(&reply.value);
        reply.meta
    } else if kind == "nodes" {
        let reply = pools.nodes(&name, &query).await?;
        show(super::table(&reply.value, detail), reply.value.len());
        reply.meta
    } else {
        let reply = pools.jobs(&name, &query).await?;
        show(job::table(&reply.value, true), reply.value.len());
        reply.meta
    };
    listing::mention_next_page(&meta);
    Ok(())
}

async fn find(client: &Client, prefix: &str) -> Result<NodePool> {
    ensure!(!prefix.is_empty(), "a node pool's name cannot be empty");
    let found = client.node_pools().list(&QueryOptions::new().prefix(prefix)).await?.value;
    lookup::only("node pool", prefix, lookup::whole_first(found, |it| it.name == prefix), table)
}

/// The API gives nanoseconds, and the stock command line prints text.
fn spell_ttl(pool: &mut Value) {
    if let Some(ttl) = pool.get_mut("NodeIdentityTTL")
        && let Some(nanos) = ttl.as_i64()
    {
        *ttl = decamp_model::Duration::from_nanos(nanos).to_string().into();
    }
}

fn table(pools: &[NodePool]) -> Table {
    let mut table = Table::new(&["Name", "Description"]);
    pools.iter().for_each(|pool| table.row(&[&pool.name, &pool.description]));
    table
}
