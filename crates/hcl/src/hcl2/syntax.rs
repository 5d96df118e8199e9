//! The way into `hcl-edit`, behind a scan of the text.
//!
//! The scan refuses what would cost the parser too much: its tree is hundreds of bytes a token,
//! and it compares each key of an object with every other. The scan also finds a string, heredoc
//! or bracket that is never closed, which the parser reports far from the cause.

use hcl_edit::expr::Expression;
use hcl_edit::{parser, structure};

use crate::limits::{self, MAX_DEPTH, MAX_TOKENS};
use crate::{Diagnostic, Source, Span};

const MAX_MEMBERS: usize = 4096;

pub(super) fn parse_body(source: &Source) -> Result<structure::Body, Diagnostic> {
    parse(source, parser::parse_body)
}

pub(super) fn parse_expression(source: &Source) -> Result<Expression, Diagnostic> {
    parse(source, parser::parse_expr)
}

fn parse<T>(source: &Source, parse: fn(&str) -> Result<T, parser::Error>) -> Result<T, Diagnostic> {
    limits::check_size(source)?;
    let mut scan = Scan { text: source.text(), at: 0, open: Vec::new(), tokens: 0 };
    scan.run().map_err(|(offset, message)| source.error(Span::at(offset), message))?;
    parse(source.text()).map_err(|error| explain(source, &error, scan.open.last()))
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
            source.error(Span::at(offset), "expected a value")
        }
        _ if message.contains("redefined") => source.error(here, "this key is set twice"),
        _ if message.starts_with("invalid block body") && rest.starts_with('"') => source
            .error(here, "a key in a block cannot be quoted")
            .with_hint("for such keys write an object: name = { \"a.b\" = \"value\" }"),
        _ => source.error(Span::at(offset), message.replace("`\n`", "a new line")),
    }
}

struct Open<'a> {
    kind: Kind<'a>,
    start: usize,
    members: usize,
}

#[derive(Clone, Copy)]
enum Kind<'a> {
    Bracket,
    Quote,
    Heredoc(&'a str),
}

struct Scan<'a> {
    text: &'a str,
    at: usize,
    open: Vec<Open<'a>>,
    tokens: usize,
}

/// An offset, and what is wrong there.
type Refusal = (usize, String);

impl<'a> Scan<'a> {
    fn run(&mut self) -> Result<(), Refusal> {
        while self.at < self.text.len() {
            let rest = &self.text[self.at..];
            let length = match self.open.last() {
                Some(&Open { kind: Kind::Quote, start, .. }) => self.quoted(rest, start)?,
                Some(&Open { kind: Kind::Heredoc(marker), .. }) => self.heredoc(rest, marker)?,
                _ => self.code(rest)?,
            };
            self.at = self.text.ceil_char_boundary(self.at + length);
        }
        Ok(())
    }

    /// Like the next three methods, reads one piece of `rest` and returns its length.
    fn code(&mut self, rest: &'a str) -> Result<usize, Refusal> {
        let bytes = rest.as_bytes();
        match bytes {
            [b' ' | b'\t' | b'\n', ..] => return Ok(1),
            [b'#', ..] | [b'/', b'/', ..] => return Ok(rest.find('\n').unwrap_or(rest.len())),
            [b'/', b'*', ..] => {
                let end = rest[2..].find("*/").map(|end| end + 4);
                return end.ok_or_else(|| (self.at, "this comment is never closed".into()));
            }
            _ => self.count_token()?,
        }
        match bytes {
            [b'"', ..] => self.enter(Kind::Quote)?,
            [b'{' | b'[' | b'(', ..] => self.enter(Kind::Bracket)?,
            [b'}' | b']' | b')', ..] => drop(self.open.pop()),
            [b'<', b'<', ..] => {
                let marker = word(rest[2..].strip_prefix('-').unwrap_or(&rest[2..]));
                self.enter(Kind::Heredoc(marker))?;
            }
            [b'=' | b':', ..] => self.count_member()?,
            // A minus is an operator of its own, whatever follows it.
            [b'-', ..] => {}
            [b'0'..=b'9', ..] => {
                return Ok(bytes.iter().take_while(|b| b.is_ascii_digit()).count());
            }
            _ => return Ok(word(rest).len().max(1)),
        }
        Ok(1)
    }

    fn quoted(&mut self, rest: &str, start: usize) -> Result<usize, Refusal> {
        match rest.as_bytes() {
            [b'\\', b'"' | b'\\', ..] => Ok(2),
            [b'\n', ..] => Err((start, "this string is not closed on its line".into())),
            [b'"', ..] => {
                self.open.pop();
                Ok(1)
            }
            _ => self.template(rest),
        }
    }

    fn heredoc(&mut self, rest: &str, marker: &str) -> Result<usize, Refusal> {
        let Some(line) = rest.strip_prefix('\n') else { return self.template(rest) };
        let line = line.trim_start_matches([' ', '\t']);
        if word(line) != marker {
            return Ok(1);
        }
        self.open.pop();
        Ok(rest.len() - line.len() + marker.len())
    }

    fn template(&mut self, rest: &str) -> Result<usize, Refusal> {
        match rest.as_bytes() {
            [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..] => Ok(3),
            [b'$' | b'%', b'{', ..] => self.enter(Kind::Bracket).map(|()| 2),
            _ => Ok(1),
        }
    }

    fn enter(&mut self, kind: Kind<'a>) -> Result<(), Refusal> {
        if self.open.len() == MAX_DEPTH {
            return Err((self.at, limits::too_deep()));
        }
        self.open.push(Open { kind, start: self.at, members: 0 });
        Ok(())
    }

    fn count_token(&mut self) -> Result<(), Refusal> {
        self.tokens += 1;
        if self.tokens > MAX_TOKENS {
            return Err((self.at, limits::too_many_tokens()));
        }
        Ok(())
    }

    fn count_member(&mut self) -> Result<(), Refusal> {
        let Some(open) = self.open.last_mut() else { return Ok(()) };
        open.members += 1;
        if open.members > MAX_MEMBERS {
            return Err((
                open.start,
                format!("this holds more than the limit of {MAX_MEMBERS} keys"),
            ));
        }
        Ok(())
    }
}

/// The identifier that `text` starts with, which may be empty.
fn word(text: &str) -> &str {
    let end = text.find(|c: char| !(c.is_alphanumeric() || c == '_' || c == '-'));
    &text[..end.unwrap_or(text.len())]
}
