//! The client's `artifact` block.

use decamp_model::Duration;

use crate::Error;
use crate::settings::{Problem, Settings};

/// What one artifact may take. Zero is no limit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ArtifactConfig {
    pub http_read_timeout: Duration,
    pub git_timeout: Duration,
    /// In bytes, as is the next.
    pub http_max_size: u64,
    pub decompression_size_limit: u64,
    pub decompression_file_count_limit: u32,
    /// The agent's environment variables that `git` inherits.
    pub set_environment_variables: Vec<String>,
}

pub fn read(s: &Settings) -> Result<ArtifactConfig, Error> {
    let path = |key: &str| format!("client.artifact.{key}");
    let timeout = |key| s.duration(&path(key)).map(|it| it.unwrap_or(Duration::from_mins(30)));
    let size = |key| s.parsed(&path(key), bytes).map(|it| it.unwrap_or(100_000_000_000));
    let files = s.whole(&path("decompression_file_count_limit"), 0..=u32::MAX)?;
    let names = s.text(&path("set_environment_variables"))?.unwrap_or_default();
    let names = names.split(',').map(str::trim).filter(|name| !name.is_empty());
    Ok(ArtifactConfig {
        http_read_timeout: timeout("http_read_timeout")?,
        git_timeout: timeout("git_timeout")?,
        http_max_size: size("http_max_size")?,
        decompression_size_limit: size("decompression_size_limit")?,
        decompression_file_count_limit: files.unwrap_or(4096),
        set_environment_variables: names.map(str::to_owned).collect(),
    })
}

fn bytes(text: &str) -> Result<u64, Problem> {
    let size = text.parse::<bytesize::ByteSize>();
    Ok(size.map_err(|_| format!("{text:?} is not a size, such as \"10GB\""))?.as_u64())
}
