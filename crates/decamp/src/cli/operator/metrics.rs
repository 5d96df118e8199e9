//! `operator metrics`

use std::process::ExitCode;

use anyhow::Result;
use decamp_api::QueryOptions;

use crate::cli::connection::Connection;
use crate::cli::output;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  decamp operator metrics -format prometheus")]
pub struct Args {
    /// The form of the output
    #[arg(long, value_parser = ["prometheus", "json"])]
    format: Option<String>,
    /// Print indented JSON
    #[arg(long, visible_alias = "pretty")]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let (client, now) = (args.connection.client()?, QueryOptions::new());
    if args.format.as_deref() == Some("prometheus") {
        output::bytes(client.agent().prometheus(&now).await?.as_bytes());
    } else {
        match client.get_json(&["metrics"], &now).await?.value {
            metrics if args.json => output::json(&metrics),
            metrics => output::line(&metrics.to_string()),
        }
    }
    Ok(ExitCode::SUCCESS)
}
