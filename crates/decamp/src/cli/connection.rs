//! The flags that say which cluster to talk to, and as whom.

use anyhow::Result;
use decamp_api::Client;

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// The agent to talk to [default: http://127.0.0.1:4646]
    #[arg(long, env = "NOMAD_ADDR", hide_env_values = true, value_name = "URL")]
    address: Option<String>,
    /// The namespace to work in; `*` searches them all
    #[arg(long, env = "NOMAD_NAMESPACE", hide_env_values = true)]
    namespace: Option<String>,
    /// The region to work in
    #[arg(long, env = "NOMAD_REGION", hide_env_values = true)]
    region: Option<String>,
    /// The secret of an ACL token
    #[arg(long, env = "NOMAD_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// Use no colour, even on a terminal
    #[arg(long)]
    no_color: bool,
    /// Use colour, even if the output is no terminal
    #[arg(long)]
    force_color: bool,
}

impl Connection {
    pub fn client(&self) -> Result<Client> {
        let mut client = Client::new(given(&self.address).unwrap_or(Client::DEFAULT_ADDRESS))?;
        if let Some(namespace) = given(&self.namespace) {
            client = client.with_namespace(namespace);
        }
        if let Some(region) = given(&self.region) {
            client = client.with_region(region);
        }
        if let Some(token) = given(&self.token) {
            client = client.with_token(token);
        }
        Ok(client)
    }

    pub fn spans_namespaces(&self) -> bool {
        given(&self.namespace) == Some("*")
    }
}

fn given(flag: &Option<String>) -> Option<&str> {
    flag.as_deref().filter(|value| !value.is_empty())
}
