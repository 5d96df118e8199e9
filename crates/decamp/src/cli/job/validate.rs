//! `job validate`

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use decamp_api::{Error, WriteOptions};
use decamp_jobspec::Limits;

use super::file::{self, JobFile};
use crate::cli::connection::Connection;
use crate::cli::output::{self, say};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  decamp job validate web.nomad.hcl")]
pub struct Args {
    #[command(flatten)]
    file: JobFile,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let spec = args.file.read(decamp_jobspec::parse_checked)?;
    let client = file::scoped(args.connection.client()?, &spec);
    let (errors, warnings) = match client.jobs().validate(&spec, &WriteOptions::new()).await {
        // Job files are often checked where no cluster is near.
        Err(error @ Error::Unreachable { .. }) => {
            output::complain(&format!(
                "Namespace, region and job_max_count are unchecked: {error}"
            ));
            let job = decamp_jobspec::complete(&spec)?;
            let report =
                decamp_jobspec::validate(&job, &Limits { job_max_count: 0, ..<_>::default() });
            (report.errors, report.warnings.join("\n"))
        }
        verdict => {
            let verdict = verdict.context("cannot validate the job")?;
            (verdict.errors, verdict.warnings.unwrap_or_default())
        }
    };
    if !warnings.is_empty() {
        output::complain(&format!("Job Warnings:\n{warnings}"));
    }
    ensure!(errors.is_empty(), "the job is invalid:\n* {}", errors.join("\n* "));
    say!("Job validation successful");
    Ok(ExitCode::SUCCESS)
}
