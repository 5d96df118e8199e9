//! `action`, and `job action`

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use decamp_api::exec::{Action, ExecRequest};
use decamp_api::{QueryOptions, WriteOptions};

use super::session::Session;
use super::target;
use crate::cli::connection::Connection;
use crate::cli::lookup;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  decamp action -job web -group api -task server flush-cache")]
pub struct Args {
    /// The name of a task's action block. Its exit code becomes this command's
    action: String,
    /// The job's id, or the start of it
    #[arg(long)]
    job: String,
    /// The allocation; by default the group's newest that runs
    #[arg(long)]
    alloc: Option<String>,
    /// The group, if several have the action
    #[arg(long)]
    group: Option<String>,
    /// The task, if several have the action
    #[arg(long)]
    task: Option<String>,
    #[command(flatten)]
    session: Session,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let (client, tty) = (args.connection.client()?, args.session.has_terminal()?);
    let job = lookup::job(&client, &args.job).await?;
    let client = client.with_namespace(&job.namespace);
    let named = match &args.alloc {
        Some(prefix) => Some(lookup::allocation(&client, prefix).await?),
        None => None,
    };
    let actions = client.jobs().actions(&job.id, &QueryOptions::new()).await?.value;
    let action = choose(&actions, &args, named.as_ref().map(|alloc| &alloc.task_group))?;
    let alloc = match named {
        Some(alloc) => alloc,
        None => target::of_job(&client, &job, Some(&action.group)).await?,
    };
    let request = ExecRequest::new(alloc.id, &action.task).tty(tty);
    let opened = client.jobs().run_action(&job.id, action, &request, &WriteOptions::new()).await;
    args.session.hold(opened.context("cannot run the action")?).await
}

fn choose<'a>(all: &'a [Action], args: &Args, group: Option<&String>) -> Result<&'a Action> {
    let fits = |action: &&Action| {
        action.name == args.action
            && args.group.iter().chain(group).all(|group| *group == action.group)
            && args.task.iter().all(|task| *task == action.task)
    };
    let place = |it: &Action| format!("\n  -group {} -task {} {}", it.group, it.task, it.name);
    let name = &args.action;
    match Vec::from_iter(all.iter().filter(fits))[..] {
        [only] => Ok(only),
        [] if all.is_empty() => bail!("the job has no action"),
        [] => bail!(
            "no such action {name:?}; the job has:{}",
            String::from_iter(all.iter().map(place))
        ),
        ref many => bail!(
            "several tasks have {name:?}:{}",
            String::from_iter(many.iter().copied().map(place))
        ),
    }
}
