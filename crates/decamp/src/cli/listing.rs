//! The flags that every list takes.

use anyhow::{Result, ensure};
use decamp_api::{Client, QueryMeta, QueryOptions};

use super::output;

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Listing")]
pub struct Listing {
    /// List only what matches
    #[arg(long, value_name = "EXPRESSION")]
    filter: Option<String>,
    /// List at most this many
    #[arg(long, value_name = "COUNT")]
    per_page: Option<u32>,
    /// Start where an earlier page ended
    #[arg(long, value_name = "TOKEN")]
    page_token: Option<String>,
}

impl Listing {
    pub fn query(&self) -> QueryOptions {
        let mut query = QueryOptions::new();
        if let Some(filter) = &self.filter {
            query = query.filter(filter);
        }
        if let Some(count) = self.per_page {
            query = query.per_page(count);
        }
        if let Some(token) = &self.page_token {
            query = query.next_token(token);
        }
        query
    }

    pub fn is_paged(&self) -> bool {
        self.per_page.is_some_and(|count| count > 0)
    }

    /// For a command that has been given one record to show.
    pub fn refuse(&self) -> Result<()> {
        ensure!(*self == Self::default(), "-filter, -per-page and -page-token are only for a list");
        Ok(())
    }
}

/// Prints a page of the list at `/v1/{route}` as the server wrote it.
pub async fn print_json(client: &Client, route: &str, query: &QueryOptions) -> Result<()> {
    let reply = client.get_json(&[route], query).await?;
    output::json(&reply.value);
    mention_next_page(&reply.meta);
    Ok(())
}

/// Says how to go on, if the list does.
pub fn mention_next_page(meta: &QueryMeta) {
    if let Some(token) = &meta.next_token {
        output::complain(&format!("For the next page, add -page-token {token}"));
    }
}
