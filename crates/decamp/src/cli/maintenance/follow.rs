//! Following a run until it stops: a live table on a terminal, and a line a change in a pipe.

use std::cell::Cell;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use console::Term;
use decamp_api::maintenance::{Run, RunStatus, Stage};
use decamp_api::{Client, QueryOptions};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use super::view;
use crate::cli::format;
use crate::cli::output::{self, say};
use crate::cli::watch::Watch;

pub const EXIT_CODES: &str =
    "Exit codes when following: 0 complete, 1 error, 2 cancelled, 3 paused.";
const CANCELLED: u8 = 2;
const PAUSED: u8 = 3;

/// Shows the run for as long as it is running, and then why it no longer is.
pub async fn show(client: &Client, run: Run) -> Result<ExitCode> {
    let tell = |text: &str| say!("{}: {text}", format::now());
    if run.status == RunStatus::Running {
        tell(&format!("Following run {:?}; Ctrl-C stops the monitoring, and not the run", run.id));
    }
    let run = if Term::stdout().is_term() {
        draw(client, run, tell).await?
    } else {
        let mut seen = Vec::new();
        let observe = |run: &Run| {
            view::changes(&seen, &run.nodes).iter().for_each(|line| tell(line));
            seen.clone_from(&run.nodes);
            false
        };
        watch(client, run, tell, observe).await?
    };
    tell(&view::headline(&run));
    advice(&run).iter().for_each(|line| output::line(line));
    exit_code(&run)
}

/// Waits in silence, and prints the run as it stopped.
pub async fn as_json(client: &Client, run: Run) -> Result<ExitCode> {
    let run = watch(client, run, output::complain, |_| false).await?;
    print_json(client, &run.id).await?;
    exit_code(&run)
}

pub async fn print_json(client: &Client, id: &str) -> Result<()> {
    output::json(&client.get_json(&["maintenance", id], &QueryOptions::new()).await?.value);
    Ok(())
}

/// Waits for a node to work on, and prints nothing else to standard output.
pub async fn next_node(client: &Client, run: Run) -> Result<ExitCode> {
    let working = |run: &Run| run.nodes.iter().find(|it| it.stage == Stage::Working).cloned();
    let run = watch(client, run, output::complain, |run| working(run).is_some()).await?;
    // Whoever paused the run wants no more work begun, by a script or otherwise.
    if let Some(node) = working(&run).filter(|_| run.status == RunStatus::Running) {
        ensure!(node.job_id.is_none(), "run {:?} has a job to do its work; use -monitor", run.id);
        say!("{} {}", node.node_id, node.name);
        return Ok(ExitCode::SUCCESS);
    }
    if run.status != RunStatus::Complete {
        output::complain(&view::headline(&run));
        advice(&run).iter().for_each(|line| output::complain(line));
    }
    exit_code(&run)
}

/// What is left for a person to do.
pub fn advice(run: &Run) -> Vec<String> {
    if run.status != RunStatus::Paused {
        return Vec::new();
    }
    vec![
        format!("To go on:       decamp maintenance resume -monitor {}", run.id),
        format!("To call it off: decamp maintenance cancel {}", run.id),
    ]
}

fn exit_code(run: &Run) -> Result<ExitCode> {
    Ok(match &run.status {
        RunStatus::Complete => ExitCode::SUCCESS,
        RunStatus::Cancelled => CANCELLED.into(),
        RunStatus::Paused => PAUSED.into(),
        other => bail!("the run stopped in a way that this version does not know: {other}"),
    })
}

/// Keeps a table on the terminal, and leaves its last state there.
async fn draw(client: &Client, run: Run, tell: impl Fn(&str)) -> Result<Run> {
    let table = ProgressBar::with_draw_target(None, ProgressDrawTarget::stdout())
        .with_style(ProgressStyle::with_template("{spinner} {msg}")?)
        .with_finish(ProgressFinish::AndClear);
    table.enable_steady_tick(Duration::from_millis(200));
    let observe = |run: &Run| {
        let (height, width) = Term::stdout().size();
        let lines = view::frame(run, height.into());
        // A line that wrapped would push the table's top off the screen.
        let fitted = lines.iter().map(|line| console::truncate_str(line, width.into(), "…"));
        table.set_message(Vec::from_iter(fitted).join("\n"));
        false
    };
    let run = watch(client, run, |text| table.suspend(|| tell(text)), observe).await?;
    table.finish_and_clear();
    view::frame(&run, Term::stdout().size().0.into()).iter().for_each(|line| output::line(line));
    Ok(run)
}

/// Gives `observe` each state of the run, until that returns true or the run is no longer running.
async fn watch(
    client: &Client,
    mut run: Run,
    warn: impl Fn(&str),
    mut observe: impl FnMut(&Run) -> bool,
) -> Result<Run> {
    let (maintenance, id, lost) = (client.maintenance(), run.id.clone(), Cell::new(false));
    let read = async |blocking: &QueryOptions| {
        // A read that blocks would put off the news that contact is back.
        let now = QueryOptions::new();
        let reply = maintenance.info(&id, if lost.get() { &now } else { blocking }).await;
        match &reply {
            Ok(_) if lost.replace(false) => warn("Reconnected"),
            Err(error) if error.is_transient() && !lost.replace(true) => {
                warn(&format!("Reconnecting: {error}"));
            }
            _ => {}
        }
        reply
    };
    let mut watch = Watch::patient();
    while !observe(&run) && run.status == RunStatus::Running {
        run = watch.next(&read).await.context("cannot follow the run, which may be going on")?;
    }
    Ok(run)
}
