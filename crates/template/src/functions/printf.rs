//! Go's `printf`. Where Go would print a complaint such as `%!d(string=a)`, this is an error.

use std::iter::Peekable;
use std::str::Chars;

use super::encoding::hex;
use crate::budget::fits;
use crate::value::{Outcome, Value, with_long_exponent};

const MAX_WIDTH: usize = 65_000;

#[derive(Default)]
struct Verb {
    flags: String,
    width: usize,
    precision: Option<usize>,
    letter: char,
}

pub fn format(layout: &str, values: &[Value]) -> Outcome<String> {
    let (mut text, mut chars) = (String::new(), layout.chars().peekable());
    let (mut next, mut is_reordered) = (0, false);
    let take = |next: &mut usize| {
        *next += 1;
        values.get(*next - 1).ok_or("there are more verbs than arguments")
    };
    while let Some(c) = chars.next() {
        if c != '%' || chars.next_if_eq(&'%').is_some() {
            text.push(c);
            continue;
        }
        let flags = std::iter::from_fn(|| chars.next_if(|c| "+-# 0".contains(*c))).collect();
        let mut verb = Verb { flags, ..Verb::default() };
        let mut size = |chars: &mut Peekable<Chars>| match chars.next_if_eq(&'*') {
            Some(_) => take(&mut next)?.count(),
            None => Ok(number(chars)),
        };
        verb.width = size(&mut chars)?;
        verb.precision = chars.next_if_eq(&'.').map(|_| size(&mut chars)).transpose()?;
        if verb.width.max(verb.precision.unwrap_or(0)) > MAX_WIDTH {
            return Err(format!("a width is over the limit of {MAX_WIDTH}"));
        }
        if chars.next_if_eq(&'[').is_some() {
            let position = number(&mut chars).checked_sub(1).filter(|_| chars.next() == Some(']'));
            next = position.ok_or("an argument's number is written as in %[1]s")?;
            is_reordered = true;
        }
        verb.letter = chars.next().ok_or("the format ends in a %")?;
        text += &verb.apply(take(&mut next)?)?;
        fits(text.len())?;
    }
    if !is_reordered && next < values.len() {
        return Err("there are more arguments than verbs".into());
    }
    Ok(text)
}

fn number(chars: &mut Peekable<Chars>) -> usize {
    let digits = std::iter::from_fn(|| chars.next_if(char::is_ascii_digit)?.to_digit(10));
    digits.fold(0, |sum: usize, digit| sum.saturating_mul(10).saturating_add(digit as usize))
}

impl Verb {
    fn apply(&self, value: &Value) -> Outcome<String> {
        let has = |flag| self.flags.contains(flag);
        let most = self.precision.unwrap_or(usize::MAX);
        let cut = |text: &str| text.chars().take(most).collect::<String>();
        let (is_negative, mut body): (Option<bool>, String) = match (self.letter, value) {
            (_, Value::List(items)) => {
                let mut parts = String::new();
                for item in items.iter() {
                    parts += &(self.apply(item)? + " ");
                    fits(parts.len())?;
                }
                return Ok(format!("[{}]", parts.strip_suffix(' ').unwrap_or_default()));
            }
            ('d' | 'v' | 'x' | 'X' | 'o' | 'b', Value::Int(it)) => {
                (Some(*it < 0), self.integer(it.unsigned_abs()))
            }
            ('c', Value::Int(it)) => {
                let c = u32::try_from(*it).ok().and_then(char::from_u32);
                (None, c.unwrap_or(char::REPLACEMENT_CHARACTER).into())
            }
            ('f' | 'F' | 'e' | 'E' | 'g' | 'v', Value::Float(it)) => {
                (Some(*it < 0.0), self.float(it.abs()))
            }
            ('t', Value::Bool(it)) => (None, it.to_string()),
            ('q', Value::Text(_) | Value::Item(_)) => (None, quote(&cut(value.text()?))),
            ('x' | 'X', Value::Text(_) | Value::Item(_)) => (None, hex(value.text()?)),
            ('v', _) | ('s', Value::Text(_) | Value::Item(_) | Value::Time(_)) => {
                (None, cut(&value.to_string()))
            }
            ('s', Value::Map(_) | Value::Record(_)) => (None, value.to_string()),
            (letter, _) => return Err(format!("%{letter} cannot print {}", value.kind())),
        };
        if matches!(self.letter, 'X' | 'E') {
            body.make_ascii_uppercase();
        }
        let sign = match is_negative {
            Some(true) => "-",
            Some(false) if has('+') && self.letter != 'v' => "+",
            Some(false) if has(' ') => " ",
            _ => "",
        };
        let room = self.width.saturating_sub(sign.len() + body.chars().count());
        Ok(if has('-') {
            format!("{sign}{body}{}", " ".repeat(room))
        } else if has('0') {
            format!("{sign}{}{body}", "0".repeat(room))
        } else {
            format!("{}{sign}{body}", " ".repeat(room))
        })
    }

    fn integer(&self, it: u64) -> String {
        let least = self.precision.unwrap_or(0);
        let (prefix, digits) = match self.letter {
            'x' | 'X' => ("0x", format!("{it:0least$x}")),
            'o' => ("0", format!("{it:0least$o}")),
            'b' => ("0b", format!("{it:0least$b}")),
            _ => ("", format!("{it:0least$}")),
        };
        if self.flags.contains('#') { prefix.to_owned() + &digits } else { digits }
    }

    fn float(&self, it: f64) -> String {
        let places = self.precision.unwrap_or(6);
        match (self.letter, self.precision) {
            ('f' | 'F', _) => format!("{it:.places$}"),
            ('e' | 'E', _) => with_long_exponent(format!("{it:.places$e}")),
            (_, None) => Value::Float(it).to_string(),
            (_, Some(digits)) => {
                let rounded = format!("{it:.*e}", digits.saturating_sub(1));
                Value::Float(rounded.parse().unwrap_or(it)).to_string()
            }
        }
    }
}

/// A string as Go's source code writes it.
pub fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => quoted.extend(c.escape_default()),
            _ if c.is_ascii_control() => quoted += &format!("\\x{:02x}", u32::from(c)),
            _ if c.is_control() => quoted += &format!("\\u{:04x}", u32::from(c)),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}
