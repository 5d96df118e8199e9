//! From what a person typed to a run, or to a node.

use anyhow::{Context, Result, bail, ensure};
use decamp_api::maintenance::Run;
use decamp_api::{Client, QueryOptions};

use super::view;
use crate::cli::lookup;
use crate::cli::output::Table;

pub async fn run(client: &Client, prefix: &str) -> Result<Run> {
    ensure!(!prefix.is_empty(), "a run's id cannot be empty");
    let listed = client.maintenance().list(&QueryOptions::new().prefix(prefix)).await;
    let found = listed.context("cannot read the maintenance runs")?.value;
    lookup::only("run", prefix, lookup::whole_first(found, |it| it.id == prefix), view::runs)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Node<'a> {
    pub id: &'a str,
    pub name: &'a str,
}

/// The node that `word` names. A name such as `db` could also begin an id, and wins over that.
pub fn node<'a>(known: &[Node<'a>], word: &str) -> Result<Node<'a>> {
    let mut found = Vec::from_iter(known.iter().filter(|it| it.id == word || it.name == word));
    if found.is_empty() && lookup::is_uuid_prefix(word) {
        found.extend(known.iter().filter(|it| it.id.starts_with(word)));
    }
    match found[..] {
        [] => bail!("no node has the name {word:?}, or an id that begins so"),
        [node] => Ok(*node),
        _ => {
            let mut table = Table::new(&["ID", "Name"]);
            found.iter().for_each(|node| table.row(&[&node.id, &node.name]));
            bail!("{word:?} matches several nodes\n\n{}", table.lines().join("\n"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_wins_over_the_start_of_an_id_and_a_tie_is_an_error() {
        let known = [("db01", "web"), ("aa01", "db"), ("aa02", "web")];
        let known = known.map(|(id, name)| Node { id, name });
        let find = |word| node(&known, word).map(|it| it.id).map_err(|error| error.to_string());
        assert_eq!(["db", "db0", "aa02"].map(find), [Ok("aa01"), Ok("db01"), Ok("aa02")]);
        for tie in ["web", "aa"] {
            assert!(find(tie).unwrap_err().contains("several"));
        }
        assert!(find("").unwrap_err().contains("no node"));
    }
}
