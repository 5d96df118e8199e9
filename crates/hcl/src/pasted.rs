//! Hints for the syntax errors that come of pasting from a page, a chat or another language.
//! Most of them are hard to see in the quoted line.

use crate::{Diagnostic, Source, Span};

impl Source {
    /// Like [`Source::error`], for text that does not parse.
    pub fn syntax_error(&self, span: Span, message: impl Into<String>) -> Diagnostic {
        let (before, rest) = self.text().split_at(self.text().floor_char_boundary(span.start));
        let error = self.error(span, message);
        match hint(before, rest.trim_start_matches([' ', '\t'])) {
            Some(hint) => error.with_hint(hint),
            None => error,
        }
    }
}

fn hint(before: &str, rest: &str) -> Option<String> {
    let is_comment = |line: &str| line.starts_with('#') || line.starts_with("//");
    let only_comments = || before.lines().map(str::trim).all(|it| it.is_empty() || is_comment(it));
    let hint = if rest.starts_with('\'') {
        "a string needs double quotes"
    } else if rest.starts_with("```") {
        "remove the lines of ```, which belong to Markdown"
    } else if rest.starts_with('{') && !before.trim().is_empty() && only_comments() {
        "JSON has no comments; the file must start with {"
    } else {
        return rest.chars().take_while(|&c| c != '\n').find_map(lookalike);
    };
    Some(hint.into())
}

fn lookalike(c: char) -> Option<String> {
    let (what, remedy) = match c {
        '\u{2018}'..='\u{201f}' | '«' | '»' => ("a curly quote", "write \" around a string"),
        '\u{2010}'..='\u{2015}' | '\u{2212}' => ("a typographic dash", "write -"),
        '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => {
            ("an invisible character", "remove it")
        }
        _ if c.is_whitespace() && !c.is_ascii() => ("a special space", "write a plain one"),
        _ => return None,
    };
    Some(format!("this line holds {what} (U+{:04X}); {remedy}", u32::from(c)))
}
