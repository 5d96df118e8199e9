//! `alloc signal` and `alloc restart`

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use decamp_api::tasks::Restart;
use decamp_api::{Client, WriteOptions};

use crate::cli::connection::Connection;
use crate::cli::format::Detail;
use crate::cli::lookup;

#[derive(clap::Args)]
struct Tasks {
    /// The allocation's id, or the start of it
    allocation: String,
    /// One task; by default all that run
    #[arg(value_name = "TASK")]
    named: Option<String>,
    /// The same as TASK, and wins over it
    #[arg(long)]
    task: Option<String>,
    #[command(flatten)]
    detail: Detail,
    #[command(flatten)]
    connection: Connection,
}

impl Tasks {
    fn one(&self) -> Option<&str> {
        self.task.as_deref().or(self.named.as_deref())
    }

    async fn find(&self) -> Result<(Client, String)> {
        let client = self.connection.client()?;
        let alloc = lookup::allocation(&client, &self.allocation).await?;
        Ok((client.with_namespace(alloc.namespace), alloc.id))
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  decamp alloc signal -s SIGHUP 5b3a web")]
pub struct SignalArgs {
    /// The signal's name
    #[arg(short = 's', default_value = "SIGKILL")]
    signal: String,
    #[command(flatten)]
    tasks: Tasks,
}

pub async fn signal(SignalArgs { signal, tasks }: SignalArgs) -> Result<ExitCode> {
    let (client, id) = tasks.find().await?;
    let sent = client.allocations().signal(&id, tasks.one(), &signal, &WriteOptions::new()).await;
    sent.with_context(|| format!("cannot signal allocation {:?}", tasks.detail.id(&id)))?;
    Ok(ExitCode::SUCCESS)
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  decamp alloc restart -task web 5b3a")]
pub struct RestartArgs {
    /// Also run the tasks that have ended, in the order of their lifecycle
    #[arg(long)]
    all_tasks: bool,
    #[command(flatten)]
    tasks: Tasks,
}

pub async fn restart(RestartArgs { all_tasks, tasks }: RestartArgs) -> Result<ExitCode> {
    let which = match (tasks.one(), all_tasks) {
        (Some(_), true) => bail!("name a task or pass -all-tasks, and not both"),
        (Some(task), false) => Restart::Task(task),
        (None, true) => Restart::All,
        (None, false) => Restart::Running,
    };
    let (client, id) = tasks.find().await?;
    let asked = client.allocations().restart(&id, which, &WriteOptions::new()).await;
    asked.with_context(|| format!("cannot restart allocation {:?}", tasks.detail.id(&id)))?;
    Ok(ExitCode::SUCCESS)
}
