//! `agent-info`

use std::process::ExitCode;

use anyhow::Result;
use decamp_api::QueryOptions;
use serde_json::Value;

use super::connection::Connection;
use super::output::{self, say};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  decamp agent-info -address http://10.0.0.1:4646")]
pub struct Args {
    /// Print JSON, as the API returns it
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let (client, now) = (args.connection.client()?, QueryOptions::new());
    let about = client.get_json(&["agent", "self"], &now).await?.value;
    if args.json {
        output::json(&about);
        return Ok(ExitCode::SUCCESS);
    }
    for (part, facts) in members(&about["stats"]) {
        say!("{part}");
        members(facts)
            .for_each(|(name, it)| say!("  {name} = {}", it.as_str().unwrap_or_default()));
    }
    Ok(ExitCode::SUCCESS)
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}
