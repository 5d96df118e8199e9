//! `alloc fs`

use std::io;
use std::process::ExitCode;

use anyhow::{Context, Result};
use decamp_api::QueryOptions;
use decamp_api::files::{FileChange, FileInfo, FollowedFile};

use super::screen::{self, End, Screen};
use super::target::Target;
use crate::cli::connection::Connection;
use crate::cli::format::{self, Detail};
use crate::cli::output::{self, Table};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  decamp alloc fs -tail -n 20 5b3a web/local/app.conf")]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// A file to print or a directory to list, from the allocation's directory
    #[arg(default_value = "/")]
    path: String,
    /// Describe the file or directory instead
    #[arg(long)]
    stat: bool,
    /// Give sizes in bytes
    #[arg(short = 'H')]
    exact: bool,
    /// Wait for more, until the file is deleted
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
    let client = args.connection.client()?;
    let alloc = args.target.find(&client).await?;
    let (files, id, path) = (client.allocations(), &alloc.id, &args.path);
    let query = QueryOptions::new().namespace(&alloc.namespace);
    let info = files.stat_file(id, path, &query).await;
    let info = info.with_context(|| format!("cannot read allocation {:?}", args.detail.id(id)))?;
    if args.stat || info.is_dir {
        let listed =
            if args.stat { vec![info] } else { files.list_files(id, path, &query).await? };
        print(&listed, &args);
        return Ok(ExitCode::SUCCESS);
    }

    let length = match (args.end.bytes, args.end.lines()) {
        (Some(bytes), _) => bytes,
        (None, None) => info.size,
        (None, Some(lines)) => {
            let open_end = async |bytes: u64| {
                let bytes = bytes.min(info.size);
                Ok(files.read_file_at(id, path, info.size - bytes, bytes, &query).await?)
            };
            screen::last_lines(lines, open_end).await?.len() as u64
        }
    };
    match info.size.saturating_sub(length) {
        offset if args.follow => follow(files.follow_file(id, path, offset, &query).await?).await?,
        0 => screen::copy(files.read_file(id, path, &query).await?, io::stdout()).await?,
        offset => {
            screen::copy(files.read_file_at(id, path, offset, 0, &query).await?, io::stdout())
                .await?
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn follow(mut file: FollowedFile) -> Result<()> {
    let mut screen = Screen::new(io::stdout());
    while let Some(change) = file.next().await.context("the reply broke off")? {
        match change {
            FileChange::Data(data) if !screen.show(&data)? => break,
            FileChange::Event(event) => output::complain(&event),
            _ => {}
        }
    }
    Ok(())
}

fn print(files: &[FileInfo], args: &Args) {
    let mut table = Table::new(&["Mode", "Size", "Modified Time", "Name"]);
    for file in files {
        let size = if args.exact { file.size.to_string() } else { format::bytes(file.size) };
        let name = format!("{}{}", file.name, if file.is_dir { "/" } else { "" });
        table.row(&[&file.file_mode, &size, &format::time(file.mod_time), &name]);
    }
    table.print();
}
