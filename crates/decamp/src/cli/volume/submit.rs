//! `volume register` and `volume create`

use std::path::PathBuf;

use anyhow::{Context, Result};
use decamp_api::WriteOptions;
use serde_json::Value;

use super::provider::patient;
use crate::cli::connection::Connection;
use crate::cli::input;
use crate::cli::output::say;

#[derive(clap::Args)]
pub struct Args {
    /// A volume file in HCL or JSON, or `-` for standard input
    file: PathBuf,
    #[command(flatten)]
    connection: Connection,
}

impl Args {
    fn read(&self) -> Result<Value> {
        Ok(decamp_jobspec::parse_volume(&input::read(&self.file)?)?)
    }
}

pub async fn register(args: Args) -> Result<()> {
    let (spec, volumes) = (args.read()?, patient(&args.connection)?.volumes());
    let registered = volumes.register(&spec, &WriteOptions::new()).await;
    registered.with_context(|| format!("cannot register volume {}", spec["ID"]))?;
    say!("Volume {} registered", spec["ID"]);
    Ok(())
}

pub async fn create(args: Args) -> Result<()> {
    let (spec, volumes) = (args.read()?, patient(&args.connection)?.volumes());
    let created = volumes.create(&spec, &WriteOptions::new()).await;
    let volume = created.with_context(|| format!("cannot create volume {}", spec["ID"]))?;
    say!("Created external volume {} with ID {}", volume.external_id, volume.id);
    Ok(())
}
