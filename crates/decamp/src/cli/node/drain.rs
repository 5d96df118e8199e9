//! `node drain`. Exit code 0 after following a drain means that the nodes' work has stopped.

use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use decamp_api::monitor::MonitorOptions;
use decamp_api::nodes::{
    Deadline, DrainOutcome, DrainRequest, DrainStatus, Eligibility, NodeListing, Nodes,
};
use decamp_api::{Client, QueryOptions, WriteOptions};
use decamp_model::Duration;

use super::plan;
use crate::cli::connection::Connection;
use crate::cli::format::{self, Detail};
use crate::cli::lookup::NodeSet;
use crate::cli::output::{self, Table, say};
use crate::cli::{drain_display, flags};

pub const DEFAULT_DEADLINE: Duration = Duration::from_hours(1);
const FROM_NOW: u64 = u64::MAX;

#[derive(clap::Args)]
#[command(
    after_help = "Exit codes: 0 complete, 1 error, 2 cancelled, 3 the deadline stopped something or the node was lost. Of several nodes, the first of 1, 2 and 3 that applies. With -plan: 0 feasible, 2 not."
)]
pub struct Args {
    /// Start a drain, or change the one in progress
    #[arg(long)]
    enable: bool,
    /// Cancel the drain
    #[arg(long)]
    disable: bool,
    /// Follow the drain in progress, and change nothing
    #[arg(long)]
    monitor: bool,
    /// Say what the drain is waiting on, and change nothing
    #[arg(long)]
    status: bool,
    /// Say what a drain would do, and change nothing
    #[arg(long)]
    plan: bool,
    /// With -plan or -status, print JSON
    #[arg(long)]
    json: bool,
    /// Stop whatever is left after this long [default: 1h]
    #[arg(long, value_name = "DURATION")]
    deadline: Option<Duration>,
    /// Wait for as long as the work takes to move
    #[arg(long)]
    no_deadline: bool,
    /// Stop everything now
    #[arg(long)]
    force: bool,
    /// Leave system jobs running
    #[arg(long)]
    ignore_system: bool,
    /// With -disable, leave the node closed to new work
    #[arg(long)]
    keep_ineligible: bool,
    /// Return at once, without following the drain
    #[arg(long)]
    detach: bool,
    /// Record why
    #[arg(short)]
    message: Option<String>,
    /// Record a fact about the drain; `strategy=…` picks how work moves
    #[arg(long, value_name = "KEY=VALUE", value_parser = flags::key_value)]
    meta: Vec<(String, String)>,
    /// Do not ask before acting on a filter or the start of an id
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    nodes: NodeSet,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    args.check()?;
    let client = args.connection.client()?;
    let (nodes, chosen) = (client.nodes(), args.nodes.find(&client).await?);
    if args.plan {
        let ids = Vec::from_iter(chosen.iter().map(|node| node.id.clone()));
        return plan::run(&client, &ids, &args.request(None), args.json).await;
    }
    if args.status {
        ensure!(
            chosen.iter().any(|node| node.last_drain.is_some()),
            "{} never been drained",
            match chosen.as_slice() {
                [node] => format!("node {:?} has", node.id),
                _ => "these nodes have".to_owned(),
            }
        );
        if args.json {
            print_json(&client, &chosen).await?;
        } else {
            for (position, node) in chosen.iter().enumerate() {
                if position > 0 {
                    say!();
                }
                show_status(&nodes, node).await?;
            }
        }
        return Ok(ExitCode::SUCCESS);
    }
    let drains = if args.monitor {
        chosen.iter().map(in_progress).collect::<Result<_>>()?
    } else {
        confirm(&chosen, &args)?;
        change(&nodes, &chosen, &args).await?
    };
    if args.disable || args.detach {
        return Ok(ExitCode::SUCCESS);
    }
    say!("{}: Ctrl-C stops the monitoring, and not the drain", format::now());
    let options = MonitorOptions::new().ignore_system_jobs(args.ignore_system);
    let outcomes = drain_display::follow(&nodes, &drains, &options).await?;
    let endings = outcomes.into_iter().map(|outcome| {
        outcome.and_then(|outcome| Ending::of(outcome, args.force)).unwrap_or_else(|error| {
            output::complain(&format!("Error: {error:#}"));
            Ending::Unknown
        })
    });
    Ok(endings.fold(Ending::Complete, Ending::max).into())
}

/// From best to worst. After the last two, work may still be running.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Ending {
    Complete,
    CutShort,
    Canceled,
    Unknown,
}

impl Ending {
    fn of(outcome: DrainOutcome, forced: bool) -> Result<Self> {
        Ok(match outcome {
            DrainOutcome::Moved => Self::Complete,
            // Nomad records force as a deadline.
            DrainOutcome::Deadline if forced => Self::Complete,
            DrainOutcome::Deadline | DrainOutcome::NodeLost => Self::CutShort,
            DrainOutcome::Canceled => Self::Canceled,
            other => bail!("the drain ended in a way that this version does not know: {other}"),
        })
    }
}

impl From<Ending> for ExitCode {
    fn from(ending: Ending) -> Self {
        Self::from(match ending {
            Ending::Complete => 0,
            Ending::Unknown => 1,
            Ending::Canceled => 2,
            Ending::CutShort => 3,
        })
    }
}

