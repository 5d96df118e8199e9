//! Mistakes, shown with the place where they were made.
//!
//! Invariant: a diagnostic is short and free of control characters, whatever the input was.

use std::fmt;

use crate::{Source, Span};

/// Characters of the quoted line that are shown on each side of the mistake.
const CONTEXT: usize = 80;
/// Characters of a message or hint that are shown. Either may quote the input.
const MAX_MESSAGE: usize = 600;

/// A mistake in a file. [`Source::error`] makes one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Diagnostic(Box<Details>);

#[derive(Debug, Clone, PartialEq, Eq)]
struct Details {
    file: String,
    line: usize,
    column: usize,
    message: String,
    hint: Option<String>,
    quoted: String,
    carets: String,
}

impl Diagnostic {
    pub(crate) fn new(source: &Source, span: Span, message: String) -> Self {
        let (before, after) = source.text().split_at(source.text().floor_char_boundary(span.start));
        let before = before.rsplit('\n').next().unwrap_or_default();
        let after = after.split('\n').next().unwrap_or_default();

        let width = before.chars().count();
        let cut = if width > CONTEXT { "…" } else { "" };
        let lead = before.chars().skip(width.saturating_sub(CONTEXT)).map(printable);
        let lead: String = cut.chars().chain(lead).collect();
        let marked = &after[..after.floor_char_boundary(span.end.saturating_sub(span.start))];
        let marked = marked.chars().take(CONTEXT).count().max(1);

        Self(Box::new(Details {
            file: source.name().to_owned(),
            line: source.line(span),
            column: width + 1,
            message: shorten(&message, MAX_MESSAGE),
            hint: None,
            carets: " ".repeat(lead.chars().count()) + &"^".repeat(marked),
            quoted: lead + &shorten(after, CONTEXT),
        }))
    }

    /// Adds advice on what to do.
    #[must_use]
    pub fn with_hint(mut self, hint: impl AsRef<str>) -> Self {
        self.0.hint = Some(shorten(hint.as_ref(), MAX_MESSAGE));
        self
    }

    /// Adds a "did you mean" hint, if one of `candidates` is close to `name`.
    #[must_use]
    pub fn suggesting<'a>(self, name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        match nearest(name, candidates) {
            Some(candidate) => self.with_hint(format!("did you mean \"{candidate}\"?")),
            None => self,
        }
    }

    pub fn file(&self) -> &str {
        &self.0.file
    }

    /// Counted from 1.
    pub fn line(&self) -> usize {
        self.0.line
    }

    /// In characters, counted from 1.
    pub fn column(&self) -> usize {
        self.0.column
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { file, line, column, message, hint, quoted, carets } = &*self.0;
        let margin = " ".repeat(line.to_string().len());
        write!(f, "{file}:{line}:{column}: {message}\n  {line} | {quoted}\n  {margin} | {carets}")?;
        match hint {
            Some(hint) => write!(f, "\n  hint: {hint}"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Diagnostic {}

/// The candidate that `name` is most likely a misspelling of, if any is close enough.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST_TYPO: usize = 100;
    if name.len() > LONGEST_TYPO {
        return None;
    }
    let name = name.to_lowercase();
    let tolerance = (name.len() / 3).max(2);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(name.len()) <= tolerance)
        .map(|candidate| (strsim::osa_distance(&name, &candidate.to_lowercase()), candidate))
        .filter(|&(distance, _)| distance <= tolerance && distance < name.len())
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, candidate)| candidate)
}

/// At most `limit` characters of `text`, safe to print.
pub(crate) fn shorten(text: &str, limit: usize) -> String {
    let mut chars = text.chars().map(printable);
    let mut short: String = chars.by_ref().take(limit).collect();
    short.extend(chars.next().map(|_| '…'));
    short
}

fn printable(c: char) -> char {
    if c.is_control() { ' ' } else { c }
}
