//! `job promote`

use std::process::ExitCode;

use anyhow::{Context, Result};
use decamp_api::QueryOptions;

use crate::cli::connection::Connection;
use crate::cli::deployment::Promotion;
use crate::cli::lookup;

#[derive(clap::Args)]
pub struct Args {
    /// The job's id, or the start of it
    job: String,
    #[command(flatten)]
    promotion: Promotion,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let client = args.connection.client()?;
    let job = lookup::job(&client, &args.job).await?;
    let client = client.with_namespace(job.namespace);
    let latest = client.jobs().latest_deployment(&job.id, &QueryOptions::new()).await?.value;
    let latest =
        latest.with_context(|| format!("job {:?} has no deployment to promote", job.id))?;
    args.promotion.run(&client, &latest.id).await
}
