//! A pass over the text before `hcl-edit` sees it.
//!
//! It refuses what would cost the parser too much: its tree is hundreds of bytes a token, and it
//! compares each key of an object with every other. It also finds what is never closed, which the
//! parser reports far from the cause.
//!
//! Invariant: in a text that the parser goes on reading, both agree on where code begins and ends.

use std::borrow::Cow;

use crate::limits::{self, MAX_DEPTH, MAX_NAME_BYTES, MAX_TOKENS};

const MAX_MEMBERS: usize = 4096;

pub(super) struct Open<'a> {
    pub kind: Kind<'a>,
    pub start: usize,
    members: usize,
    /// In a template, the `if` and `for` directives that have not ended.
    directives: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Kind<'a> {
    Bracket,
    /// `%{`, until its keyword has been read.
    Directive,
    Quote,
    Heredoc(&'a str),
}

pub(super) struct Scan<'a> {
    /// The text to give the parser. Everything in it is at its original offset.
    pub parsable: Cow<'a, str>,
    /// What has been opened and not closed, innermost last.
    pub open: Vec<Open<'a>>,
    text: &'a str,
    at: usize,
    tokens: usize,
}

/// An offset, and what is wrong there.
type Refusal = (usize, String);

impl<'a> Scan<'a> {
    pub fn run(text: &'a str) -> Result<Self, Refusal> {
        let mut scan = Self { parsable: text.into(), open: Vec::new(), text, at: 0, tokens: 0 };
        scan.read().map(|()| scan)
    }

    fn read(&mut self) -> Result<(), Refusal> {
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
            [b' ' | b'\t' | b'\r' | b'\n' | b'~', ..] => return Ok(1),
            [b'#', ..] | [b'/', b'/', ..] => return Ok(rest.find('\n').unwrap_or(rest.len())),
            [b'/', b'*', ..] => {
                let end = rest[2..].find("*/").map(|end| end + 4);
                return end.ok_or_else(|| (self.at, "this comment is never closed".into()));
            }
            _ => self.count_token()?,
        }
        if let [.., template, Open { kind: kind @ Kind::Directive, .. }] = &mut self.open[..] {
            *kind = Kind::Bracket;
            if rest.starts_with("end") {
                template.directives = template.directives.saturating_sub(1);
            } else if !rest.starts_with("else") {
                template.directives += 1;
            }
        }
        match bytes {
            [b'"', ..] => self.enter(Kind::Quote)?,
            [b'{' | b'[' | b'(', ..] => self.enter(Kind::Bracket)?,
            [b'}' | b']' | b')', ..] => drop(self.open.pop()),
            [b'<', b'<', ..] => {
                let marker = word(rest[2..].strip_prefix('-').unwrap_or(&rest[2..]));
                if !marker.is_empty() {
                    self.enter(Kind::Heredoc(marker))?;
                }
            }
            [b'=' | b':', ..] => self.count_member()?,
            // A minus is an operator of its own, whatever follows it.
            [b'-', ..] => {}
            [b'0'..=b'9', ..] => {
                return Ok(bytes.iter().take_while(|b| b.is_ascii_digit()).count());
            }
            _ if word(rest).len() > MAX_NAME_BYTES => {
                return Err((self.at, limits::name_too_long()));
            }
            _ => return Ok(word(rest).len().max(1)),
        }
        Ok(1)
    }

    fn quoted(&mut self, rest: &str, start: usize) -> Result<usize, Refusal> {
        match rest.as_bytes() {
            [b'\\', b'"' | b'\\', ..] => Ok(2),
            [b'\n', ..] => Err((start, "this string is not closed on its line".into())),
            [b'"', ..] => self.leave_template().map(|_| 1),
            _ => self.template(rest),
        }
    }

    fn heredoc(&mut self, rest: &str, marker: &str) -> Result<usize, Refusal> {
        let Some(line) = rest.strip_prefix('\n') else { return self.template(rest) };
        let line = line.trim_start_matches([' ', '\t']);
        if word(line) != marker {
            return Ok(1);
        }
        let (start, length) = (self.leave_template()?, rest.len() - line.len() + marker.len());
        // The parser runs past the end of an empty heredoc, up to the end of the next one.
        if !self.text[start..self.at].contains('\n') {
            let whole = start..self.at + length;
            let empty_string = ["\"\"", &" ".repeat(whole.len() - 2)].concat();
            self.parsable.to_mut().replace_range(whole, &empty_string);
        }
        Ok(length)
    }

    fn template(&mut self, rest: &str) -> Result<usize, Refusal> {
        match rest.as_bytes() {
            [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..] => Ok(3),
            [b'$', b'{', ..] => self.enter(Kind::Bracket).map(|()| 2),
            [b'%', b'{', ..] => self.enter(Kind::Directive).map(|()| 2),
            _ => Ok(1),
        }
    }

    fn enter(&mut self, kind: Kind<'a>) -> Result<(), Refusal> {
        if self.open.len() == MAX_DEPTH {
            return Err((self.at, limits::too_deep()));
        }
        self.open.push(Open { kind, start: self.at, members: 0, directives: 0 });
        Ok(())
    }

    /// Returns the offset at which the string or heredoc began.
    fn leave_template(&mut self) -> Result<usize, Refusal> {
        match self.open.pop() {
            Some(open) if open.directives > 0 => {
                Err((open.start, "an %{ if } or %{ for } in this template is never ended".into()))
            }
            open => Ok(open.map_or(self.at, |open| open.start)),
        }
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
    let end =
        text.find(|c: char| !(c.is_ascii_alphanumeric() || !c.is_ascii() || c == '_' || c == '-'));
    &text[..end.unwrap_or(text.len())]
}
