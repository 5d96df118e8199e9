//! The files that commands read.

use std::fs::File;
use std::io;
use std::path::Path;

use anyhow::{Context, Result};
use decamp_hcl::Source;

/// `-` is standard input.
pub fn read(path: &Path) -> Result<Source> {
    if path == Path::new("-") {
        return Source::read("<stdin>", io::stdin()).context("cannot read standard input");
    }
    let name = path.display().to_string();
    let source = File::open(path).and_then(|file| Source::read(&name, file));
    source.with_context(|| format!("cannot read {name}"))
}
