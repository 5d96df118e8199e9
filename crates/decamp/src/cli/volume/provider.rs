//! What the commands that reach a storage provider share.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Result, ensure};
use decamp_api::plugins::ControllerAbilities;
use decamp_api::volumes::Secrets;
use decamp_api::{Client, QueryOptions, Reply};

use crate::cli::connection::Connection;
use crate::cli::flags;

/// Longer than a server waits for a plugin, so that the server's answer comes first.
const PATIENCE: Duration = Duration::from_mins(3);

pub fn patient(connection: &Connection) -> Result<Client> {
    Ok(connection.client()?.with_timeout(PATIENCE))
}

#[derive(clap::Args)]
pub struct SecretFlags {
    /// A secret for the plugin; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    secret: Vec<String>,
}

impl SecretFlags {
    /// Not parsed by clap, whose error would quote the secret.
    pub fn parse(&self) -> Result<Secrets> {
        let pairs = self.secret.iter().map(|pair| flags::key_value(pair));
        pairs.collect::<Result<_, _>>().map_err(|cause| anyhow::anyhow!("-secret: {cause}"))
    }
}

/// The ids of the plugins that have a controller with some ability.
pub async fn able(client: &Client, can: fn(&ControllerAbilities) -> bool) -> Result<Vec<String>> {
    let (plugins, now, mut ids) = (client.plugins(), QueryOptions::new(), Vec::new());
    for listed in plugins.list(&now).await?.value {
        let controllers = plugins.info(&listed.id, &now).await?.value.controllers;
        if controllers.values().filter_map(|it| it.abilities.as_ref()).any(can) {
            ids.push(listed.id);
        }
    }
    Ok(ids)
}

/// Follows a provider's pages to the end.
pub async fn all_pages<T>(
    mut query: QueryOptions,
    fetch: impl AsyncFn(&QueryOptions) -> decamp_api::Result<Reply<Vec<T>>>,
) -> Result<Vec<T>> {
    let (mut all, mut seen) = (Vec::new(), HashSet::new());
    loop {
        let page = fetch(&query).await?;
        all.extend(page.value);
        let Some(token) = page.meta.next_token else { return Ok(all) };
        ensure!(seen.insert(token.clone()), "the provider's pages go round in a circle");
        query = query.next_token(token);
    }
}
