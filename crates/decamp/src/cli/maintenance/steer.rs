//! `maintenance pause`, `resume`, `cancel` and `release`

use std::process::ExitCode;

use anyhow::{Context, Result};
use decamp_api::maintenance::Run;
use decamp_api::{Client, WriteOptions};

use super::{find, follow, view};
use crate::cli::connection::Connection;
use crate::cli::output::{self, say};

#[derive(clap::Args)]
pub struct Target {
    /// The run's id, or the start of it
    run: String,
    #[command(flatten)]
    connection: Connection,
}

impl Target {
    async fn find(&self) -> Result<(Client, Run)> {
        let client = self.connection.client()?;
        let run = find::run(&client, &self.run).await?;
        Ok((client, run))
    }
}

#[derive(clap::Args)]
#[command(after_help = follow::EXIT_CODES)]
pub struct Resume {
    /// Follow the run afterwards
    #[arg(long)]
    monitor: bool,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
pub struct Cancel {
    /// Do not ask before acting on the start of an id
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
pub struct Release {
    #[command(flatten)]
    target: Target,
    /// The node's name, its id, or the start of its id
    #[arg(help_heading = None)]
    node: String,
}

pub async fn pause(target: Target) -> Result<ExitCode> {
    let (client, run) = target.find().await?;
    let paused = client.maintenance().pause(&run.id, &WriteOptions::new()).await;
    Ok(report(&paused.context("cannot pause the run")?))
}

pub async fn resume(args: Resume) -> Result<ExitCode> {
    let (client, run) = args.target.find().await?;
    let resumed = client.maintenance().resume(&run.id, &WriteOptions::new()).await;
    let run = resumed.context("cannot resume the run")?;
    if args.monitor { follow::show(&client, run).await } else { Ok(report(&run)) }
}

pub async fn cancel(args: Cancel) -> Result<ExitCode> {
    let (client, run) = args.target.find().await?;
    if !args.yes && run.id != args.target.run {
        output::confirm(&format!("Cancel run {:?}?", run.id))?;
    }
    let cancelled = client.maintenance().cancel(&run.id, &WriteOptions::new()).await;
    let cancelled = cancelled.context("cannot cancel the run")?;
    view::changes(&run.nodes, &cancelled.nodes).iter().for_each(|line| output::line(line));
    Ok(report(&cancelled))
}

pub async fn release(args: Release) -> Result<ExitCode> {
    let (client, run) = args.target.find().await?;
    let known = run.nodes.iter().map(|it| find::Node { id: &it.node_id, name: &it.name });
    let node = find::node(&Vec::from_iter(known), &args.node)
        .with_context(|| format!("in run {:?}", run.id))?;
    let released = client.maintenance().release(&run.id, node.id, &WriteOptions::new()).await;
    released.with_context(|| format!("cannot release node {:?}", node.name))?;
    say!("Node {:?} ({}) released", node.name, node.id);
    Ok(ExitCode::SUCCESS)
}

fn report(run: &Run) -> ExitCode {
    say!("{} ({})", view::headline(run), view::tally(run));
    ExitCode::SUCCESS
}
