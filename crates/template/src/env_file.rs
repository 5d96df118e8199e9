//! The `KEY=value` lines of a template with `env = true`.

use std::collections::BTreeMap;
use std::str::Chars;

use crate::Error;

/// A value may mix bare text, 'literal text' and "text with JSON's escapes". `#` starts a comment.
pub fn parse_env(text: &str) -> Result<BTreeMap<String, String>, Error> {
    let mut env = BTreeMap::new();
    for (index, line) in text.lines().map(str::trim).enumerate() {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let at_line = |message: &str| Error { line: index + 1, message: message.into() };
        let (key, value) = entry(line).map_err(at_line)?;
        env.insert(key.to_owned(), value);
    }
    Ok(env)
}

fn entry(line: &str) -> Result<(&str, String), &'static str> {
    let (key, rest) = line.split_once('=').ok_or("the line is not of the form KEY=value")?;
    let key = key.strip_prefix("export ").unwrap_or(key).trim();
    let starts_well = key.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    if !starts_well || !key.chars().all(|c| c.is_ascii_alphanumeric() || "_./-".contains(c)) {
        return Err("a key starts with a letter or _, and holds letters, digits and _ . / -");
    }
    let value = value(rest.trim_start())?;
    if value.contains('\0') {
        return Err("the value holds a null character");
    }
    Ok((key, value))
}

fn value(text: &str) -> Result<String, &'static str> {
    let (mut value, mut chars, mut quote) = (String::new(), text.chars(), None);
    // Bare white space counts only if something follows it.
    let mut kept = 0;
    while let Some(c) = chars.next() {
        match (quote, c) {
            (None, '#') => break,
            (None, '"' | '\'') => quote = Some(c),
            (Some(open), _) if open == c => quote = None,
            (Some('"'), '\\') => value.push(escape(&mut chars).ok_or("an escape is not valid")?),
            _ => value.push(c),
        }
        if quote.is_some() || !c.is_whitespace() {
            kept = value.len();
        }
    }
    if quote.is_some() {
        return Err("a quote is not closed; pass a value that may hold quotes through toJSON");
    }
    value.truncate(kept);
    Ok(value)
}

fn escape(chars: &mut Chars) -> Option<char> {
    let unit = |chars: &mut Chars| {
        (0..4).try_fold(0, |unit: u16, _| Some(unit * 16 + chars.next()?.to_digit(16)? as u16))
    };
    Some(match chars.next()? {
        'b' => '\x08',
        'f' => '\x0c',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        c @ ('"' | '\\' | '/') => c,
        'u' => {
            let first = unit(chars)?;
            if let Some(c) = char::from_u32(first.into()) {
                return Some(c);
            }
            *chars = chars.as_str().strip_prefix("\\u")?.chars();
            char::decode_utf16([first, unit(chars)?]).next()?.ok()?
        }
        _ => return None,
    })
}
