//! `deployment promote`, `pause`, `resume` and `fail`

use std::process::ExitCode;

use anyhow::{Context, Result};
use decamp_api::deployments::DeploymentUpdate;
use decamp_api::{Client, WriteOptions};

use crate::cli::connection::Connection;
use crate::cli::format::Detail;
use crate::cli::job::follow;
use crate::cli::lookup;
use crate::cli::output::say;

#[derive(clap::Args)]
struct Target {
    /// The deployment's id, or the start of it
    deployment: String,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
struct Following {
    /// Print the evaluation's id and return at once
    #[arg(long)]
    detach: bool,
    #[command(flatten)]
    detail: Detail,
}

#[derive(clap::Args)]
pub struct Promotion {
    /// Promote only this group; may be repeated
    #[arg(long, value_name = "NAME")]
    group: Vec<String>,
    #[command(flatten)]
    following: Following,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    following: Following,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
pub struct Promote {
    #[command(flatten)]
    promotion: Promotion,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
pub struct Pause {
    #[command(flatten)]
    detail: Detail,
    #[command(flatten)]
    target: Target,
}

pub async fn promote(args: Promote) -> Result<ExitCode> {
    let (client, id) = args.target.find().await?;
    args.promotion.run(&client, &id).await
}

pub async fn pause(args: Pause) -> Result<ExitCode> {
    let (client, id) = args.target.find().await?;
    let update = client.deployments().pause(&id, &WriteOptions::new()).await;
    update.context("cannot pause the deployment")?;
    say!("Deployment {:?} paused", args.detail.id(&id));
    Ok(ExitCode::SUCCESS)
}

pub async fn resume(args: Args) -> Result<ExitCode> {
    let (client, id) = args.target.find().await?;
    let update = client.deployments().resume(&id, &WriteOptions::new()).await;
    let update = update.context("cannot resume the deployment")?;
    say!("Deployment {:?} resumed", args.following.detail.id(&id));
    args.following.follow(&client, &update, true).await
}

pub async fn fail(args: Args) -> Result<ExitCode> {
    let (client, id) = args.target.find().await?;
    let update = client.deployments().fail(&id, &WriteOptions::new()).await;
    let update = update.context("cannot fail the deployment")?;
    let id = args.following.detail.id(&id);
    match update.reverted_job_version {
        Some(version) => say!("Deployment {id:?} failed. Auto-reverted to job version {version}."),
        None => say!("Deployment {id:?} failed"),
    }
    args.following.follow(&client, &update, false).await
}

impl Promotion {
    pub async fn run(&self, client: &Client, id: &str) -> Result<ExitCode> {
        let (deployments, options) = (client.deployments(), WriteOptions::new());
        let update = match self.group.as_slice() {
            [] => deployments.promote(id, &options).await,
            groups => deployments.promote_groups(id, groups, &options).await,
        };
        let update = update.context("cannot promote the deployment")?;
        say!("Deployment {:?} promoted", self.following.detail.id(id));
        self.following.follow(client, &update, true).await
    }
}

impl Target {
    async fn find(&self) -> Result<(Client, String)> {
        let client = self.connection.client()?;
        let found = lookup::deployment(&client, &self.deployment).await?;
        Ok((client.with_namespace(found.namespace), found.id))
    }
}

impl Following {
    /// Follows the evaluation and, if the deployment `goes_on`, that too.
    async fn follow(
        &self,
        client: &Client,
        update: &DeploymentUpdate,
        goes_on: bool,
    ) -> Result<ExitCode> {
        match &update.eval_id {
            Some(id) if self.detach => say!("Evaluation ID: {id}"),
            Some(id) if goes_on => return follow::rollout(client, id, self.detail).await,
            Some(id) => drop(follow::evaluation(client, id, self.detail).await?),
            None => {}
        }
        Ok(ExitCode::SUCCESS)
    }
}
