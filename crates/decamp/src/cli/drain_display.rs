//! Shows a drain as it happens: a line a step, and on a terminal a progress bar beneath them.

use std::collections::HashSet;
use std::convert::Infallible;
use std::io::IsTerminal;
use std::time::Duration;

use anyhow::{Context, Result};
use decamp_api::allocations::ClientStatus;
use decamp_api::monitor::{DrainEvent, DrainMonitor, MonitorOptions};
use decamp_api::nodes::{DrainOutcome, Holdout, Nodes};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use super::format::{self, Detail};
use super::output::{escape, say};
use super::watch::Watch;

const BAR: &str = "{spinner} [{bar:24}] {pos}/{len} stopped, {elapsed}  {wide_msg}";

/// Follows the drain of `node_id` from `index`, and says how it ended.
pub async fn follow(
    nodes: &Nodes,
    node_id: &str,
    index: u64,
    options: &MonitorOptions,
) -> Result<DrainOutcome> {
    let bar = progress_bar()?;
    tokio::select! {
        outcome = show_steps(nodes.monitor_drain(node_id, index, options), &bar) => outcome,
        never = show_reasons(nodes, node_id, &bar) => match never {},
    }
}

fn progress_bar() -> Result<ProgressBar> {
    if !std::io::stdout().is_terminal() {
        return Ok(ProgressBar::hidden());
    }
    let bar = ProgressBar::with_draw_target(None, ProgressDrawTarget::stdout())
        .with_style(ProgressStyle::with_template(BAR)?.progress_chars("=> "))
        .with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(100));
    Ok(bar)
}

async fn show_steps(mut monitor: DrainMonitor, bar: &ProgressBar) -> Result<DrainOutcome> {
    let (mut completed, mut ended, mut lost) = (None, None, false);
    while let Some(message) = monitor.next().await {
        let message = message.context("cannot follow the drain, which may still be going on")?;
        bar.set_length(message.progress.total as u64);
        bar.set_position(message.progress.stopped as u64);
        bar.suspend(|| say!("{}: {message}", format::now()));
        match message.event {
            DrainEvent::StatusChanged { to: ClientStatus::Lost, .. } => lost = true,
            DrainEvent::Complete { outcome, .. } => {
                completed = Some(outcome);
                // Unless the allocations are heard to stop.
                ended = Some(DrainOutcome::NodeLost);
            }
            DrainEvent::AllStopped if !lost => ended = completed.take(),
            DrainEvent::Canceled => ended = Some(DrainOutcome::Canceled),
            _ => {}
        }
    }
    ended.context("the node is not draining")
}

/// Keeps the main reason for waiting beside the bar, and prints those that need a person, once.
async fn show_reasons(nodes: &Nodes, node_id: &str, bar: &ProgressBar) -> Infallible {
    let mut watch = Watch::default();
    let mut told = HashSet::new();
    // The reasons are an extra, which Nomad lacks. The monitor reports any real trouble.
    while let Ok(report) = watch.next(async |query| nodes.drain_status(node_id, query).await).await
    {
        let main = report.allocations.iter().min_by_key(|held| !held.waiting_on.needs_attention());
        bar.set_message(main.map(|held| escape(&reason(held))).unwrap_or_default());
        for held in &report.allocations {
            if held.waiting_on.needs_attention()
                && told.insert((held.id.clone(), held.waiting_on.clone()))
            {
                let id = Detail::default().id(&held.id);
                bar.suspend(|| say!("{}: Alloc {id:?} of {}", format::now(), reason(held)));
            }
        }
    }
    std::future::pending().await
}

fn reason(held: &Holdout) -> String {
    let reason = format!("{}.{} waits on {}", held.job_id, held.task_group, held.waiting_on);
    if held.detail.is_empty() { reason } else { format!("{reason}: {}", held.detail) }
}
