//! An expression, once parsed.

use regex::Regex;

#[derive(Clone, Debug)]
pub(crate) enum Expr {
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Not(Box<Expr>),
    Test(Selector, Test),
    /// `any` or `all`.
    Each {
        all: bool,
        of: Selector,
        names: Names,
        body: Box<Expr>,
    },
}

/// A literal is kept as text, and read as whatever type the value beside it has.
#[derive(Clone, Debug)]
pub(crate) enum Test {
    Equals(String),
    Contains(String),
    Matches(Regex),
    IsEmpty,
    IsNil,
}

/// A member of the record or a name that `any` or `all` has bound, and the way down from it.
#[derive(Clone, Debug)]
pub(crate) struct Selector {
    pub start: String,
    pub steps: Vec<String>,
}

#[derive(Clone, Debug)]
pub(crate) enum Names {
    /// A list's item, or a map's key.
    One(String),
    /// The index or key, and the value.
    Two(String, String),
}

impl std::fmt::Display for Selector {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.start)?;
        self.steps.iter().try_for_each(|step| write!(f, ".{step}"))
    }
}
