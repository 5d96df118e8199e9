//! Checks that each `if`, `range`, `with`, `define` and `block` has its `end`.
//!
//! gotmpl does not: it takes the end of the text for an `end`, and drops all after a stray one.

use crate::Error;

/// gotmpl recurses once for each `else if`, with no limit of its own.
const MAX_ELSE_IFS: usize = 100;
const MAX_OPEN: usize = 32;

struct Open<'a> {
    word: &'a str,
    /// The text from its delimiter on.
    place: &'a str,
    is_past_else: bool,
}

/// Counts in plain text too, so that it holds however the text is read.
fn check_size(text: &str) -> Result<(), Error> {
    let goes_on = |after: &&str| ["if", "with"].iter().any(|it| after.trim_start().starts_with(it));
    if text.split("else").skip(1).filter(goes_on).count() > MAX_ELSE_IFS {
        let message = format!("\"else if\" is used more than the limit of {MAX_ELSE_IFS} times");
        return Err(Error { line: 1, message });
    }
    Ok(())
}

pub fn check(text: &str, left: &str, right: &str) -> Result<(), Error> {
    check_size(text)?;
    let error = |place: &str, message: String| Error {
        line: 1 + text[..text.len() - place.len()].matches('\n').count(),
        message,
    };
    let (mut open, mut rest) = (Vec::<Open>::new(), text);
    while let Some(start) = rest.find(left) {
        let place = &rest[start..];
        let action = &place[left.len()..];
        let trimmed = action.strip_prefix('-').filter(|it| it.starts_with(char::is_whitespace));
        let action = trimmed.unwrap_or(action);
        let (word, after) = first_word(action);
        let is_in_place = match word {
            "if" | "range" | "with" | "define" | "block" => {
                open.push(Open { word, place, is_past_else: false });
                true
            }
            "else" => open.last_mut().is_some_and(|it| {
                let is_last = !matches!(first_word(after).0, "if" | "with");
                !std::mem::replace(&mut it.is_past_else, is_last) && !is_template(it)
            }),
            "end" => open.pop().is_some(),
            "break" | "continue" => {
                let mut around = open.iter().rev().take_while(|it| !is_template(it));
                around.any(|it| it.word == "range" && !it.is_past_else)
            }
            _ => true,
        };
        if !is_in_place {
            return Err(error(place, format!("this {word:?} belongs to nothing")));
        }
        if open.len() > MAX_OPEN {
            return Err(error(place, format!("actions nest deeper than the limit of {MAX_OPEN}")));
        }
        // The parser has the better words for an action that is never closed.
        let Some(after) = after_action(action, right) else { return Ok(()) };
        rest = after;
    }
    open.pop().map_or(Ok(()), |it| Err(error(it.place, format!("this {:?} has no end", it.word))))
}

fn is_template(open: &Open) -> bool {
    matches!(open.word, "define" | "block")
}

fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()))
}

/// A delimiter inside a comment or quotes closes nothing.
fn after_action<'a>(action: &'a str, right: &str) -> Option<&'a str> {
    let mut chars = match action.trim_start().strip_prefix("/*") {
        Some(comment) => comment.split_once("*/")?.1.chars(),
        None => action.chars(),
    };
    let mut quote = None;
    loop {
        if let (None, Some(after)) = (quote, chars.as_str().strip_prefix(right)) {
            return Some(after);
        }
        match (quote, chars.next()?) {
            (None, c @ ('"' | '\'' | '`')) => quote = Some(c),
            (Some('"' | '\''), '\\') => _ = chars.next(),
            (Some(open), c) if open == c => quote = None,
            _ => {}
        }
    }
}
