//! `operator scheduler …`

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use decamp_api::{QueryOptions, WriteOptions};
use serde_json::json;

use crate::cli::connection::Connection;
use crate::cli::output::{self, say};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the scheduler's settings
    #[command(after_help = "Example: decamp operator scheduler get-config -json")]
    GetConfig(GetArgs),
    /// Change some of the scheduler's settings
    #[command(
        after_help = "Example: decamp operator scheduler set-config -preempt-service-scheduler=true"
    )]
    SetConfig(SetArgs),
}

#[derive(clap::Args)]
pub struct GetArgs {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct SetArgs {
    /// Change nothing unless the settings' modify index is this
    #[arg(long, value_name = "INDEX")]
    check_index: Option<u64>,
    /// Prefer the fuller node, or the emptier
    #[arg(long, value_name = "NAME", value_parser = ["binpack", "spread"])]
    scheduler_algorithm: Option<String>,
    /// Let tasks use up to their memory_max
    #[arg(long, value_name = "BOOL")]
    memory_oversubscription: Option<bool>,
    /// Refuse to register, dispatch or scale jobs
    #[arg(long, value_name = "BOOL")]
    reject_job_registration: Option<bool>,
    /// Only for Nomad: Decamp has no queue of evaluations to pause
    #[arg(long, value_name = "BOOL")]
    pause_eval_broker: Option<bool>,
    /// Let batch jobs evict less important work
    #[arg(long, value_name = "BOOL")]
    preempt_batch_scheduler: Option<bool>,
    /// Let services evict less important work
    #[arg(long, value_name = "BOOL")]
    preempt_service_scheduler: Option<bool>,
    /// Let sysbatch jobs evict less important work
    #[arg(long, value_name = "BOOL")]
    preempt_sysbatch_scheduler: Option<bool>,
    /// Let system jobs evict less important work
    #[arg(long, value_name = "BOOL")]
    preempt_system_scheduler: Option<bool>,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::GetConfig(args) => get(args).await?,
        Command::SetConfig(args) => set(args).await?,
    }
    Ok(ExitCode::SUCCESS)
}

async fn get(GetArgs { json, connection }: GetArgs) -> Result<()> {
    let config = connection.client()?.scheduler().config(&QueryOptions::new()).await?.value;
    if json {
        // The stock command prints these members around the settings.
        output::json(&json!({
            "KnownLeader": true, "LastContact": 0, "LastIndex": 0, "NextToken": "",
            "RequestTime": 0, "SchedulerConfig": config,
        }));
        return Ok(());
    }
    let preempts = &config.preemption_config;
    output::fields([
        ("Scheduler Algorithm", config.scheduler_algorithm.clone()),
        ("Memory Oversubscription", config.memory_oversubscription_enabled.to_string()),
        ("Reject Job Registration", config.reject_job_registration.to_string()),
        ("Pause Eval Broker", config.pause_eval_broker.to_string()),
        ("Preemption System Scheduler", preempts.system.to_string()),
        ("Preemption Service Scheduler", preempts.service.to_string()),
        ("Preemption Batch Scheduler", preempts.batch.to_string()),
        ("Preemption SysBatch Scheduler", preempts.sysbatch.to_string()),
        ("Modify Index", config.modify_index.to_string()),
    ]);
    Ok(())
}

async fn set(args: SetArgs) -> Result<()> {
    let scheduler = args.connection.client()?.scheduler();
    let mut config = scheduler.config(&QueryOptions::new()).await?.value;
    let seen = config.modify_index;
    if let Some(index) = args.check_index {
        ensure!(index == seen, "-check-index {index} does not match the modify index, {seen}");
    }
    config.scheduler_algorithm = args.scheduler_algorithm.unwrap_or(config.scheduler_algorithm);
    for (setting, asked) in [
        (&mut config.memory_oversubscription_enabled, args.memory_oversubscription),
        (&mut config.reject_job_registration, args.reject_job_registration),
        (&mut config.pause_eval_broker, args.pause_eval_broker),
        (&mut config.preemption_config.batch, args.preempt_batch_scheduler),
        (&mut config.preemption_config.service, args.preempt_service_scheduler),
        (&mut config.preemption_config.sysbatch, args.preempt_sysbatch_scheduler),
        (&mut config.preemption_config.system, args.preempt_system_scheduler),
    ] {
        *setting = asked.unwrap_or(*setting);
    }
    let updated = scheduler.set_config(&config, Some(seen), &WriteOptions::new()).await;
    let updated = updated.context("cannot change the scheduler's settings")?;
    ensure!(updated, "someone else has just changed the settings, so these were not applied");
    say!("Scheduler configuration updated!");
    Ok(())
}
