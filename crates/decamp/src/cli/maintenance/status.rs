//! `maintenance status`

use std::process::ExitCode;

use anyhow::{Result, ensure};
use decamp_api::maintenance::Run;
use decamp_api::{Client, QueryOptions};

use super::{find, follow, view};
use crate::cli::connection::Connection;
use crate::cli::format::{self, Detail};
use crate::cli::listing::{self, Listing};
use crate::cli::output::{self, say};

#[derive(clap::Args)]
#[command(after_help = follow::EXIT_CODES)]
pub struct Args {
    /// The run's id, or the start of it
    run: Option<String>,
    /// Follow the run until it is complete, cancelled or paused
    #[arg(long)]
    monitor: bool,
    /// Wait for a node to work on, and print its id and name; print nothing if the run stops first
    #[arg(long)]
    next: bool,
    /// Print JSON, as the API returns it
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    detail: Detail,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    ensure!(
        !args.next || !(args.monitor || args.json),
        "-next goes with neither -monitor nor -json"
    );
    let client = args.connection.client()?;
    let Some(prefix) = &args.run else {
        ensure!(!args.monitor && !args.next, "-monitor and -next need a run's id");
        return list(&client, &args).await.map(|()| ExitCode::SUCCESS);
    };
    args.listing.refuse()?;
    let run = find::run(&client, prefix).await?;
    match args {
        Args { next: true, .. } => return follow::next_node(&client, run).await,
        Args { monitor: true, json: true, .. } => return follow::as_json(&client, run).await,
        Args { monitor: true, .. } => return follow::show(&client, run).await,
        Args { json: true, .. } => follow::print_json(&client, &run.id).await?,
        // The list leaves out what each drain waits on.
        Args { detail, .. } => {
            show(&client.maintenance().info(&run.id, &QueryOptions::new()).await?.value, detail);
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn list(client: &Client, args: &Args) -> Result<()> {
    let query = args.listing.query();
    if args.json {
        return listing::print_json(client, "maintenance", &query).await;
    }
    let reply = client.maintenance().list(&query).await?;
    match &reply.value[..] {
        [] => say!("No maintenance runs"),
        runs => view::runs(runs).print(),
    }
    listing::mention_next_page(&reply.meta);
    Ok(())
}

fn show(run: &Run, detail: Detail) {
    output::fields([
        ("ID", run.id.clone()),
        ("Status", run.status.to_string()),
        ("Detail", run.detail.clone()),
        ("Progress", view::tally(run)),
        ("Max Parallel", run.max_parallel.to_string()),
        ("Group By", run.group_by.clone().unwrap_or_default()),
        ("Await Reboot", run.await_reboot.to_string()),
        ("Started", format::time(run.create_time)),
        ("Modified", format::time(run.modify_time)),
    ]);
    output::heading("Nodes");
    view::nodes(&run.nodes, detail).print();
    let advice = follow::advice(run);
    if !advice.is_empty() {
        say!();
        advice.iter().for_each(|line| output::line(line));
    }
}
