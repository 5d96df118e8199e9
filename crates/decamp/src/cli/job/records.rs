//! `job allocs` and `job deployments`

use std::cmp::Reverse;
use std::process::ExitCode;

use anyhow::Result;
use decamp_api::{Client, QueryOptions};

use super::target;
use crate::cli::connection::Connection;
use crate::cli::format::Detail;
use crate::cli::output::{self, say};
use crate::cli::{alloc, deployment};

#[derive(clap::Args)]
pub struct Records {
    /// The job's id, or the start of it
    job: String,
    /// Include those of a purged job that had the same id
    #[arg(long)]
    all: bool,
    /// Print the API's JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    detail: Detail,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  decamp job allocs web")]
pub struct AllocsArgs {
    #[command(flatten)]
    records: Records,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  decamp job deployments -latest web")]
pub struct DeploymentsArgs {
    /// Show only the latest
    #[arg(long)]
    latest: bool,
    #[command(flatten)]
    records: Records,
}

pub async fn allocs(AllocsArgs { records }: AllocsArgs) -> Result<ExitCode> {
    let (client, id) = target::find(&records.connection, &records.job).await?;
    if records.json {
        return records.print_json(&client, &id, "allocations").await;
    }
    match client.jobs().allocations(&id, &records.query()).await?.value.as_slice() {
        [] => say!("No allocations placed"),
        allocs => alloc::table(allocs, records.detail).print(),
    }
    Ok(ExitCode::SUCCESS)
}

pub async fn deployments(DeploymentsArgs { latest, records }: DeploymentsArgs) -> Result<ExitCode> {
    let (client, id) = target::find(&records.connection, &records.job).await?;
    if records.json {
        let route = if latest { "deployment" } else { "deployments" };
        return records.print_json(&client, &id, route).await;
    }
    let found = if latest {
        Vec::from_iter(client.jobs().latest_deployment(&id, &records.query()).await?.value)
    } else {
        client.jobs().deployments(&id, &records.query()).await?.value
    };
    match found.as_slice() {
        [] => say!("No deployments found"),
        found => deployment::table(found, records.detail).print(),
    }
    Ok(ExitCode::SUCCESS)
}

impl Records {
    fn query(&self) -> QueryOptions {
        QueryOptions::new().param("all", self.all.to_string())
    }

    /// A list comes newest first.
    async fn print_json(&self, client: &Client, id: &str, route: &str) -> Result<ExitCode> {
        let mut value = client.get_json(&["job", id, route], &self.query()).await?.value;
        if let Some(list) = value.as_array_mut() {
            list.sort_by_key(|record| Reverse(record["CreateIndex"].as_u64()));
        }
        output::json(&value);
        Ok(ExitCode::SUCCESS)
    }
}
