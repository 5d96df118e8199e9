//! `job revert`

use std::process::ExitCode;

use anyhow::{Context, Result};
use decamp_api::{QueryOptions, WriteOptions};

use super::follow::Following;
use super::target;
use crate::cli::connection::Connection;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  decamp job revert web 3")]
pub struct Args {
    /// The job's id, or the start of it
    job: String,
    /// The number or tag of the version to go back to
    version: String,
    #[command(flatten)]
    following: Following,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let (client, id) = target::find(&args.connection, &args.job).await?;
    let version = match args.version.parse() {
        Ok(number) => number,
        Err(_) => {
            let history = client.jobs().versions(&id, None, &QueryOptions::new()).await?.value;
            let mut tags =
                history.versions.into_iter().filter_map(|it| Some((it.version_tag?, it.version)));
            let found = tags.find(|(tag, _)| tag.name == args.version);
            found.with_context(|| format!("job {id:?} has no tag {:?}", args.version))?.1
        }
    };
    let update = client.jobs().revert(&id, version, None, &WriteOptions::new()).await;
    let update = update.with_context(|| format!("cannot revert job {id:?}"))?;
    args.following.report(&client, &update, "Job revert successful").await
}
