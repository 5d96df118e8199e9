//! `operator snapshot save`, `restore` and `inspect`

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use decamp_api::{Client, QueryOptions, WriteOptions};
use decamp_server::Backup;
use tempfile::NamedTempFile;

use crate::cli::connection::Connection;
use crate::cli::format;
use crate::cli::output::{self, Table, say};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Save the cluster's state to a file
    Save {
        /// Let any server answer, even without a leader; its state may lag
        #[arg(long)]
        stale: bool,
        /// [default: decamp-state-DATE-INDEX.snap]
        file: Option<PathBuf>,
        #[command(flatten)]
        connection: Connection,
    },
    /// Replace the cluster's state with a file's
    Restore {
        file: PathBuf,
        #[command(flatten)]
        connection: Connection,
    },
    /// Check a file and say what it holds, without a cluster
    Inspect { file: PathBuf },
}

pub async fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Save { stale, file, connection } => save(&connection.client()?, stale, file).await,
        Command::Restore { file, connection } => restore(&connection.client()?, &file).await,
        Command::Inspect { file } => inspect(&file),
    }?;
    Ok(ExitCode::SUCCESS)
}

/// The file appears only once it is whole and synced, so a failure spares an older backup.
async fn save(client: &Client, stale: bool, path: Option<PathBuf>) -> Result<()> {
    let options = if stale { QueryOptions::new().stale() } else { QueryOptions::new() };
    let mut reply = client.snapshots().save(&options).await?;
    let path = path.unwrap_or_else(|| {
        let date = &format::now()[.."YYYY-MM-DD".len()];
        format!("decamp-state-{date}-{}.snap", reply.meta.index).into()
    });
    let is_special = fs::metadata(&path).is_ok_and(|existing| !existing.is_file());
    ensure!(!is_special, "{} is not a regular file", path.display());

    let cannot_write = || format!("cannot write {}", path.display());
    let dir = path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut file = NamedTempFile::new_in(dir).with_context(cannot_write)?;
    while let Some(chunk) = reply.value.next_chunk().await? {
        file.write_all(&chunk).with_context(cannot_write)?;
    }
    file.as_file().sync_all().with_context(cannot_write)?;
    file.persist(&path).with_context(cannot_write)?;
    File::open(dir).and_then(|dir| dir.sync_all()).with_context(cannot_write)?;
    say!("State file written to {}", path.display());
    Ok(())
}

async fn restore(client: &Client, path: &Path) -> Result<()> {
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(!path.is_dir(), "{} is a directory", path.display());
    let restored = client.snapshots().restore(file, &WriteOptions::new()).await;
    restored.with_context(|| format!("cannot restore {}", path.display()))?;
    say!("Snapshot Restored");
    Ok(())
}

fn inspect(path: &Path) -> Result<()> {
    let file = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let size = file.len() as u64;
    let summary = Backup::read(&file.into()).with_context(|| path.display().to_string())?.summary;
    let time = UNIX_EPOCH + Duration::from_secs(summary.time.as_secs().try_into().unwrap_or(0));
    output::fields([
        ("Cluster", summary.cluster.map(|id| id.to_string()).unwrap_or_default()),
        ("Index", summary.index.to_string()),
        ("Last Write", format::time(Some(time))),
        ("Size", format::bytes(size)),
        ("Version", summary.version.to_string()),
    ]);
    output::heading("Records");
    let mut table = Table::new(&["Type", "Count"]);
    for (kind, count) in &summary.counts {
        table.row(&[kind, count]);
    }
    table.print();
    Ok(())
}
