//! Writes YAML exactly as Nomad's `yamlencode` does, as a changed byte would restart a task.

use crate::Value;
use crate::hcl2::budget::fits;
use crate::hcl2::fault::Outcome;

/// Past this column, a quoted string continues on the next line at its next space.
const WIDTH: usize = 80;

pub(super) fn encode(value: &Value) -> Outcome<String> {
    let mut writer = Writer::default();
    writer.value(value, 0)?;
    writer.start_line(0)?;
    if matches!(value, Value::Null | Value::Bool(_) | Value::Number(_)) {
        writer.push("...\n");
    }
    Ok(writer.out)
}

#[derive(Default)]
struct Writer {
    out: String,
    column: usize,
}

impl Writer {
    /// Writes `value` from the current column, and its further lines at `indent`.
    fn value(&mut self, value: &Value, indent: usize) -> Outcome<()> {
        match value {
            Value::Null => self.push("null"),
            Value::Bool(bool) => self.push(&bool.to_string()),
            Value::Number(number) => self.push(&number.to_string()),
            Value::String(text) if suits_a_block(text) => self.block(text, indent.max(2))?,
            Value::String(text) => self.quoted(text, Some(indent.max(2)))?,
            Value::List(items) if items.is_empty() => self.push("[]"),
            Value::Object(members) if members.is_empty() => self.push("{}"),
            Value::List(items) => {
                for item in items {
                    self.start_line(indent)?;
                    self.push("- ");
                    self.value(item, indent + 2)?;
                }
            }
            Value::Object(members) => {
                for (key, value) in members {
                    self.start_line(indent)?;
                    self.quoted(key, None)?;
                    let (separator, inner) = match value {
                        Value::List(items) if !items.is_empty() => (":", indent),
                        Value::Object(members) if !members.is_empty() => (":", indent + 2),
                        _ => (": ", indent + 2),
                    };
                    self.push(separator);
                    self.value(value, inner)?;
                }
            }
        }
        Ok(())
    }

    fn block(&mut self, text: &str, indent: usize) -> Outcome<()> {
        self.push(if text.starts_with([' ', '\n']) { "|2" } else { "|" });
        self.push(match text.strip_suffix('\n') {
            None => "-\n",
            Some(rest) if rest.is_empty() || rest.ends_with('\n') => "+\n",
            Some(_) => "\n",
        });
        for line in text.split_inclusive('\n') {
            if line != "\n" {
                self.start_line(indent)?;
            }
            self.push(line);
        }
        Ok(())
    }

    fn quoted(&mut self, text: &str, fold_to: Option<usize>) -> Outcome<()> {
        self.push("\"");
        for (at, c) in text.char_indices() {
            let (before, after) = (&text[..at], &text[at + c.len_utf8()..]);
            let may_fold =
                c == ' ' && !before.is_empty() && !before.ends_with(' ') && !after.is_empty();
            match fold_to {
                Some(indent) if may_fold && self.column > WIDTH => {
                    self.push("\n");
                    self.start_line(indent)?;
                    self.push(if after.starts_with(' ') { "\\" } else { "" });
                }
                _ if is_printable(c) && c != '"' && c != '\\' => {
                    self.push(c.encode_utf8(&mut [0; 4]))
                }
                _ => self.push(&escape(c)),
            }
        }
        self.push("\"");
        Ok(())
    }

    /// Moves to column `indent`, on a new line unless this one holds only list dashes before it.
    fn start_line(&mut self, indent: usize) -> Outcome<()> {
        if self.column > indent {
            self.push("\n");
        }
        self.push(&" ".repeat(indent - self.column));
        fits(self.out.len())
    }

    /// `text` holds a line break only at its end.
    fn push(&mut self, text: &str) {
        self.out.push_str(text);
        self.column = if text.ends_with('\n') { 0 } else { self.column + text.chars().count() };
    }
}

fn suits_a_block(text: &str) -> bool {
    text.contains('\n')
        && !text.ends_with(' ')
        && !text.contains(" \n")
        && text.chars().all(|c| c == '\n' || is_printable(c))
}

fn is_printable(c: char) -> bool {
    matches!(c, ' '..='~' | '\u{a0}'..='\u{fffd}')
        && !matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}')
}

fn escape(c: char) -> String {
    const NAMED: &str = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{2028}\u{2029}";
    const NAMES: &str = "0abtnvfre\"\\NLP";
    match (NAMED.chars().zip(NAMES.chars()).find(|&(named, _)| named == c), u32::from(c)) {
        (Some((_, name)), _) => format!("\\{name}"),
        (None, code @ ..=0xff) => format!("\\x{code:02X}"),
        (None, code @ ..=0xffff) => format!("\\u{code:04X}"),
        (None, code) => format!("\\U{code:08X}"),
    }
}
