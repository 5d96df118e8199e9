//! The allocation and the task that a command is about.

use anyhow::{Context, Result, bail};
use decamp_api::allocations::{Allocation, ClientStatus};
use decamp_api::jobs::JobListing;
use decamp_api::{Client, QueryOptions};

use crate::cli::format::Detail;
use crate::cli::lookup;

#[derive(clap::Args)]
pub struct Target {
    /// The allocation's id, or the start of it
    allocation: String,
    /// The id is a job's: take its newest allocation, and rather one that runs
    #[arg(long)]
    job: bool,
    /// With -job, take an allocation of this group
    #[arg(long, requires = "job")]
    group: Option<String>,
}

impl Target {
    pub async fn find(&self, client: &Client) -> Result<Allocation> {
        if !self.job {
            return lookup::allocation(client, &self.allocation).await;
        }
        of_job(client, &lookup::job(client, &self.allocation).await?, self.group.as_deref()).await
    }
}

pub async fn of_job(client: &Client, job: &JobListing, group: Option<&str>) -> Result<Allocation> {
    let query = QueryOptions::new().namespace(&job.namespace);
    let allocs = client.jobs().allocations(&job.id, &query).await?.value.into_iter();
    let alloc = allocs
        .filter(|alloc| group.is_none_or(|group| alloc.task_group == group))
        .max_by_key(|alloc| (alloc.client_status == ClientStatus::Running, alloc.create_index));
    let scope = if group.is_some() { " in that group" } else { "" };
    alloc.with_context(|| format!("job {:?} has no allocation{scope}", job.id))
}

/// The one that is `named`, or else the only one.
pub fn task<'a>(alloc: &'a Allocation, named: Option<&'a str>, detail: Detail) -> Result<&'a str> {
    let id = detail.id(&alloc.id);
    let tasks = Vec::from_iter(alloc.task_states.keys().map(String::as_str));
    match (named, tasks.as_slice()) {
        (Some(task), _) | (None, &[task]) => Ok(task),
        (None, []) => bail!("no task of allocation {id:?} has started"),
        (None, _) => bail!("name one of the tasks of allocation {id:?}: {}", tasks.join(", ")),
    }
}
