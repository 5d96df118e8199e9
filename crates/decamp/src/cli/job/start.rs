//! `job start`

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use decamp_api::WriteOptions;
use decamp_api::jobs::RegisterRequest;

use super::follow::Following;
use super::target;
use crate::cli::connection::Connection;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  decamp job start web")]
pub struct Args {
    /// The job's id, or the start of it
    job: String,
    #[command(flatten)]
    following: Following,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let (client, id) = target::find(&args.connection, &args.job).await?;
    let mut job = target::version(&client, &id, None).await?;
    ensure!(job.stopped, "job {id:?} has not been stopped");
    job.spec["Stop"] = false.into();
    let request = RegisterRequest::new(job.spec).check_index(job.job_modify_index);
    let update = client.jobs().register(&request, &WriteOptions::new()).await;
    let update = update.with_context(|| format!("cannot start job {id:?}"))?;
    args.following.report(&client, &update, "Job start successful").await
}
