//! `job scale` and `job scaling-events`

use std::cmp::Reverse;
use std::fmt::Display;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use decamp_api::jobs::ScaleRequest;
use decamp_api::{QueryOptions, WriteOptions};

use super::follow::Following;
use super::target;
use crate::cli::connection::Connection;
use crate::cli::format::{self, Detail};
use crate::cli::output::{Table, say};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  decamp job scale web api 5")]
pub struct Args {
    /// The job's id, or the start of it
    job: String,
    /// The group, which a job with only one can leave out, and its new count
    #[arg(required = true, num_args = 1..=2, value_name = "[GROUP] COUNT")]
    words: Vec<String>,
    /// Scale only if the job's modify index is still this
    #[arg(long, value_name = "INDEX")]
    check_index: Option<u64>,
    #[command(flatten)]
    following: Following,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let (group, count) = match args.words.as_slice() {
        [count] => (None, count),
        [group, count] => (Some(group.clone()), count),
        _ => bail!("give a count, or a group and a count"),
    };
    let count = count.parse().ok().with_context(|| format!("{count:?} is not a count"))?;
    let (client, id) = target::find(&args.connection, &args.job).await?;
    let group = match group {
        Some(group) => group,
        None => {
            let status = client.jobs().scale_status(&id, &QueryOptions::new()).await?.value;
            match Vec::from_iter(status.task_groups.into_keys()).as_slice() {
                [only] => only.clone(),
                all => bail!("name the group to scale: {}", all.join(", ")),
            }
        }
    };
    let request = ScaleRequest::new(group, Some(count))
        .message("submitted using the Decamp CLI")
        .check_index(args.check_index.unwrap_or(0));
    let update = client.jobs().scale(&id, &request, &WriteOptions::new()).await;
    let update = update.with_context(|| format!("cannot scale job {id:?}"))?;
    args.following.report(&client, &update, "Job scaling successful").await
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  decamp job scaling-events -verbose web")]
pub struct EventsArgs {
    /// The job's id, or the start of it
    job: String,
    #[command(flatten)]
    detail: Detail,
    #[command(flatten)]
    connection: Connection,
}

pub async fn events(args: EventsArgs) -> Result<ExitCode> {
    let (client, id) = target::find(&args.connection, &args.job).await?;
    let groups = client.jobs().scale_status(&id, &QueryOptions::new()).await?.value.task_groups;
    let mut events: Vec<_> =
        groups.iter().flat_map(|(name, it)| it.events.iter().map(move |it| (name, it))).collect();
    if events.is_empty() {
        say!("No events found");
        return Ok(ExitCode::SUCCESS);
    }
    events.sort_by_key(|(_, event)| Reverse(event.time));
    let header = ["Task Group", "Count", "PrevCount", "Date", "Error", "Eval ID", "Message"];
    let columns = if args.detail.verbose { header.len() } else { 4 };
    let mut table = Table::new(&header[..columns]);
    for (group, event) in events {
        let count = event.count.map(|count| count.to_string()).unwrap_or_default();
        let (date, eval) = (format::time(event.time), event.eval_id.clone().unwrap_or_default());
        let row: [&dyn Display; 7] =
            [group, &count, &event.previous_count, &date, &event.error, &eval, &event.message];
        table.row(&row[..columns]);
    }
    table.print();
    Ok(ExitCode::SUCCESS)
}
