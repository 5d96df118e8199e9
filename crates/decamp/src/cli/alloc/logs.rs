//! `alloc logs`

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use decamp_api::allocations::{Allocation, ClientStatus};
use decamp_api::tasks::{Log, LogRequest};
use decamp_api::{Client, QueryOptions};

use crate::cli::connection::Connection;
use crate::cli::format::Detail;
use crate::cli::{lookup, output};

const DEFAULT_LINES: usize = 10;
/// How much is read first in the search for the last lines.
const FIRST_GUESS: u64 = 16 << 10;

#[derive(clap::Args)]
pub struct Args {
    /// The allocation's id, or the start of it
    allocation: String,
    /// The task, if the allocation has several
    #[arg(value_name = "TASK")]
    named: Option<String>,
    /// The same as TASK
    #[arg(long, conflicts_with = "named")]
    task: Option<String>,
    /// The id is a job's: take its newest allocation, and rather one that runs
    #[arg(long)]
    job: bool,
    /// With -job, take an allocation of this group
    #[arg(long, requires = "job")]
    group: Option<String>,
    /// Show standard output, which is the default
    #[arg(long)]
    stdout: bool,
    /// Show standard error
    #[arg(long)]
    stderr: bool,
    /// Wait for more. Alone, it follows both streams from their ends
    #[arg(short = 'f')]
    follow: bool,
    /// Show only the end: 10 lines, unless -n or -c says otherwise
    #[arg(long)]
    tail: bool,
    /// Show the last lines
    #[arg(short = 'n', value_name = "LINES")]
    lines: Option<usize>,
    /// Show the last bytes
    #[arg(short = 'c', value_name = "BYTES", conflicts_with = "lines")]
    bytes: Option<u64>,
    #[command(flatten)]
    detail: Detail,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    ensure!(!(args.stdout && args.stderr), "pass -stdout or -stderr; -f alone follows both");
    let client = args.connection.client()?;
    let alloc = find(&client, &args).await?;
    let request = LogRequest::new(task(&alloc, &args)?).stderr(args.stderr);
    let source = Source { client: client.with_namespace(alloc.namespace), alloc: alloc.id };

    let lines = args.lines.or(args.tail.then_some(DEFAULT_LINES));
    let request = match (args.bytes, lines) {
        (Some(bytes), _) => request.last(bytes),
        (None, Some(lines)) => {
            let tail = source.last_lines(&request, lines).await?;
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

async fn find(client: &Client, args: &Args) -> Result<Allocation> {
    if !args.job {
        return lookup::allocation(client, &args.allocation).await;
    }
    let job = lookup::job(client, &args.allocation).await?;
    let query = QueryOptions::new().namespace(job.namespace);
    let allocs = client.jobs().allocations(&job.id, &query).await?.value.into_iter();
    let alloc = allocs
        .filter(|alloc| args.group.as_ref().is_none_or(|group| alloc.task_group == *group))
        .max_by_key(|alloc| (alloc.client_status == ClientStatus::Running, alloc.create_index));
    let scope = if args.group.is_some() { " in that group" } else { "" };
    alloc.with_context(|| format!("job {:?} has no allocation{scope}", job.id))
}

fn task<'a>(alloc: &'a Allocation, args: &'a Args) -> Result<&'a str> {
    let id = args.detail.id(&alloc.id);
    let tasks = Vec::from_iter(alloc.task_states.keys().map(String::as_str));
    match (args.task.as_deref().or(args.named.as_deref()), tasks.as_slice()) {
        (Some(task), _) | (None, &[task]) => Ok(task),
        (None, []) => bail!("no task of allocation {id:?} has started"),
        (None, _) => bail!("name one of the tasks of allocation {id:?}: {}", tasks.join(", ")),
    }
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
        let (mut log, mut screen) = (self.open(&request).await?, Screen::new(to));
        while let Some(piece) = log.next().await.context("the log broke off")?
            && screen.show(&piece)?
        {}
        Ok(())
    }

    /// Reads ever more of the end, as lines may have any length.
    async fn last_lines(&self, request: &LogRequest, lines: usize) -> Result<Vec<u8>> {
        let mut window = FIRST_GUESS;
        loop {
            let (mut log, mut text) = (self.open(&request.clone().last(window)).await?, Vec::new());
            while let Some(piece) = log.next().await.context("the log broke off")? {
                text.extend(piece);
            }
            let from_end = text.split_inclusive(|&byte| byte == b'\n').rev();
            let length: usize = from_end.take(lines).map(<[u8]>::len).sum();
            if length < text.len() || (text.len() as u64) < window {
                return Ok(text.split_off(text.len() - length));
            }
            window = window.saturating_mul(4);
        }
    }
}

/// A file or a pipe gets a log's bytes as they are. A terminal gets no control character of a task's.
struct Screen<W> {
    out: W,
    is_terminal: bool,
    /// The start of a character whose end is in the next piece.
    unfinished: Vec<u8>,
}

impl<W: Write + IsTerminal> Screen<W> {
    fn new(out: W) -> Self {
        Self { is_terminal: out.is_terminal(), out, unfinished: Vec::new() }
    }

    /// Returns whether anyone still reads.
    fn show(&mut self, piece: &[u8]) -> Result<bool> {
        let tamed = self.is_terminal.then(|| tame(&mut self.unfinished, piece));
        let bytes = tamed.as_ref().map_or(piece, String::as_bytes);
        match self.out.write_all(bytes).and_then(|()| self.out.flush()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
            written => written.map(|()| true).context("cannot write the output"),
        }
    }
}

fn tame(unfinished: &mut Vec<u8>, piece: &[u8]) -> String {
    let mut bytes = std::mem::take(unfinished);
    bytes.extend(piece);
    let held = bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
    *unfinished = bytes.split_off(bytes.len() - held);

    let mut safe = String::new();
    for part in String::from_utf8_lossy(&bytes).split_inclusive(['\n', '\t']) {
        let (text, end) = part.split_at(part.trim_end_matches(['\n', '\t', '\r']).len());
        safe += &output::escape(text);
        safe += end.trim_start_matches('\r');
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_terminal_gets_whole_characters_and_no_control_sequence() {
        let log = "é\t日\x1b[2J\r\nend".as_bytes();
        for size in 1..log.len() {
            let mut unfinished = Vec::new();
            let shown: String = log.chunks(size).map(|it| tame(&mut unfinished, it)).collect();
            assert_eq!(shown, "é\t日\\u001b[2J\nend");
        }
    }
}
