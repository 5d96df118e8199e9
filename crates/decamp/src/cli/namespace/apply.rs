//! `namespace apply`

use std::path::Path;

use anyhow::{Context, Result, ensure};
use decamp_api::namespaces::Namespace;
use decamp_api::{QueryOptions, WriteOptions};
use decamp_hcl::{Attribute, Diagnostic, Source, hcl1};

use crate::cli::connection::Connection;
use crate::cli::input;
use crate::cli::output::say;

#[derive(clap::Args)]
pub struct Args {
    /// A namespace's name, a file that specifies one, or `-` for standard input
    input: String,
    /// With a name: what the namespace is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// The file is JSON, as `namespace status -json` prints it
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(Args { input, description, json, connection }: Args) -> Result<()> {
    let namespaces = connection.client()?.namespaces();
    // No name has a dot or a slash, so a file that is missing is not taken for one.
    let is_file = json || input == "-" || input.contains(['.', '/']) || Path::new(&input).is_file();
    let namespace = if is_file {
        ensure!(description.is_none(), "-description goes with a name; put it in the file");
        parse(&input::read(Path::new(&input))?)?
    } else {
        let mut namespace = match namespaces.info(&input, &QueryOptions::new()).await {
            Err(error) if error.is_not_found() => Namespace::new(input),
            existing => existing?.value,
        };
        namespace.description = description.unwrap_or(namespace.description);
        namespace
    };
    let name = &namespace.name;
    let applied = namespaces.apply(&namespace, &WriteOptions::new()).await;
    applied.with_context(|| format!("cannot apply namespace {name:?}"))?;
    say!("Successfully applied namespace {name:?}!");
    Ok(())
}

/// Reads HCL, or the API's JSON.
fn parse(source: &Source) -> Result<Namespace, Diagnostic> {
    let text = |Attribute { name, value, value_span, .. }: &Attribute| {
        value.to_text().map_err(|error| source.error(*value_span, format!("{name}: {error}")))
    };
    let refuse = |name: &str, span| {
        let message =
            format!("{name:?} is not supported: a namespace has name, description and meta");
        Err(source.error(span, message))
    };
    let (body, mut namespace) = (hcl1::read(source)?, Namespace::default());
    for attribute in &body.attributes {
        match attribute.name.to_lowercase().as_str() {
            "name" => namespace.name = text(attribute)?,
            "description" => namespace.description = text(attribute)?,
            "createindex" | "modifyindex" | "hash" => {}
            "quota" if text(attribute)?.is_empty() => {}
            _ => return refuse(&attribute.name, attribute.name_span),
        }
    }
    for block in &body.blocks {
        if !block.name.eq_ignore_ascii_case("meta") || !block.labels.is_empty() {
            return refuse(&block.name, block.name_span);
        }
        if let Some(nested) = block.body.blocks.first() {
            return Err(source.error(nested.name_span, "a value in meta must be text"));
        }
        for attribute in &block.body.attributes {
            namespace.meta.insert(attribute.name.clone(), text(attribute)?);
        }
    }
    Ok(namespace)
}
