//! `job rebalance`

use std::collections::{HashMap, HashSet};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use decamp_api::allocations::{Allocation, DesiredStatus};
use decamp_api::jobs::{Jobs, Move, Rebalance, RebalanceRequest};
use decamp_api::{QueryOptions, WriteOptions};

use crate::cli::connection::Connection;
use crate::cli::format::{Detail, counted, now};
use crate::cli::output::{self, Table, say};
use crate::cli::watch::Watch;
use crate::cli::{flags, lookup};

const CANCELED: u8 = 2;

#[derive(clap::Args)]
#[command(
    after_help = "Exit codes: 0 balanced, 1 error or unhealthy replacement, 2 cancelled, or ended by a change to the job."
)]
pub struct Args {
    /// The job's id, or the start of it
    job: String,
    /// List the moves, and make none
    #[arg(long)]
    plan: bool,
    /// Stop the rebalance in progress
    #[arg(long)]
    cancel: bool,
    /// `strategy=…` picks how work moves, as in a drain
    #[arg(long, value_name = "KEY=VALUE", value_parser = flags::key_value)]
    meta: Vec<(String, String)>,
    /// Return at once, without following the moves
    #[arg(long)]
    detach: bool,
    /// Print the moves as JSON, and nothing else
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    detail: Detail,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    ensure!(
        flags::count([args.plan, args.cancel, args.detach]) <= 1,
        "pass only one of -plan, -cancel and -detach"
    );
    ensure!(
        !args.cancel || (args.meta.is_empty() && !args.json),
        "-cancel takes neither -meta nor -json"
    );
    let client = args.connection.client()?;
    let job = lookup::job(&client, &args.job).await?;
    let (jobs, id) = (client.with_namespace(job.namespace).jobs(), &job.id);
    if args.cancel {
        return cancel(&jobs, id).await;
    }

    let request = RebalanceRequest::new().plan(args.plan);
    let request = args.meta.iter().fold(request, |request, (key, value)| request.meta(key, value));
    let begun = jobs.rebalance(id, &request, &WriteOptions::new()).await;
    let begun = begun.with_context(|| format!("cannot rebalance job {id:?}"))?;
    if args.json {
        output::json(&serde_json::to_value(&begun)?);
    } else {
        show(&begun, &args);
    }
    if args.plan || args.detach || !begun.running {
        return Ok(ExitCode::SUCCESS);
    }

    let tell = |text: String| {
        if !args.json {
            say!("{}: {text}", now());
        }
    };
    let left = follow_moves(&jobs, id, tell).await?;
    let version = jobs.info(id, &QueryOptions::new()).await?.value.job_modify_index;
    if left > 0 || version > begun.index {
        tell("The rebalance was cancelled, or the job changed, before it was complete".to_owned());
        return Ok(CANCELED.into());
    }
    await_health(&jobs, &begun, tell).await?;
    tell(format!("Job {id:?} is rebalanced"));
    Ok(ExitCode::SUCCESS)
}

async fn cancel(jobs: &Jobs, id: &str) -> Result<ExitCode> {
    let status = jobs.rebalance_status(id, &QueryOptions::new()).await?.value;
    ensure!(status.running, "job {id:?} is not being rebalanced");
    jobs.cancel_rebalance(id, &WriteOptions::new()).await?;
    say!("The rebalance of job {id:?} is cancelled");
    Ok(ExitCode::SUCCESS)
}

fn show(rebalance: &Rebalance, args: &Args) {
    let Rebalance { job_id, moves, .. } = rebalance;
    if moves.is_empty() {
        return match rebalance.has_preferences {
            true => say!("Nothing to move: no move would improve job {job_id:?}"),
            false => say!("Nothing to move: job {job_id:?} has no spread or affinity"),
        };
    }
    let verb = if args.plan { "would move" } else { "moves" };
    say!("Rebalancing job {job_id:?} {verb} {}", counted(moves.len() as u64, "allocation"));
    say!();
    let mut table = Table::new(&["ID", "Name", "From", "To", "Strategy"]);
    for it in moves {
        let id = args.detail.id(&it.id);
        table.row(&[&id, &it.name, &it.node_name, &it.to_node_name, &it.strategy]);
    }
    table.print();
}

/// Waits for the rebalance to end, and returns the number of moves that it left unmade.
async fn follow_moves(jobs: &Jobs, id: &str, tell: impl Fn(String)) -> Result<usize> {
    let (mut watch, mut told) = (Watch::live(), HashMap::new());
    loop {
        let status = watch.next(async |query| jobs.rebalance_status(id, query).await).await;
        let status = status.context("cannot follow the rebalance, which may still be going on")?;
        if !status.running {
            return Ok(status.moves.len());
        }
        let left = counted(status.moves.len() as u64, "move");
        for Move { id, name, detail, .. } in status.moves {
            if !detail.is_empty() && told.insert(id, detail.clone()).as_ref() != Some(&detail) {
                tell(format!("{left} left; {name} waits: {detail}"));
            }
        }
    }
}

async fn await_health(jobs: &Jobs, begun: &Rebalance, tell: impl Fn(String)) -> Result<()> {
    let (mut watch, mut told) = (Watch::default(), HashSet::new());
    loop {
        let allocs = watch.next(async |query| jobs.allocations(&begun.job_id, query).await).await?;
        let (mut slots, mut all_healthy) = (HashSet::new(), true);
        // The list is newest first, so this finds the present holder of each slot.
        let new = allocs.iter().filter(|alloc| {
            alloc.create_index >= begun.index
                && alloc.desired_status == DesiredStatus::Run
                && slots.insert(&alloc.name)
        });
        for Allocation { id, name, node_name, client_status, deployment_status, .. } in new {
            let verdict = deployment_status.as_ref().and_then(|health| health.healthy);
            ensure!(
                verdict != Some(false) && !client_status.is_terminal(),
                "the replacement {name} ({id}) on {node_name} is unhealthy"
            );
            all_healthy &= verdict.is_some();
            if verdict.is_some() && told.insert(id.clone()) {
                tell(format!("{name} is healthy on {node_name}"));
            }
        }
        if all_healthy {
            return Ok(());
        }
    }
}
