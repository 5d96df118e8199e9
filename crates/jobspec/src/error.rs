//! Why a file or a draft is no job.

use decamp_hcl::Diagnostic;

/// Always the submitter's mistake.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Names the file and the line.
    #[error(transparent)]
    File(#[from] Diagnostic),
    /// Names the member of the draft.
    #[error(transparent)]
    Member(#[from] decamp_json::Error),
    #[error("{what} is over the limit of {limit} {unit}")]
    TooBig { what: &'static str, limit: usize, unit: &'static str },
}
