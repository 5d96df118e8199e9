//! Why an agent cannot start with the configuration that it was given.

use std::io;
use std::path::PathBuf;

use decamp_hcl::Diagnostic;

/// Each message is complete, so none has a `source` to print as well.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    /// A mistake at one place in a file.
    #[error(transparent)]
    File(#[from] Diagnostic),
    /// A mistake in a flag, or in the configuration as a whole.
    #[error("{0}")]
    Invalid(String),
}
