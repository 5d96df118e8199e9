//! `alloc logs`

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use decamp_api::tasks::{Log, LogRequest};
use decamp_api::{Client, QueryOptions};

use super::screen::{self, End, Screen};
use super::target::{self, Target};
use crate::cli::connection::Connection;
use crate::cli::format::Detail;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  decamp alloc logs -f -tail -n 50 -job web")]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// The task, if the allocation has several
    #[arg(value_name = "TASK")]
    named: Option<String>,
    /// The same as TASK
    #[arg(long, conflicts_with = "named")]
    task: Option<String>,
    /// Show standard output, which is the default
    #[arg(long)]
    stdout: bool,
    /// Show standard error
    #[arg(long)]
    stderr: bool,
    /// Wait for more. Alone, it follows both streams from their ends
    #[arg(short = 'f')]
    follow: bool,
    #[command(flatten)]
    end: End,
    #[command(flatten)]
    detail: Detail,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    ensure!(!(args.stdout && args.stderr), "pass -stdout or -stderr; -f alone follows both");
    let client = args.connection.client()?;
    let alloc = args.target.find(&client).await?;
    let named = args.task.as_deref().or(args.named.as_deref());
    let request = LogRequest::new(target::task(&alloc, named, args.detail)?).stderr(args.stderr);
    let source = Source { client: client.with_namespace(alloc.namespace), alloc: alloc.id };

    let lines = args.end.lines();
    let request = match (args.end.bytes, lines) {
        (Some(bytes), _) => request.last(bytes),
        (None, Some(lines)) => {
            let open_end = async |bytes| source.open(&request.clone().last(bytes)).await;
            let tail = screen::last_lines(lines, open_end).await?;
            if !args.follow {
                return Screen::new(io::stdout()).show(&tail).map(|_| ExitCode::SUCCESS);
            }
            request.last(tail.len() as u64)
        }
        (None, None) if args.follow && !args.stdout && !args.stderr => {
            let request = request.last(0).follow(true);
            tokio::select! {
                biased;
                copied = source.copy(request.clone(), io::stdout()) => copied?,
                Err(error) = source.copy(request.stderr(true), io::stderr()) => return Err(error),
            }
            return Ok(ExitCode::SUCCESS);
        }
        (None, None) => request,
    };
    source.copy(request.follow(args.follow), io::stdout()).await?;
    Ok(ExitCode::SUCCESS)
}

struct Source {
    client: Client,
    alloc: String,
}

impl Source {
    async fn open(&self, request: &LogRequest) -> Result<Log> {
        let log = self.client.allocations().logs(&self.alloc, request, &QueryOptions::new()).await;
        log.context("cannot read the log")
    }

    async fn copy(&self, request: LogRequest, to: impl Write + IsTerminal) -> Result<()> {
        screen::copy(self.open(&request).await?, to).await
    }
}
