//! Errors that name the member at fault, and stay short whatever the input.

use std::fmt;

use serde::de::{self, Expected, Unexpected};
use serde_json::Value;

/// How many characters of the input an error repeats.
const EXCERPT_CHARS: usize = 60;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// From the outside in.
    path: Vec<Step>,
    cause: String,
    position: Option<(usize, usize)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Member(String),
    Item(usize),
    Entry(String),
}

impl Step {
    pub fn is_key(&self, key: &str) -> bool {
        match self {
            Self::Member(name) => name.eq_ignore_ascii_case(key),
            Self::Entry(name) => name == key,
            Self::Item(_) => false,
        }
    }
}

impl Error {
    pub(crate) fn new(cause: String) -> Self {
        Self { path: Vec::new(), cause, position: None }
    }

    pub(crate) fn syntax(error: &serde_json::Error) -> Self {
        let position = Some((error.line(), error.column()));
        Self { position, ..Self::new(format!("invalid JSON: {error}")) }
    }

    pub(crate) fn mismatch(expected: impl fmt::Display, found: &Value) -> Self {
        let found = match found {
            Value::String(text) => quoted(text),
            Value::Array(_) => "a list".into(),
            Value::Object(_) => "an object".into(),
            scalar => scalar.to_string(),
        };
        Self::new(format!("expected {expected}, found {found}"))
    }

    /// The line and column of a syntax error, counted from 1.
    pub fn position(&self) -> Option<(usize, usize)> {
        self.position
    }

    /// The line and column of the member at fault, in the text that it was parsed from.
    pub fn position_in(&self, text: &str) -> Option<(usize, usize)> {
        crate::locate::locate(text, &self.path)
    }

    /// What is wrong, without the member's path.
    pub fn cause(&self) -> &str {
        &self.cause
    }

    /// Says that the value at fault lies within the member `name`.
    #[must_use]
    pub fn in_member(self, name: &str) -> Self {
        self.within(Step::Member(name.into()))
    }

    pub(crate) fn in_item(self, index: usize) -> Self {
        self.within(Step::Item(index))
    }

    pub(crate) fn in_entry(self, key: &str) -> Self {
        self.within(Step::Entry(key.into()))
    }

    fn within(mut self, step: Step) -> Self {
        self.path.insert(0, step);
        self
    }
}

fn quoted(text: &str) -> String {
    match text.char_indices().nth(EXCERPT_CHARS) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (depth, step) in self.path.iter().enumerate() {
            match step {
                Step::Member(name) if depth == 0 => f.write_str(name)?,
                Step::Member(name) => write!(f, ".{name}")?,
                Step::Item(index) => write!(f, "[{index}]")?,
                Step::Entry(key) => write!(f, "[{}]", quoted(key))?,
            }
        }
        let colon = if self.path.is_empty() { "" } else { ": " };
        write!(f, "{colon}{}", self.cause)
    }
}

impl std::error::Error for Error {}

impl de::Error for Error {
    fn custom<T: fmt::Display>(cause: T) -> Self {
        Self::new(cause.to_string().chars().take(4 * EXCERPT_CHARS).collect())
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::custom(format_args!("expected {expected}, found {found}"))
    }

    fn unknown_variant(found: &str, variants: &'static [&'static str]) -> Self {
        // Aliases are among the variants: the empty string, and other letter cases.
        let is_alias = |name: &str| {
            name.is_empty() || variants.iter().any(|it| *it > name && it.eq_ignore_ascii_case(name))
        };
        let named: Vec<_> =
            variants.iter().filter(|it| !is_alias(it)).map(|it| quoted(it)).collect();
        Self::new(format!("expected one of {}, found {}", named.join(", "), quoted(found)))
    }

    fn missing_field(field: &'static str) -> Self {
        Self::new(format!("{field} is missing"))
    }

    fn duplicate_field(field: &'static str) -> Self {
        Self::new(format!("{field} is given twice, in different letter cases"))
    }
}
