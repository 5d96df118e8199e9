//! `node meta …`

use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use decamp_api::{Client, QueryOptions, WriteOptions};
use serde_json::json;

use crate::cli::connection::Connection;
use crate::cli::lookup::NodeChoice;
use crate::cli::{flags, output};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show a node's metadata, and where it comes from
    #[command(after_help = "Example:\n  decamp node meta read -node-id 5e0b21c4")]
    Read(ReadArgs),
    /// Set or unset metadata, which the node keeps across restarts
    #[command(after_help = "Example:\n  decamp node meta apply -unset spare rack=r7")]
    Apply(ApplyArgs),
}

#[derive(clap::Args)]
pub struct ReadArgs {
    /// Print JSON, as the API returns it
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
pub struct ApplyArgs {
    /// The keys to set
    #[arg(value_name = "KEY=VALUE", value_parser = flags::key_value)]
    set: Vec<(String, String)>,
    /// The keys to unset, with commas between them
    #[arg(long, value_name = "KEYS", value_delimiter = ',')]
    unset: Vec<String>,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
struct Target {
    /// The node's id, or the start of it [default: the agent's own]
    #[arg(long, value_name = "ID")]
    node_id: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

impl Target {
    async fn find(self) -> Result<(Client, Option<String>)> {
        let client = self.connection.client()?;
        let choice = NodeChoice { node: self.node_id, own: false };
        let node = if choice.is_given() { Some(choice.find(&client).await?.id) } else { None };
        Ok((client, node))
    }
}

pub async fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Read(args) => read(args).await?,
        Command::Apply(args) => apply(args).await?,
    }
    Ok(ExitCode::SUCCESS)
}

async fn read(args: ReadArgs) -> Result<()> {
    let (client, node) = args.target.find().await?;
    let meta = client.nodes().meta(node.as_deref(), &QueryOptions::new()).await?;
    if args.json {
        let (all, dynamic, configured) = (meta.effective, meta.dynamic, meta.configured);
        output::json(&json!({ "Meta": all, "Dynamic": dynamic, "Static": configured }));
        return Ok(());
    }
    output::line("All Meta");
    output::fields(meta.effective);
    output::heading("Dynamic Meta");
    output::fields(meta.dynamic.into_iter().map(|(key, it)| (key, it.unwrap_or("<unset>".into()))));
    output::heading("Static Meta");
    output::fields(meta.configured);
    Ok(())
}

async fn apply(args: ApplyArgs) -> Result<()> {
    let unset = args.unset.into_iter().filter(|key| !key.is_empty()).map(|key| (key, None));
    let mut changes = BTreeMap::from_iter(args.set.into_iter().map(|(key, it)| (key, Some(it))));
    changes.extend(unset);
    ensure!(!changes.is_empty(), "give a KEY=VALUE to set, or -unset");
    let (client, node) = args.target.find().await?;
    let applied = client.nodes().apply_meta(node.as_deref(), &changes, &WriteOptions::new()).await;
    applied.map(drop).context("cannot apply the metadata")
}
