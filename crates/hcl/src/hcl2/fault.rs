//! Why an evaluation stopped. Unlike a [`Diagnostic`], cheap enough for `try()` to discard.

use crate::{Diagnostic, Source, Span, TypeError, nearest};

pub(super) type Outcome<T> = Result<T, Fault>;

#[derive(Debug)]
pub(super) struct Fault(Box<Details>);

#[derive(Debug)]
struct Details {
    cause: Cause,
    message: String,
    span: Option<Span>,
    hint: Option<String>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Cause {
    /// The only cause that `try()` and `can()` catch.
    Mistake,
    Limit,
    /// This local has to be evaluated first.
    Awaits(String),
}

impl Fault {
    pub fn new(message: impl Into<String>) -> Self {
        Self::caused_by(Cause::Mistake, message)
    }

    pub fn caused_by(cause: Cause, message: impl Into<String>) -> Self {
        Self(Box::new(Details { cause, message: message.into(), span: None, hint: None }))
    }

    pub fn cause(&self) -> &Cause {
        &self.0.cause
    }

    /// The bytes that it took to make.
    pub fn size(&self) -> usize {
        self.0.message.len()
    }

    /// Places the fault at `node`, unless it already has a more exact place.
    pub fn at(mut self, node: &impl hcl_edit::Span) -> Self {
        self.0.span = self.0.span.or_else(|| node.span().map(Span::from));
        self
    }

    pub fn within(mut self, span: Span) -> Self {
        self.0.span = Some(span);
        self
    }

    /// Says what was being done.
    pub fn during(mut self, context: &str) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    pub fn suggesting<'a>(self, name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        match nearest(name, candidates) {
            Some(candidate) => self.with_hint(format!("did you mean \"{candidate}\"?")),
            None => self,
        }
    }

    pub fn report(self, source: &Source) -> Diagnostic {
        let Details { message, span, hint, .. } = *self.0;
        hint.into_iter()
            .fold(source.error(span.unwrap_or_default(), message), Diagnostic::with_hint)
    }
}

impl From<TypeError> for Fault {
    fn from(error: TypeError) -> Self {
        Self::new(error.to_string())
    }
}

pub(super) trait Locate<T> {
    fn at(self, node: &impl hcl_edit::Span) -> Outcome<T>;
}

impl<T, E: Into<Fault>> Locate<T> for Result<T, E> {
    fn at(self, node: &impl hcl_edit::Span) -> Outcome<T> {
        self.map_err(|error| error.into().at(node))
    }
}

pub(super) fn span_of(node: &impl hcl_edit::Span) -> Span {
    node.span().map(Span::from).unwrap_or_default()
}
