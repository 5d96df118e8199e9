//! The bounds that keep any input from overflowing the stack, hanging or exhausting memory.
//!
//! Invariant: every value and body that leaves this crate is shallow enough to walk, clone and
//! drop by recursion.

use crate::{Diagnostic, Source, Span};

pub(crate) const MIB: usize = 1 << 20;

/// The bytes of one file.
pub const MAX_SOURCE_BYTES: usize = 8 * MIB;
/// The words, strings and signs of one file. A syntax tree is far larger than its text.
pub(crate) const MAX_TOKENS: usize = 500_000;
/// Levels of blocks and brackets in a file, and of lists and objects in a value.
pub(crate) const MAX_DEPTH: usize = 48;
/// Names are compared and copied without being paid for.
pub(crate) const MAX_NAME_BYTES: usize = 512;

pub(crate) fn check_size(source: &Source) -> Result<(), Diagnostic> {
    if source.text().len() > MAX_SOURCE_BYTES {
        let message =
            format!("the file is larger than the limit of {} MiB", MAX_SOURCE_BYTES / MIB);
        return Err(source.error(Span::default(), message));
    }
    Ok(())
}

pub(crate) fn too_deep() -> String {
    format!("nested more deeply than the limit of {MAX_DEPTH} levels")
}

pub(crate) fn name_too_long() -> String {
    format!("the name is longer than the limit of {MAX_NAME_BYTES} bytes")
}

pub(crate) fn too_many_tokens() -> String {
    format!("the file is longer than the limit of {MAX_TOKENS} tokens")
}
