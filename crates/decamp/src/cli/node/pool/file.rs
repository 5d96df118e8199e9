//! The file that specifies a node pool: `node pool apply` and `node pool init`.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use decamp_api::WriteOptions;
use decamp_api::pools::NodePool;
use decamp_hcl::{Attribute, Body, Diagnostic, Source, hcl1};

use crate::cli::connection::Connection;
use crate::cli::input;
use crate::cli::output::say;

const EXAMPLE_HCL: &str = r#"node_pool "example" {
  description = "Example node pool"

  meta {
    environment = "prod"
    owner       = "sre"
  }

  # These replace the cluster's settings for the pool's jobs.
  # scheduler_config {
  #   scheduler_algorithm             = "spread"
  #   memory_oversubscription_enabled = true
  # }
}
"#;

const EXAMPLE_JSON: &str = r#"{
  "Name": "example",
  "Description": "Example node pool",
  "Meta": {
    "environment": "prod",
    "owner": "sre"
  }
}
"#;

#[derive(clap::Args)]
pub struct ApplyArgs {
    /// The pool's file, or `-` for standard input
    file: PathBuf,
    /// The file is JSON, as `node pool info -json` prints it
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct InitArgs {
    /// Where to write it, if not to pool.nomad.hcl or pool.nomad.json
    file: Option<PathBuf>,
    /// The file's format
    #[arg(long, value_name = "FORMAT", default_value = "hcl", value_parser = ["hcl", "json"])]
    out: String,
    /// Print nothing on success
    #[arg(long)]
    quiet: bool,
}

pub fn init(InitArgs { file, out, quiet }: InitArgs) -> Result<()> {
    let path = file.unwrap_or_else(|| format!("pool.nomad.{out}").into());
    let text = if out == "json" { EXAMPLE_JSON } else { EXAMPLE_HCL };
    let written = File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes()));
    written.with_context(|| format!("cannot write {}", path.display()))?;
    if !quiet {
        say!("Example node pool specification written to {}", path.display());
    }
    Ok(())
}

pub async fn apply(ApplyArgs { file, json, connection }: ApplyArgs) -> Result<()> {
    let source = input::read(&file)?;
    let (body, mut pool) = (hcl1::read(&source)?, NodePool::default());
    let body = match &body.blocks[..] {
        _ if json => &body,
        [block] if block.name == "node_pool" && body.attributes.is_empty() => {
            let [label] = &block.labels[..] else {
                bail!(source.error(block.name_span, "a node_pool block takes one name"));
            };
            pool.name.clone_from(&label.text);
            &block.body
        }
        _ => {
            bail!("{} must hold one node_pool block and nothing else, or pass -json", source.name())
        }
    };
    fill(&mut pool, &source, body)?;
    let applied = connection.client()?.node_pools().apply(&pool, &WriteOptions::new()).await;
    applied.with_context(|| format!("cannot apply node pool {:?}", pool.name))?;
    say!("Successfully applied node pool {:?}!", pool.name);
    Ok(())
}

/// Reads the names of both HCL and the API's JSON.
fn fill(pool: &mut NodePool, source: &Source, body: &Body) -> Result<(), Diagnostic> {
    let wrong =
        |it: &Attribute, why: String| source.error(it.value_span, format!("{}: {why}", it.name));
    let text = |it: &Attribute| it.value.to_text().map_err(|error| wrong(it, error.to_string()));
    let plain = |name: &str| name.replace('_', "").to_lowercase();
    let refuse = |name: &str, span| {
        let known = "a node pool has description, meta and scheduler_config";
        Err(source.error(span, format!("{name:?} is not supported here: {known}")))
    };
    for it in &body.attributes {
        match plain(&it.name).as_str() {
            "name" if pool.name.is_empty() => pool.name = text(it)?,
            "description" => pool.description = text(it)?,
            "createindex" | "modifyindex" | "hash" => {}
            "nodeidentityttl" if matches!(&*text(it)?, "24h" | "24h0m0s" | "86400000000000") => {}
            _ => return refuse(&it.name, it.name_span),
        }
    }
    for block in &body.blocks {
        if let Some(nested) = block.body.blocks.first() {
            return refuse(&nested.name, nested.name_span);
        }
        let is_meta = match plain(&block.name).as_str() {
            "meta" if block.labels.is_empty() => true,
            "schedulerconfig" | "schedulerconfiguration" if block.labels.is_empty() => false,
            _ => return refuse(&block.name, block.name_span),
        };
        for it in &block.body.attributes {
            if is_meta {
                pool.meta.insert(it.name.clone(), text(it)?);
                continue;
            }
            let own = pool.scheduler_configuration.get_or_insert_default();
            match plain(&it.name).as_str() {
                "scheduleralgorithm" => own.scheduler_algorithm = text(it)?,
                "memoryoversubscriptionenabled" => {
                    let on = it.value.to_bool().map_err(|error| wrong(it, error.to_string()))?;
                    own.memory_oversubscription_enabled = Some(on);
                }
                _ => return refuse(&it.name, it.name_span),
            }
        }
    }
    Ok(())
}
