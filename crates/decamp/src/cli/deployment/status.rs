//! `deployment list` and `deployment status`

use std::fmt::Display;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use decamp_api::QueryOptions;
use decamp_api::deployments::Deployment;
use decamp_model::Duration;

use crate::cli::connection::Connection;
use crate::cli::format::{self, Detail};
use crate::cli::job::follow;
use crate::cli::listing::{self, Listing};
use crate::cli::lookup;
use crate::cli::output::{self, Table, say};
use crate::cli::watch::Watch;

#[derive(clap::Args)]
pub struct List {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    detail: Detail,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct Args {
    /// The deployment's id, or the start of it
    deployment: Option<String>,
    /// Follow the deployment to its end
    #[arg(long)]
    monitor: bool,
    /// With -monitor, ask again after this long without news
    #[arg(long, value_name = "DURATION")]
    wait: Option<Duration>,
    #[command(flatten)]
    list: List,
}

pub async fn list(args: List) -> Result<ExitCode> {
    let (client, query) = (args.connection.client()?, args.listing.query());
    if args.json {
        listing::print_json(&client, "deployments", &query).await?;
        return Ok(ExitCode::SUCCESS);
    }
    let reply = client.deployments().list(&query).await?;
    match reply.value.as_slice() {
        [] => say!("No deployments found"),
        all => super::table(all, args.detail).print(),
    }
    listing::mention_next_page(&reply.meta);
    Ok(ExitCode::SUCCESS)
}

pub async fn run(Args { deployment, monitor, wait, list: args }: Args) -> Result<ExitCode> {
    ensure!(monitor || wait.is_none(), "-wait needs -monitor");
    ensure!(!(monitor && args.json), "pass only one of -monitor and -json");
    let Some(prefix) = deployment else {
        ensure!(!monitor, "-monitor needs a deployment's id");
        return list(args).await;
    };
    args.listing.refuse()?;
    let client = args.connection.client()?;
    let found = lookup::deployment(&client, &prefix).await?;
    if monitor {
        let watch = wait.map_or_else(Watch::default, |wait| Watch::every(wait.to_std()));
        follow::deployment(&client, &found.id, watch, args.detail).await?;
    } else if args.json {
        let reply = client.get_json(&["deployment", &found.id], &QueryOptions::new()).await?;
        output::json(&reply.value);
    } else {
        show(&found, args.detail);
    }
    Ok(ExitCode::SUCCESS)
}

pub fn show(deployment: &Deployment, detail: Detail) {
    output::fields([
        ("ID", detail.id(&deployment.id).to_owned()),
        ("Job ID", deployment.job_id.clone()),
        ("Job Version", deployment.job_version.to_string()),
        ("Status", deployment.status.to_string()),
        ("Description", deployment.status_description.clone()),
    ]);
    output::heading("Deployed");
    let has_canaries = deployment.task_groups.values().any(|group| group.desired_canaries > 0);
    let mut header =
        vec!["Task Group", "Desired", "Placed", "Healthy", "Unhealthy", "Progress Deadline"];
    if has_canaries {
        header.splice(1..2, ["Promoted", "Desired", "Canaries"]);
    }
    let mut table = Table::new(&header);
    for (name, group) in &deployment.task_groups {
        let deadline = format::time(group.require_progress_by);
        let mut row: Vec<&dyn Display> = vec![
            name,
            &group.desired_total,
            &group.placed_allocs,
            &group.healthy_allocs,
            &group.unhealthy_allocs,
            &deadline,
        ];
        if has_canaries {
            row.insert(1, &group.promoted);
            row.insert(3, &group.desired_canaries);
        }
        table.row(&row);
    }
    table.print();
}
