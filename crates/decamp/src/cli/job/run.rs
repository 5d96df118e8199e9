//! `job run`

use std::process::ExitCode;

use anyhow::{Context, Result};
use decamp_api::WriteOptions;
use decamp_api::jobs::RegisterRequest;
use serde_json::json;

use super::file::{self, JobFile};
use super::follow;
use crate::cli::connection::Connection;
use crate::cli::format::Detail;
use crate::cli::output::{self, say};

#[derive(clap::Args)]
#[command(
    after_help = "Exit codes: 0 running, 1 error or failed deployment, 2 not all of it could be placed."
)]
pub struct Args {
    #[command(flatten)]
    file: JobFile,
    /// Return once the job is registered
    #[arg(long)]
    detach: bool,
    /// Print the job as the API's JSON, and submit nothing
    #[arg(long)]
    output: bool,
    /// Submit only if the job's modify index is still this; with 0, only if it is new
    #[arg(long, value_name = "INDEX")]
    check_index: Option<u64>,
    /// Keep the counts that existing groups have now
    #[arg(long)]
    preserve_counts: bool,
    #[command(flatten)]
    detail: Detail,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    if args.output {
        output::json(&json!({"Job": args.file.read(decamp_jobspec::parse)?}));
        return Ok(ExitCode::SUCCESS);
    }
    let spec = args.file.read(decamp_jobspec::parse_checked)?;
    let client = file::scoped(args.connection.client()?, &spec);

    let mut request = RegisterRequest::new(spec).preserve_counts(args.preserve_counts);
    if let Some(index) = args.check_index {
        request = request.check_index(index);
    }
    let update = client
        .jobs()
        .register(&request, &WriteOptions::new())
        .await
        .context("cannot register the job")?;
    if let Some(warnings) = &update.warnings {
        output::complain(&format!("Job Warnings:\n{warnings}"));
    }
    match &update.eval_id {
        Some(eval_id) if !args.detach => follow::rollout(&client, eval_id, args.detail).await,
        eval_id => {
            say!("Job registration successful");
            eval_id.iter().for_each(|id| say!("Evaluation ID: {id}"));
            Ok(ExitCode::SUCCESS)
        }
    }
}