impl Args {
    /// Refuses flags that would otherwise be passed over in silence.
    fn check(&self) -> Result<()> {
        let starts = self.enable || self.plan;
        let modes = [starts, self.disable, self.monitor, self.status];
        ensure!(
            flags::count(modes) == 1,
            "pass exactly one of -enable (or -plan), -disable, -monitor and -status"
        );
        ensure!(!self.json || self.plan || self.status, "-json needs -plan or -status");
        ensure!(!(self.plan && self.detach), "-plan has nothing to detach from");
        let deadlines = flags::count([self.deadline.is_some(), self.no_deadline, self.force]);
        ensure!(deadlines <= 1, "pass only one of -deadline, -no-deadline and -force");
        ensure!(deadlines == 0 || starts, "-deadline, -no-deadline and -force need -enable");
        ensure!(
            !self.ignore_system || starts || self.monitor,
            "-ignore-system needs -enable or -monitor"
        );
        ensure!(
            self.deadline.is_none_or(|wait| wait > Duration::ZERO),
            "-deadline must be positive; see also -force and -no-deadline"
        );
        let about_a_change =
            self.detach || self.keep_ineligible || self.message.is_some() || !self.meta.is_empty();
        ensure!(
            !about_a_change || starts || self.disable,
            "-detach, -keep-ineligible, -m and -meta need -enable or -disable"
        );
        Ok(())
    }

    fn request(&self, node: Option<&NodeListing>) -> DrainRequest {
        let deadline = match (self.force, self.no_deadline) {
            (true, _) => Deadline::Force,
            (_, true) => Deadline::Never,
            _ => Deadline::After(self.deadline.unwrap_or(DEFAULT_DEADLINE).to_std()),
        };
        let mut request = if !self.disable {
            DrainRequest::start(deadline).ignore_system_jobs(self.ignore_system)
        } else {
            DrainRequest::cancel().keep_ineligible(self.keep_ineligible)
        };
        // The server would replace the facts of a drain in progress, where flags add to them.
        let in_progress = node.filter(|node| node.draining).and_then(|it| it.last_drain.as_ref());
        for (key, value) in in_progress.into_iter().flat_map(|it| &it.meta) {
            request = request.meta(key, value);
        }
        if let Some(message) = &self.message {
            request = request.message(message);
        }
        self.meta.iter().fold(request, |request, (key, value)| request.meta(key, value))
    }
}

fn in_progress(node: &NodeListing) -> Result<(&str, u64)> {
    // The last drain says nothing of work placed since.
    let canceled = node.last_drain.as_ref().is_some_and(|it| it.status == DrainStatus::Canceled);
    let is_closed = node.eligibility != Eligibility::Eligible;
    ensure!(canceled || is_closed, "node {:?} is not draining", node.id);
    Ok((&node.id, FROM_NOW))
}

fn confirm(chosen: &[NodeListing], args: &Args) -> Result<()> {
    if args.yes || args.nodes.spells_out(chosen) {
        return Ok(());
    }
    let verb = if args.enable { "Drain" } else { "Cancel the drain of" };
    if let [NodeListing { id, name, .. }] = chosen {
        return output::confirm(&format!("{verb} node {name:?} ({id})?"));
    }
    output::complain(&super::table(chosen, Detail::default()).lines().join("\n"));
    output::confirm(&format!("{verb} these {} nodes?", chosen.len()))
}

/// Makes the change, and returns each node's id with the index at which it changed.
///
/// New drains begin in one step. One in progress is changed by itself, to keep its own facts.
async fn change<'a>(
    nodes: &Nodes,
    chosen: &'a [NodeListing],
    args: &Args,
) -> Result<Vec<(&'a str, u64)>> {
    let is_new = |node: &&NodeListing| args.enable && !node.draining;
    let together = Vec::from_iter(chosen.iter().filter(is_new).map(|node| node.id.clone()));
    let (options, mut begun, mut changed) = (WriteOptions::new(), None, Vec::new());
    if together.len() > 1 {
        let update = nodes.drain_all(&together, &args.request(None), &options).await;
        begun = Some(update.context("cannot drain the nodes together")?.index);
    }
    for node in chosen {
        let index = match begun.filter(|_| is_new(&node)) {
            Some(index) => index,
            None => nodes.drain(&node.id, &args.request(Some(node)), &options).await?.index,
        };
        let verb = if args.enable { "set" } else { "unset" };
        say!("{}: Node {:?} drain strategy {verb}", format::now(), node.id);
        changed.push((node.id.as_str(), index));
    }
    Ok(changed)
}

/// A list, even for one node.
async fn print_json(client: &Client, chosen: &[NodeListing]) -> Result<()> {
    let (now, mut reports) = (QueryOptions::new(), Vec::new());
    for node in chosen {
        reports.push(client.get_json(&["node", &node.id, "drain", "status"], &now).await?.value);
    }
    output::json(&reports.into());
    Ok(())
}

async fn show_status(nodes: &Nodes, node: &NodeListing) -> Result<()> {
    let report = nodes.drain_status(&node.id, &QueryOptions::new()).await;
    let report =
        report.context("cannot read the drain's status, which only Decamp servers report")?.value;
    output::fields([
        ("Node", format!("{} ({})", node.name, node.id)),
        ("Status", report.status.to_string()),
        ("Remaining", format!("{} of {}", report.remaining, report.total)),
        ("Deadline", format::time(report.force_deadline)),
    ]);
    if !report.allocations.is_empty() {
        output::heading("Allocations");
        let mut table =
            Table::new(&["ID", "Job", "Task Group", "Strategy", "Waiting On", "Detail"]);
        for held in &report.allocations {
            let id = Detail::default().id(&held.id);
            table.row(&[
                &id,
                &held.job_id,
                &held.task_group,
                &held.strategy,
                &held.waiting_on,
                &held.detail,
            ]);
        }
        table.print();
    }
    Ok(())
}
