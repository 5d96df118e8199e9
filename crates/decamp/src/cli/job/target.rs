//! The job that a command is about, and its versions.

use anyhow::{Context, Result};
use decamp_api::jobs::Job;
use decamp_api::{Client, QueryOptions};

use crate::cli::connection::Connection;
use crate::cli::lookup;

/// A client in the job's namespace, and the job's whole id.
pub async fn find(connection: &Connection, prefix: &str) -> Result<(Client, String)> {
    let client = connection.client()?;
    let job = lookup::job(&client, prefix).await?;
    Ok((client.with_namespace(job.namespace), job.id))
}

/// The version with that number, or else the current one.
pub async fn version(client: &Client, id: &str, number: Option<u64>) -> Result<Job> {
    let Some(number) = number else {
        return Ok(client.jobs().info(id, &QueryOptions::new()).await?.value);
    };
    let history = client.jobs().versions(id, None, &QueryOptions::new()).await?.value;
    let found = history.versions.into_iter().find(|job| job.version == number);
    found.with_context(|| format!("job {id:?} has no version {number}"))
}
