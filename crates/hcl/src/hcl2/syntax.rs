//! The way into `hcl-edit`, and its errors in plainer words.

use hcl_edit::expr::Expression;
use hcl_edit::{parser, structure};

use super::scan::{Kind, Open, Scan};
use crate::{Diagnostic, Source, Span, limits};

pub(super) fn parse_body(source: &Source) -> Result<structure::Body, Diagnostic> {
    parse(source, parser::parse_body)
}

pub(super) fn parse_expression(source: &Source) -> Result<Expression, Diagnostic> {
    parse(source, parser::parse_expr)
}

fn parse<T>(source: &Source, parse: fn(&str) -> Result<T, parser::Error>) -> Result<T, Diagnostic> {
    limits::check_size(source)?;
    let scan = Scan::run(source.text())
        .map_err(|(offset, message)| source.syntax_error(Span::at(offset), message))?;
    parse(&scan.parsable).map_err(|error| explain(source, &error, scan.open.last()))
}

fn explain(source: &Source, error: &parser::Error, unclosed: Option<&Open>) -> Diagnostic {
    let offset = source.text().floor_char_boundary(error.location().offset());
    let rest = source.text()[offset..].trim_start();
    let here = Span::at(source.text().len() - rest.len());
    let message = error.message();
    match unclosed {
        Some(Open { kind: Kind::Heredoc(marker), start, .. }) => source
            .error(Span::at(*start), "this heredoc is never closed")
            .with_hint(format!("end it with a line that holds only {marker}")),
        Some(open) if rest.is_empty() => {
            source.error(Span::at(open.start), "this bracket is never closed")
        }
        _ if message.starts_with("invalid expression") => {
            source.syntax_error(Span::at(offset), "expected a value")
        }
        _ if message.contains("redefined") => source.error(here, "this key is set twice"),
        _ if message.starts_with("invalid block body") && rest.starts_with('"') => source
            .error(here, "a key in a block cannot be quoted")
            .with_hint("for such keys write an object: name = { \"a.b\" = \"value\" }"),
        _ if message.contains("escape sequence") || message.contains("hex code") => source
            .error(Span::at(offset), "this is not a valid escape sequence")
            .with_hint("write \\\\ for a backslash"),
        _ => source.syntax_error(Span::at(offset), message.replace("`\n`", "a new line")),
    }
}
