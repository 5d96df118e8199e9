//! `alloc exec`

use std::process::ExitCode;

use anyhow::{Context, Result};
use decamp_api::WriteOptions;
use decamp_api::exec::ExecRequest;

use super::session::Session;
use super::target::{self, Target};
use crate::cli::connection::Connection;
use crate::cli::format::Detail;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  decamp alloc exec -task web 5b3a /bin/sh")]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// The program and its arguments. Its exit code becomes this command's
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<String>,
    /// The task, if the allocation has several
    #[arg(long)]
    task: Option<String>,
    #[command(flatten)]
    session: Session,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let (client, tty) = (args.connection.client()?, args.session.has_terminal()?);
    let alloc = args.target.find(&client).await?;
    let task = target::task(&alloc, args.task.as_deref(), Detail::default())?;
    let request = ExecRequest::new(&alloc.id, task).tty(tty);
    let options = WriteOptions::new().namespace(&alloc.namespace);
    let opened = client.allocations().exec(&request, &args.command, &options).await;
    args.session.hold(opened.context("cannot run the command")?).await
}
