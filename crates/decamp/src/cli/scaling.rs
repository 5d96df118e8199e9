//! `scaling policy …`

use std::process::ExitCode;

use anyhow::{Result, ensure};
use decamp_api::jobs::ScalingPolicy;
use decamp_api::{Client, QueryOptions};
use serde_json::json;

use super::connection::Connection;
use super::format::Detail;
use super::lookup;
use super::output::{self, Table, say};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Inspect the `scaling` blocks of jobs
    #[command(subcommand)]
    Policy(PolicyCommand),
}

#[derive(clap::Subcommand)]
pub enum PolicyCommand {
    /// List the scaling policies
    #[command(after_help = "Example:\n  decamp scaling policy list -job web")]
    List {
        /// Only those of this job
        #[arg(long)]
        job: Option<String>,
        /// Only those of this type, such as horizontal
        #[arg(long = "type", value_name = "TYPE")]
        kind: Option<String>,
        #[command(flatten)]
        common: Common,
    },
    /// Show a scaling policy
    #[command(after_help = "Example:\n  decamp scaling policy info 53ca038a")]
    Info {
        /// The policy's id, or the start of it. With -json and no id, all are listed
        policy: Option<String>,
        #[command(flatten)]
        common: Common,
    },
}

#[derive(clap::Args)]
pub struct Common {
    /// Print the API's JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    detail: Detail,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(Command::Policy(command): Command) -> Result<ExitCode> {
    let (PolicyCommand::List { common, .. } | PolicyCommand::Info { common, .. }) = &command;
    let (client, query) = (common.connection.client()?, QueryOptions::new());
    match &command {
        PolicyCommand::List { job, kind, .. } => {
            let [job, kind] = [job, kind].map(|it| it.clone().unwrap_or_default());
            list(&client, &query.param("job", job).param("type", kind), common).await?;
        }
        PolicyCommand::Info { policy: Some(prefix), .. } => info(&client, prefix, common).await?,
        PolicyCommand::Info { policy: None, .. } => {
            ensure!(common.json, "name a scaling policy by its id");
            list(&client, &query, common).await?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn list(client: &Client, query: &QueryOptions, common: &Common) -> Result<()> {
    if common.json {
        output::json(&client.get_json(&["scaling", "policies"], query).await?.value);
        return Ok(());
    }
    match client.jobs().scaling_policies(query).await?.value.as_slice() {
        [] => say!("No policies found"),
        policies => table(policies, common.detail).print(),
    }
    Ok(())
}

async fn info(client: &Client, prefix: &str, common: &Common) -> Result<()> {
    ensure!(lookup::is_uuid_prefix(prefix), "give two or more characters of the policy's id");
    let (jobs, query) = (client.jobs(), QueryOptions::new());
    let mut found = jobs.scaling_policies(&query).await?.value;
    found.retain(|policy| policy.id.starts_with(prefix));
    let whole_ids = |found: &[_]| table(found, Detail { verbose: true });
    let id = lookup::only("scaling policy", prefix, found, whole_ids)?.id;
    if common.json {
        output::json(&client.get_json(&["scaling", "policy", &id], &query).await?.value);
        return Ok(());
    }
    let policy = jobs.scaling_policy(&id, &query).await?.value;
    output::fields([
        ("ID", common.detail.id(&id).to_owned()),
        ("Enabled", policy.enabled.to_string()),
        ("Target", target(&policy)),
        ("Min", policy.min.to_string()),
        ("Max", policy.max.to_string()),
    ]);
    output::heading("Policy");
    output::json(&json!(policy.policy));
    Ok(())
}

fn table(policies: &[ScalingPolicy], detail: Detail) -> Table {
    let mut table = Table::new(&["ID", "Enabled", "Type", "Target"]);
    for policy in policies {
        table.row(&[&detail.id(&policy.id), &policy.enabled, &policy.kind, &target(policy)]);
    }
    table
}

fn target(policy: &ScalingPolicy) -> String {
    let part = |key| Some(format!("{key}:{}", policy.target.get(key)?));
    Vec::from_iter(["Namespace", "Job", "Group", "Task"].into_iter().filter_map(part)).join(",")
}
