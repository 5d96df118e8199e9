//! Reading a job file, with its variables.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use decamp_api::Client;
use decamp_api::jobs::Submission;
use decamp_jobspec::ParseOptions;
use serde_json::Value;

use crate::cli::{flags, input};

type Parser = fn(&str, &str, &ParseOptions) -> Result<Value, decamp_jobspec::Error>;

#[derive(clap::Args)]
pub struct JobFile {
    /// The job file, or `-` for standard input
    file: PathBuf,
    /// The file is the API's JSON, as -output prints it
    #[arg(long)]
    json: bool,
    /// Set a variable of the file
    #[arg(long, value_name = "NAME=VALUE", value_parser = flags::key_value)]
    var: Vec<(String, String)>,
    /// Read variables from a file
    #[arg(long, value_name = "PATH")]
    var_file: Vec<PathBuf>,
    /// With `=false`, let a variable file set variables that the job lacks
    #[arg(long, default_value = "true")]
    hcl2_strict: bool,
}

impl JobFile {
    /// For a command that names the file in a flag of its own.
    pub fn new(file: PathBuf, var: Vec<(String, String)>, var_file: Vec<PathBuf>) -> Self {
        Self { file, json: false, var, var_file, hcl2_strict: true }
    }

    pub fn path(&self) -> &Path {
        &self.file
    }

    /// The job as the API takes it, holding only what the file says.
    pub fn read(&self, parse: Parser) -> Result<Value> {
        Ok(self.read_with_source(parse)?.0)
    }

    pub fn read_with_source(&self, parse: Parser) -> Result<(Value, Submission)> {
        let source = input::read(&self.file)?;
        let is_json = source.text().trim_start().starts_with('{');
        ensure!(
            is_json || !self.json,
            "{} is not a JSON object; leave out -json for HCL",
            source.name()
        );
        ensure!(
            !is_json || self.var.is_empty() && self.var_file.is_empty(),
            "a JSON job has no variables to set"
        );

        let env = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        let directory = self.file.parent().filter(|parent| !parent.as_os_str().is_empty());
        let options = ParseOptions {
            vars: self.var.iter().cloned().collect(),
            var_files: self.var_file.iter().map(|path| input::read(path)).collect::<Result<_>>()?,
            env: env.collect(),
            allow_undeclared: !self.hcl2_strict,
            base_dir: Some(directory.unwrap_or(Path::new(".")).to_owned()),
        };
        let spec = parse(source.name(), source.text(), &options)?;

        let mut submission = Submission::default();
        submission.source = source.text().into();
        submission.format = if is_json { "json" } else { "hcl2" }.into();
        submission.variables =
            Vec::from_iter(options.var_files.iter().map(|file| file.text())).join("\n");
        // The environment may hold secrets of other jobs, so only what this file names is kept.
        let from_env = options.env.iter().filter_map(|(name, value)| {
            let name = name.strip_prefix("NOMAD_VAR_")?;
            let is_used = !is_json && source.text().contains(&format!("var.{name}"));
            is_used.then(|| (name.to_owned(), value.clone()))
        });
        submission.variable_flags = from_env.chain(self.var.iter().cloned()).collect();
        Ok((spec, submission))
    }
}

/// The namespace and region that a job states win over flags and variables.
pub fn scoped(mut client: Client, spec: &Value) -> Client {
    let stated = |member| spec[member].as_str().filter(|value| !value.is_empty());
    if let Some(namespace) = stated("Namespace") {
        client = client.with_namespace(namespace);
    }
    if let Some(region) = stated("Region") {
        client = client.with_region(region);
    }
    client
}
