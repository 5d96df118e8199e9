//! `job tag …`

use std::process::ExitCode;

use anyhow::{Context, Result};
use decamp_api::WriteOptions;

use super::target;
use crate::cli::connection::Connection;
use crate::cli::output::say;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Name a version, which keeps it from being forgotten
    #[command(after_help = "Example:\n  decamp job tag apply -name golden -version 3 web")]
    Apply {
        #[command(flatten)]
        tag: Tag,
        /// A note for people
        #[arg(long, value_name = "TEXT")]
        description: Option<String>,
        /// Tag this version, and not the current one
        #[arg(long)]
        version: Option<u64>,
    },
    /// Take a name off its version
    #[command(after_help = "Example:\n  decamp job tag unset -name golden web")]
    Unset(Tag),
}

#[derive(clap::Args)]
pub struct Tag {
    /// The job's id, or the start of it
    job: String,
    /// The tag's name
    #[arg(long)]
    name: String,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(command: Command) -> Result<ExitCode> {
    let (Command::Apply { tag, .. } | Command::Unset(tag)) = &command;
    let (client, id) = target::find(&tag.connection, &tag.job).await?;
    let (jobs, name, options) = (client.jobs(), &tag.name, WriteOptions::new());
    if let Command::Apply { description, version, .. } = &command {
        let version = target::version(&client, &id, *version).await?.version;
        let description = description.as_deref().unwrap_or_default();
        let tagged = jobs.tag(&id, version, name, description, &options).await;
        tagged.with_context(|| format!("cannot tag job {id:?}"))?;
        say!("Job version {version} tagged with name {name:?}");
    } else {
        jobs.untag(&id, name, &options).await.context("cannot remove the tag")?;
        say!("Tag {name:?} removed from job {id:?}");
    }
    Ok(ExitCode::SUCCESS)
}
