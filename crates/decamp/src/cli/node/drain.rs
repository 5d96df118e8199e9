//! `node drain`. Exit code 0 after following a drain means that the node's work has stopped.

use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use decamp_api::monitor::MonitorOptions;
use decamp_api::nodes::{
    Deadline, DrainOutcome, DrainRequest, DrainStatus, Eligibility, NodeListing, Nodes,
};
use decamp_api::{QueryOptions, WriteOptions};
use decamp_model::Duration;

use crate::cli::connection::Connection;
use crate::cli::format::{self, Detail};
use crate::cli::lookup::NodeChoice;
use crate::cli::output::{self, Table, say};
use crate::cli::{drain_display, flags};

const DEFAULT_DEADLINE: Duration = Duration::from_hours(1);
const FROM_NOW: u64 = u64::MAX;
const CANCELED: u8 = 2;
const CUT_SHORT: u8 = 3;

#[derive(clap::Args)]
#[command(
    after_help = "Exit codes: 0 complete, 1 error, 2 cancelled, 3 the deadline stopped something or the node was lost."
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
    /// Do not ask before acting on the start of an id
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    node: NodeChoice,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    args.check()?;
    let client = args.connection.client()?;
    let (nodes, node) = (client.nodes(), args.node.find(&client).await?);
    if args.status {
        return show_status(&nodes, &node).await;
    }
    let index = if args.monitor {
        // The last drain says nothing of work placed since.
        let canceled =
            node.last_drain.as_ref().is_some_and(|last| last.status == DrainStatus::Canceled);
        ensure!(
            canceled || node.eligibility != Eligibility::Eligible,
            "node {:?} is not draining",
            node.id
        );
        FROM_NOW
    } else {
        change(&nodes, &node, &args).await?
    };
    if args.disable || args.detach {
        return Ok(ExitCode::SUCCESS);
    }
    say!("{}: Ctrl-C stops the monitoring, and not the drain", format::now());
    let options = MonitorOptions::new().ignore_system_jobs(args.ignore_system);
    Ok(match drain_display::follow(&nodes, &node.id, index, &options).await? {
        DrainOutcome::Moved => ExitCode::SUCCESS,
        // Nomad records force as a deadline.
        DrainOutcome::Deadline if args.force => ExitCode::SUCCESS,
        DrainOutcome::Deadline | DrainOutcome::NodeLost => CUT_SHORT.into(),
        DrainOutcome::Canceled => CANCELED.into(),
        other => bail!("the drain ended in a way that this version does not know: {other}"),
    })
}

impl Args {
    /// Refuses flags that would otherwise be passed over in silence.
    fn check(&self) -> Result<()> {
        let modes = [self.enable, self.disable, self.monitor, self.status];
        ensure!(
            flags::count(modes) == 1,
            "pass exactly one of -enable, -disable, -monitor and -status"
        );
        let deadlines = flags::count([self.deadline.is_some(), self.no_deadline, self.force]);
        ensure!(deadlines <= 1, "pass only one of -deadline, -no-deadline and -force");
        ensure!(deadlines == 0 || self.enable, "-deadline, -no-deadline and -force need -enable");
        ensure!(
            !self.ignore_system || self.enable || self.monitor,
            "-ignore-system needs -enable or -monitor"
        );
        ensure!(
            self.deadline.is_none_or(|wait| wait > Duration::ZERO),
            "-deadline must be positive; see also -force and -no-deadline"
        );
        let about_a_change =
            self.detach || self.keep_ineligible || self.message.is_some() || !self.meta.is_empty();
        ensure!(
            !about_a_change || self.enable || self.disable,
            "-detach, -keep-ineligible, -m and -meta need -enable or -disable"
        );
        Ok(())
    }

    fn request(&self, node: &NodeListing) -> DrainRequest {
        let deadline = match (self.force, self.no_deadline) {
            (true, _) => Deadline::Force,
            (_, true) => Deadline::Never,
            _ => Deadline::After(self.deadline.unwrap_or(DEFAULT_DEADLINE).to_std()),
        };
        let mut request = if self.enable {
            DrainRequest::start(deadline).ignore_system_jobs(self.ignore_system)
        } else {
            DrainRequest::cancel().keep_ineligible(self.keep_ineligible)
        };
        // The server would replace the facts of a drain in progress, where flags add to them.
        for (key, value) in node.last_drain.iter().filter(|_| node.draining).flat_map(|it| &it.meta)
        {
            request = request.meta(key, value);
        }
        if let Some(message) = &self.message {
            request = request.message(message);
        }
        self.meta.iter().fold(request, |request, (key, value)| request.meta(key, value))
    }
}

/// Makes the change, and returns its index.
async fn change(nodes: &Nodes, node: &NodeListing, args: &Args) -> Result<u64> {
    let NodeListing { id, name, .. } = node;
    if !args.yes && args.node.node.as_ref().is_some_and(|given| given != id) {
        let verb = if args.enable { "Drain" } else { "Cancel the drain of" };
        output::confirm(&format!("{verb} node {name:?} ({id})?"))?;
    }
    let update = nodes.drain(id, &args.request(node), &WriteOptions::new()).await?;
    say!(
        "{}: Node {id:?} drain strategy {}",
        format::now(),
        if args.enable { "set" } else { "unset" }
    );
    Ok(update.index)
}

async fn show_status(nodes: &Nodes, node: &NodeListing) -> Result<ExitCode> {
    ensure!(node.last_drain.is_some(), "node {:?} has never been drained", node.id);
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
    Ok(ExitCode::SUCCESS)
}
