//! `alloc checks`

use std::process::ExitCode;

use anyhow::Result;
use decamp_api::QueryOptions;

use crate::cli::connection::Connection;
use crate::cli::format::{self, Detail};
use crate::cli::{lookup, output};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  decamp alloc checks 5b3a")]
pub struct Args {
    /// The allocation's id, or the start of it
    allocation: String,
    /// Print JSON, as the API returns it
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    detail: Detail,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let client = args.connection.client()?;
    let alloc = lookup::allocation(&client, &args.allocation).await?;
    let query = QueryOptions::new().namespace(alloc.namespace);
    if args.json {
        let path = ["client", "allocation", &alloc.id, "checks"];
        let mut checks = client.get_json(&path, &query).await?.value;
        // Nomad's command prints the members that the API leaves out.
        let each = checks.as_object_mut().into_iter().flat_map(|all| all.values_mut());
        for check in each.filter_map(|check| check.as_object_mut()) {
            check.entry("Task").or_insert("".into());
            check.entry("StatusCode").or_insert(0.into());
        }
        output::json(&checks);
        return Ok(ExitCode::SUCCESS);
    }
    let checks = client.allocations().checks(&alloc.id, &query).await?;
    output::line(&format!("Status of {}", format::counted(checks.len() as u64, "check")));
    for (id, check) in checks {
        output::line("");
        let fields = [
            ("ID", args.detail.id(&id).to_owned()),
            ("Name", check.name),
            ("Service", check.service),
            ("Task", check.task.unwrap_or_else(|| "(group)".into())),
            ("Mode", check.mode),
            ("Status", check.status.to_string()),
            ("Timestamp", format::time(check.timestamp)),
            ("Output", check.output),
        ];
        let code = check.status_code.map(|code| ("Status Code", code.to_string()));
        output::fields(fields.into_iter().chain(code));
    }
    Ok(ExitCode::SUCCESS)
}
