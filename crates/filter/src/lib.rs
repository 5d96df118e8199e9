//! Nomad's filter expressions, tested against anything that serializes to a JSON object.
//!
//! ```
//! let filter: decamp_filter::Filter = r#"Status == ready and "ssd" in Meta.disks"#.parse()?;
//! let node = serde_json::json!({"Status": "ready", "Meta": {"disks": "hdd,ssd"}});
//! assert!(filter.matches(&node)?);
//! # Ok::<(), decamp_filter::Error>(())
//! ```
//!
//! An expression comes from a user, so its length, its depth and the work that it causes are bounded.

mod eval;
mod parse;
mod record;
mod syntax;

use std::collections::BTreeSet;
use std::str::FromStr;

use serde::Serialize;

use crate::syntax::Expr;

/// A mistake in an expression. The text says "filter".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid filter: {0}")]
pub struct Error(String);

#[derive(Clone, Debug)]
pub struct Filter {
    expr: Expr,
    /// The members of a record at which its selectors start.
    members: BTreeSet<String>,
}

impl FromStr for Filter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        parse::filter(text)
    }
}

impl Filter {
    /// Fails if a selector starts at a member that the record lacks, or an operator does not suit
    /// its value. Further down, what is missing counts as `null`.
    pub fn matches(&self, record: &impl Serialize) -> Result<bool, Error> {
        self.matches_json(&serde_json::to_vec(record).map_err(|error| Error(error.to_string()))?)
    }

    fn matches_json(&self, json: &[u8]) -> Result<bool, Error> {
        eval::holds(&self.expr, &record::select(json, &self.members)?)
    }
}
