//! Evaluates HCL2 as Nomad's job files use it.
//!
//! A reference that is not to `var`, `local` or a loop's variable belongs to a later stage, such
//! as `${attr.kernel.name}` or `${NOMAD_PORT_http}`, and stays in the result as it was written.

mod blocks;
mod budget;
mod expression;
mod fault;
mod functions;
mod operators;
mod scan;
mod syntax;
mod template;
mod traversal;
mod types;
mod unify;
mod variables;

use std::collections::BTreeMap;
use std::path::PathBuf;

use self::budget::Budget;
use self::expression::Evaluator;
use crate::{Body, Diagnostic, Source, Value};

/// What a job file may draw on besides its own text.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// The names and values of `-var name=value`. These win over files and the environment.
    pub vars: BTreeMap<String, String>,
    /// The `-var-file` files, in HCL or JSON. A later one wins, and all win over the environment.
    pub var_files: Vec<Source>,
    /// Environment variables under their full names. Only `NOMAD_VAR_*` are read.
    pub env: BTreeMap<String, String>,
    /// Lets `-var` or a variable file set a variable that the job lacks, as `-hcl2-strict=false` does.
    pub allow_undeclared: bool,
    /// Where `file()` and its kin start from. `None`, as on a server, forbids them.
    pub base_dir: Option<PathBuf>,
}

/// Evaluates a file. Its `variable`, `variables` and `locals` blocks are used up, and its
/// `dynamic` blocks are replaced by the blocks that they make.
pub fn evaluate(source: &Source, options: &Options) -> Result<Body, Diagnostic> {
    let file = syntax::parse_body(source)?;
    let budget = Budget::default();
    let mut evaluator = Evaluator::new(source, options, &budget);
    evaluator.define_variables(&file)?;
    evaluator
        .define_locals(&file)
        .and_then(|()| evaluator.file(&file))
        .map_err(|fault| fault.report(source))
}

/// Reads a document as `yamldecode()` does, within the same limits.
pub fn read_yaml(text: &str) -> Option<Value> {
    functions::yaml_decode::decode(text, &Budget::default()).ok()
}
