//! `job history`

use std::process::ExitCode;

use anyhow::{Result, ensure};
use decamp_api::QueryOptions;
use decamp_api::jobs::DiffBase;

use super::{diff, target};
use crate::cli::connection::Connection;
use crate::cli::format;
use crate::cli::output::{self, say};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  decamp job history -p web")]
pub struct Args {
    /// The job's id, or the start of it
    job: String,
    /// Show how each version differs from the one before
    #[arg(short = 'p')]
    diffs: bool,
    /// With -p, compare with the version that has this tag
    #[arg(long, value_name = "TAG", conflicts_with = "diff_version")]
    diff_tag: Option<String>,
    /// With -p, compare with this version
    #[arg(long, value_name = "VERSION")]
    diff_version: Option<u64>,
    /// Show each version's whole specification
    #[arg(long)]
    full: bool,
    /// Show only this version
    #[arg(long)]
    version: Option<u64>,
    /// Print the API's JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    ensure!(!(args.json && (args.diffs || args.full)), "-json goes with neither -p nor -full");
    let base = args.diff_tag.map(DiffBase::Tag).or(args.diff_version.map(DiffBase::Version));
    ensure!(args.diffs || base.is_none(), "-diff-tag and -diff-version need -p");
    let base = args.diffs.then(|| base.unwrap_or(DiffBase::Previous));

    let (client, id) = target::find(&args.connection, &args.job).await?;
    let history = client.jobs().versions(&id, base.as_ref(), &QueryOptions::new()).await?.value;
    let mut shown: Vec<_> = history.versions.into_iter().enumerate().collect();
    if let Some(number) = args.version {
        shown.retain(|(_, job)| job.version == number);
        ensure!(!shown.is_empty(), "job {id:?} has no version {number}");
    }
    if args.json {
        let specs: Vec<_> = shown.into_iter().map(|(_, job)| job.spec).collect();
        match (args.version, specs.as_slice()) {
            (Some(_), [only]) => output::json(only),
            _ => output::json(&specs.into()),
        }
        return Ok(ExitCode::SUCCESS);
    }
    for (position, (at, job)) in shown.into_iter().enumerate() {
        if position > 0 {
            say!();
        }
        let mut fields = vec![
            ("Version", job.version.to_string()),
            ("Stable", job.stable.to_string()),
            ("Submit Date", format::time(job.submit_time)),
        ];
        if let Some(tag) = job.version_tag {
            fields.extend([("Tag Name", tag.name), ("Tag Description", tag.description)]);
        }
        output::fields(fields);
        history.diffs.get(at).into_iter().for_each(|it| diff::print(it, false));
        if args.full {
            output::json(&job.spec);
        }
    }
    Ok(ExitCode::SUCCESS)
}
