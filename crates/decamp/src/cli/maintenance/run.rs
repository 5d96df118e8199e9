//! `maintenance run`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use decamp_api::maintenance::{RunPlan, RunRequest};
use decamp_api::nodes::Deadline;
use decamp_api::{Client, QueryOptions, WriteOptions};
use decamp_model::Duration;

use super::{find, follow, view};
use crate::cli::connection::Connection;
use crate::cli::job::file::{self, JobFile};
use crate::cli::node::DEFAULT_DEADLINE;
use crate::cli::output::{self, say};
use crate::cli::{flags, format};

const NOT_FEASIBLE: u8 = 2;

#[derive(clap::Args)]
#[command(after_help = format!("{} With -plan: 0 feasible, 2 not.", follow::EXIT_CODES))]
pub struct Args {
    /// The nodes, each by its name, its id, or the start of its id
    #[arg(value_name = "NODE")]
    nodes: Vec<String>,
    /// Take the nodes that match
    #[arg(long, value_name = "EXPRESSION")]
    filter: Option<String>,
    /// Name the run [default: a random name]
    #[arg(long)]
    id: Option<String>,
    /// Have at most this many nodes out at once
    #[arg(long, value_name = "COUNT", default_value_t = 1)]
    max_parallel: u32,
    /// Take nodes out together only if they share a value of this, such as '${meta.rack}'
    #[arg(long, value_name = "ATTRIBUTE")]
    group_by: Option<String>,
    /// Stop whatever is left on a node after it has drained for this long [default: 1h]
    #[arg(long, value_name = "DURATION")]
    deadline: Option<Duration>,
    /// Let each drain take as long as its work takes to move
    #[arg(long)]
    no_deadline: bool,
    /// Leave system jobs running
    #[arg(long)]
    ignore_system: bool,
    /// Record a fact with each drain; `strategy=…` picks how work moves
    #[arg(long, value_name = "KEY=VALUE", value_parser = flags::key_value)]
    meta: Vec<(String, String)>,
    /// Run this batch job on each drained node; without one, each waits for `release`
    #[arg(long, value_name = "FILE")]
    job: Option<PathBuf>,
    /// Set a variable of the job file
    #[arg(long, value_name = "NAME=VALUE", value_parser = flags::key_value)]
    var: Vec<(String, String)>,
    /// Read the job file's variables from a file
    #[arg(long, value_name = "PATH")]
    var_file: Vec<PathBuf>,
    /// Take a node back only once it has booted again
    #[arg(long)]
    await_reboot: bool,
    /// Fail a node that is not back this long after its work [default: 30m]
    #[arg(long, value_name = "DURATION")]
    return_deadline: Option<Duration>,
    /// Show what would happen, and change nothing
    #[arg(long)]
    plan: bool,
    /// Return at once, without following the run
    #[arg(long)]
    detach: bool,
    /// Print only JSON: the plan, or the run as it is when the command ends
    #[arg(long)]
    json: bool,
    /// Do not ask before acting on the start of an id
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    args.check()?;
    let (client, request) = args.request().await?;
    let (maintenance, write) = (client.maintenance(), WriteOptions::new());
    if args.plan {
        let plan = maintenance.plan(&request, &write).await.context("cannot plan the run")?;
        if args.json {
            output::json(&plan.json);
        } else {
            show_plan(&plan);
        }
        return Ok(if plan.feasible { ExitCode::SUCCESS } else { NOT_FEASIBLE.into() });
    }
    let run = maintenance.start(&request, &write).await.context("cannot start the run")?;
    match (args.detach, args.json) {
        (false, false) => return follow::show(&client, run).await,
        (false, true) => return follow::as_json(&client, run).await,
        (true, true) => follow::print_json(&client, &run.id).await?,
        (true, false) => {
            let nodes = format::counted(run.nodes.len() as u64, "node");
            say!("Run {:?} started over {nodes}", run.id);
            say!("To follow it: decamp maintenance status -monitor {}", run.id);
        }
    }
    Ok(ExitCode::SUCCESS)
}

