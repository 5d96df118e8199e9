//! `var list`

use std::time::Instant;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::show::{self, Form, Shape};
use crate::cli::connection::Connection;
use crate::cli::format;
use crate::cli::listing::{self, Listing};
use crate::cli::output::{self, Table, say};

#[derive(clap::Args)]
pub struct Args {
    /// List only the paths that begin with this
    prefix: Option<String>,
    #[command(flatten)]
    shape: Shape,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(Args { prefix, shape, listing, connection }: Args) -> Result<()> {
    let (form, began) = (shape.form(Form::Table)?, Instant::now());
    let query = listing.query().prefix(prefix.unwrap_or_default());
    let reply = connection.client()?.variables().list(&query).await?;
    let (variables, meta) = (&reply.value, &reply.meta);
    match form {
        Form::Json if listing.is_paged() => output::json(&json!({
            "Data": variables.iter().map(show::as_json).collect::<Value>(),
            "QueryMeta": {
                "KnownLeader": meta.known_leader,
                "LastContact": meta.last_contact.as_nanos() as u64,
                "LastIndex": meta.index,
                "NextToken": meta.next_token.as_deref().unwrap_or_default(),
                "RequestTime": began.elapsed().as_nanos() as u64,
            },
        })),
        Form::Json => output::json(&variables.iter().map(show::as_json).collect()),
        Form::Terse if connection.spans_namespaces() => {
            let width = variables.iter().map(|it| it.namespace.len()).max().unwrap_or(0);
            variables.iter().for_each(|it| say!("{:width$}  {}", it.namespace, it.path));
        }
        Form::Terse => variables.iter().for_each(|it| say!("{}", it.path)),
        Form::Table if variables.is_empty() => say!("No variables found"),
        Form::Table => {
            let mut table = Table::new(&["Namespace", "Path", "Last Updated"]);
            for it in variables {
                table.row(&[&it.namespace, &it.path, &format::time(it.modify_time)]);
            }
            table.print();
        }
        _ => bail!("a list's -out is table, json or terse"),
    }
    if form != Form::Json {
        listing::mention_next_page(meta);
    }
    Ok(())
}
