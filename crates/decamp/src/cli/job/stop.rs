//! `job stop`

use std::process::ExitCode;

use anyhow::{Context, Result};
use decamp_api::WriteOptions;
use decamp_api::jobs::StopRequest;

use super::follow;
use crate::cli::connection::Connection;
use crate::cli::format::Detail;
use crate::cli::{lookup, output};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  decamp job stop -purge web")]
pub struct Args {
    /// The id of each job, or the start of it
    #[arg(required = true, value_name = "JOB")]
    jobs: Vec<String>,
    /// Remove the job's record too
    #[arg(long)]
    purge: bool,
    /// Print the evaluation's id and return at once
    #[arg(long)]
    detach: bool,
    /// Signal tasks without waiting out their shutdown_delay
    #[arg(long)]
    no_shutdown_delay: bool,
    /// Do not ask before acting on the start of an id
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    detail: Detail,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let client = args.connection.client()?;
    // A mistake in any name stops no job.
    let mut jobs = Vec::new();
    for prefix in &args.jobs {
        let job = lookup::job(&client, prefix).await?;
        if job.id != *prefix && !args.yes {
            output::confirm(&format!("Stop job {:?}?", job.id))?;
        }
        jobs.push(job);
    }

    let request = StopRequest::new().purge(args.purge).skip_shutdown_delay(args.no_shutdown_delay);
    for job in jobs {
        let client = client.clone().with_namespace(job.namespace);
        let update = client.jobs().stop(&job.id, &request, &WriteOptions::new()).await;
        match update.with_context(|| format!("cannot stop job {:?}", job.id))?.eval_id {
            Some(eval_id) if args.detach => output::line(&eval_id),
            Some(eval_id) => drop(follow::evaluation(&client, &eval_id, args.detail).await?),
            None => {}
        }
    }
    Ok(ExitCode::SUCCESS)
}
