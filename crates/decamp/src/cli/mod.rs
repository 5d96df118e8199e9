//! The commands that talk to a cluster, one file a command.

pub mod flags;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the version
    Version,
}

pub fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Version => println!("Decamp v{}", env!("CARGO_PKG_VERSION")),
    }
    Ok(ExitCode::SUCCESS)
}

/// Prints a command's error, if any, and gives the code to exit with.
pub fn exit_code(result: anyhow::Result<ExitCode>) -> ExitCode {
    result.unwrap_or_else(|error| {
        eprintln!("Error: {error:#}");
        ExitCode::FAILURE
    })
}
