//! `job init`

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};

use crate::cli::output::say;

const EXAMPLE: &str = include_str!("example.nomad.hcl");

#[derive(clap::Args)]
#[command(after_help = "Example:\n  decamp job init web.nomad.hcl")]
pub struct Args {
    /// The file to create
    #[arg(default_value = "example.nomad.hcl")]
    file: PathBuf,
    /// Leave out the comments
    #[arg(long)]
    short: bool,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let is_kept = |line: &&str| !(args.short && line.trim_start().starts_with('#'));
    let text: String = EXAMPLE.split_inclusive('\n').filter(is_kept).collect();
    let written = File::create_new(&args.file).and_then(|mut it| it.write_all(text.as_bytes()));
    written.with_context(|| format!("cannot create {}", args.file.display()))?;
    say!("Example job file written to {}", args.file.display());
    Ok(ExitCode::SUCCESS)
}
