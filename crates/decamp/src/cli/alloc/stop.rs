//! `alloc stop`

use std::process::ExitCode;

use anyhow::{Context, Result};
use decamp_api::WriteOptions;
use decamp_api::allocations::StopRequest;

use crate::cli::connection::Connection;
use crate::cli::format::Detail;
use crate::cli::job::follow;
use crate::cli::{lookup, output};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  decamp alloc stop -detach 5b3a")]
pub struct Args {
    /// The allocation's id, or the start of it
    allocation: String,
    /// Print the evaluation's id and return at once
    #[arg(long)]
    detach: bool,
    /// Signal tasks without waiting out their shutdown_delay
    #[arg(long)]
    no_shutdown_delay: bool,
    #[command(flatten)]
    detail: Detail,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let client = args.connection.client()?;
    let alloc = lookup::allocation(&client, &args.allocation).await?;
    let client = client.with_namespace(alloc.namespace);
    let request = StopRequest::new().skip_shutdown_delay(args.no_shutdown_delay);
    let update = client.allocations().stop(&alloc.id, &request, &WriteOptions::new()).await;
    match update.with_context(|| format!("cannot stop allocation {}", alloc.id))?.eval_id {
        Some(eval_id) if args.detach => output::line(&eval_id),
        Some(eval_id) => return follow::rollout(&client, &eval_id, args.detail).await,
        None => {}
    }
    Ok(ExitCode::SUCCESS)
}