impl Args {
    /// Refuses flags that would otherwise be passed over in silence.
    fn check(&self) -> Result<()> {
        ensure!(
            self.nodes.is_empty() == self.filter.is_some(),
            "either name the nodes or pass -filter"
        );
        ensure!(
            self.deadline.is_none() || !self.no_deadline,
            "pass only one of -deadline and -no-deadline"
        );
        ensure!(
            [self.deadline, self.return_deadline].iter().flatten().all(|&it| it > Duration::ZERO),
            "-deadline and -return-deadline must be positive"
        );
        ensure!(self.max_parallel > 0, "-max-parallel must be at least 1");
        ensure!(
            self.job.is_some() || self.var.is_empty() && self.var_file.is_empty(),
            "-var and -var-file need -job"
        );
        ensure!(!self.plan || !self.detach, "-plan starts nothing to -detach from");
        Ok(())
    }

    /// The request, and a client in the namespace and region of its job.
    async fn request(&self) -> Result<(Client, RunRequest)> {
        let read = |path: &PathBuf| {
            JobFile::new(path.clone(), self.var.clone(), self.var_file.clone())
                .read(decamp_jobspec::parse_checked)
        };
        let job = self.job.as_ref().map(read).transpose()?;
        let client = job.iter().fold(self.connection.client()?, file::scoped);

        let id = self.id.clone().unwrap_or_else(|| format!("run-{:08x}", fastrand::u32(..)));
        let deadline = match self.deadline.unwrap_or(DEFAULT_DEADLINE) {
            _ if self.no_deadline => Deadline::Never,
            wait => Deadline::After(wait.to_std()),
        };
        let mut request = match &self.filter {
            Some(filter) => RunRequest::matching(id, filter),
            None => RunRequest::over(id, self.node_ids(&client).await?),
        }
        .max_parallel(self.max_parallel)
        .deadline(deadline)
        .ignore_system_jobs(self.ignore_system)
        .await_reboot(self.await_reboot);
        if let Some(attribute) = &self.group_by {
            request = request.group_by(attribute);
        }
        if let Some(wait) = self.return_deadline {
            request = request.return_deadline(wait.to_std());
        }
        if let Some(job) = job {
            request = request.job(job);
        }
        Ok((
            client,
            self.meta.iter().fold(request, |request, (key, value)| request.meta(key, value)),
        ))
    }

    async fn node_ids(&self, client: &Client) -> Result<Vec<String>> {
        let listed = client.nodes().list(&QueryOptions::new()).await?.value;
        let known =
            Vec::from_iter(listed.iter().map(|it| find::Node { id: &it.id, name: &it.name }));
        let (mut ids, mut guessed) = (Vec::new(), Vec::new());
        for word in &self.nodes {
            let find::Node { id, name } = find::node(&known, word)?;
            ensure!(!ids.contains(&id), "node {name:?} is named twice");
            ids.push(id);
            if word != id && word != name {
                guessed.push(format!("{name:?} ({id})"));
            }
        }
        if !guessed.is_empty() && !self.yes && !self.plan {
            output::confirm(&format!("Start a run that drains {}?", guessed.join(", ")))?;
        }
        Ok(ids.into_iter().map(str::to_owned).collect())
    }
}

fn show_plan(plan: &RunPlan) {
    view::plan(plan).print();
    say!();
    if plan.feasible {
        say!(
            "Feasible: {}, {}, about {} of draining; the work on each node comes on top",
            format::counted(plan.nodes.len() as u64, "node"),
            format::counted(plan.nodes.iter().map(|node| node.moves).sum(), "move"),
            format::rough(plan.estimated_duration)
        );
    } else {
        output::line(&view::explained("Not feasible".to_owned(), &plan.detail));
    }
}
