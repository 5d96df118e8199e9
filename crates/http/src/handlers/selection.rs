//! The nodes that a request names, by their ids or by a filter.

use std::collections::BTreeSet;

use axum::http::StatusCode;
use decamp_filter::Filter;
use decamp_model::NodeId;
use decamp_state::State;
use decamp_wire as wire;

use crate::error::{Error, Result};

/// At least one node, each once, in the order of their ids. A filter may be slow, so offload this.
pub(crate) fn nodes(state: &State, ids: &[String], filter: &str) -> Result<Vec<NodeId>> {
    match (ids, filter.trim()) {
        ([], "") => Err(Error::bad_request("name the nodes with NodeIDs or with Filter")),
        ([], filter) => matching(state, filter),
        (ids, "") => {
            let known = ids.iter().map(|id| known(state, id)).collect::<Result<BTreeSet<_>>>()?;
            Ok(known.into_iter().collect())
        }
        _ => Err(Error::bad_request("give NodeIDs or Filter, not both")),
    }
}

fn known(state: &State, text: &str) -> Result<NodeId> {
    let malformed = |_| Error::bad_request(format_args!("{text:?} is not a whole node id"));
    let id = text.parse().map_err(malformed)?;
    match state.node(id) {
        Some(_) => Ok(id),
        None => Err(Error::new(StatusCode::NOT_FOUND, format_args!("node {id} not found"))),
    }
}

fn matching(state: &State, text: &str) -> Result<Vec<NodeId>> {
    let filter: Filter = text.parse()?;
    let mut found = Vec::new();
    for node in state.nodes(..) {
        if filter.matches(&wire::node::full(state, node))? {
            found.push(node.id);
        }
    }
    if found.is_empty() {
        return Err(Error::bad_request(format_args!("no node matches the filter `{text}`")));
    }
    Ok(found)
}
