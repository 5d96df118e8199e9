//! Shows drains as they happen: a line a step, and on a terminal a live summary beneath them.

mod board;

use std::cell::RefCell;
use std::collections::HashMap;
use std::convert::Infallible;
use std::io::IsTerminal;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use decamp_api::allocations::ClientStatus;
use decamp_api::monitor::{DrainEvent, MonitorOptions};
use decamp_api::nodes::{DrainOutcome, Nodes, WaitingOn};
use futures_util::future::join_all;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use self::board::Board;
use super::format::{self, Detail};
use super::output::{escape, say};
use super::watch::Watch;

const BAR: &str = "{spinner} [{bar:24}] {pos}/{len} stopped, {elapsed}{msg}";
const REDRAW: Duration = Duration::from_millis(100);

/// Follows the drain of each node from its index to its end, and says how each ended.
pub async fn follow(
    nodes: &Nodes,
    drains: &[(&str, u64)],
    options: &MonitorOptions,
) -> Result<Vec<Result<DrainOutcome>>> {
    let display = &Display { nodes, bar: progress_bar()?, board: RefCell::default() };
    let each = drains.iter().map(|&(id, index)| async move {
        let outcome = tokio::select! {
            outcome = display.show_steps(id, index, options) => outcome,
            never = display.show_reasons(id) => match never {},
        };
        display.board.borrow_mut().end(id);
        outcome
    });
    tokio::select! {
        outcomes = join_all(each) => Ok(outcomes),
        never = display.redraw(), if !display.bar.is_hidden() => match never {},
    }
}

fn progress_bar() -> Result<ProgressBar> {
    if !std::io::stdout().is_terminal() {
        return Ok(ProgressBar::hidden());
    }
    Ok(ProgressBar::with_draw_target(None, ProgressDrawTarget::stdout())
        .with_style(ProgressStyle::with_template(BAR)?.progress_chars("=> "))
        .with_finish(ProgressFinish::AndClear))
}

struct Display<'a> {
    nodes: &'a Nodes,
    bar: ProgressBar,
    board: RefCell<Board>,
}

impl Display<'_> {
    async fn redraw(&self) -> Infallible {
        loop {
            let (stopped, total) = self.board.borrow().progress();
            let lines = self.board.borrow().lines(SystemTime::now());
            self.bar.set_length(total as u64);
            self.bar.set_position(stopped as u64);
            self.bar.set_message(Vec::from_iter(lines.iter().map(|it| escape(it))).join("\n"));
            self.bar.tick();
            tokio::time::sleep(REDRAW).await;
        }
    }

    async fn show_steps(
        &self,
        node_id: &str,
        index: u64,
        options: &MonitorOptions,
    ) -> Result<DrainOutcome> {
        let mut monitor = self.nodes.monitor_drain(node_id, index, options);
        let (mut completed, mut ended, mut lost) = (None, None, false);
        while let Some(message) = monitor.next().await {
            let message = message.with_context(|| {
                format!("cannot follow the drain of node {node_id:?}, which may still be going on")
            })?;
            self.board.borrow_mut().step(node_id, &message);
            self.bar.suspend(|| say!("{}: {message}", format::now()));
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
        ended.with_context(|| format!("node {node_id:?} is not draining"))
    }

    /// Prints each group's main reason when it changes. A terminal has them all in the summary, so
    /// there only those that need a person get a line.
    async fn show_reasons(&self, node_id: &str) -> Infallible {
        let (mut watch, mut told) = (Watch::live(), HashMap::new());
        let read = async |query: &_| self.nodes.drain_status(node_id, query).await;
        // The reasons are an extra, which Nomad lacks. The monitor reports any real trouble.
        while let Ok(report) = watch.next(read).await {
            for held in board::main_of_each_group(&report.allocations) {
                let (group, reason) = (board::group_of(held), board::reason(held));
                let is_news = told.insert(group, reason.clone()).as_ref() != Some(&reason);
                let is_shown = match held.waiting_on {
                    WaitingOn::Stopping => false,
                    ref other => other.needs_attention() || self.bar.is_hidden(),
                };
                if is_news && is_shown {
                    let (now, id) = (format::now(), Detail::default().id(&held.id));
                    let (job, group) = (&held.job_id, &held.task_group);
                    self.bar
                        .suspend(|| say!("{now}: Alloc {id:?} of {job}.{group} waits on {reason}"));
                }
            }
            self.board.borrow_mut().report(report);
        }
        std::future::pending().await
    }
}
