//! `var init`

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::spec::Syntax;
use crate::cli::output::say;

const HCL: &str = r#"# Store this with `decamp var put @FILE`. A path or a namespace given there wins.
# path      = "path/to/variable"
# namespace = "default"

# The items are encrypted together. Keys without dots are easier to use in templates.
items {
  key1 = "value 1"
  key2 = "value 2"
}
"#;

const JSON: &str = r#"{
  "Namespace": "default",
  "Path": "path/to/variable",
  "Items": {
    "key1": "value 1",
    "key2": "value 2"
  }
}
"#;

#[derive(clap::Args)]
pub struct Args {
    /// The file to create [default: spec.nv.hcl or spec.nv.json]
    file: Option<PathBuf>,
    /// The file's syntax
    #[arg(long, value_name = "SYNTAX", default_value = "hcl")]
    out: Syntax,
    /// Print nothing
    #[arg(long)]
    quiet: bool,
}

pub fn run(Args { file, out, quiet }: Args) -> Result<()> {
    let (name, text) = match out {
        Syntax::Hcl => ("spec.nv.hcl", HCL),
        Syntax::Json => ("spec.nv.json", JSON),
    };
    let path = file.unwrap_or_else(|| name.into());
    // It is about to hold secrets.
    let file = File::options().write(true).create_new(true).mode(0o600).open(&path);
    let written = file.and_then(|mut file| file.write_all(text.as_bytes()));
    written.with_context(|| format!("cannot create {}", path.display()))?;
    if !quiet {
        say!("Example variable specification written to {}", path.display());
    }
    Ok(())
}
