//! The clock, and Go's way to lay a time out. All times are in UTC.

use jiff::Timestamp;

use super::{Function, function};
use crate::value::{Outcome, Value};

const RFC_3339: &str = "2006-01-02T15:04:05Z07:00";

/// The parts of Go's reference time, and strftime's word for each. Longer ones come first.
#[rustfmt::skip]
const PARTS: &[(&str, &str)] = &[
    ("January", "%B"), ("Jan", "%b"), ("Monday", "%A"), ("Mon", "%a"), ("MST", "UTC"),
    ("2006", "%Y"), ("002", "%j"), ("01", "%m"), ("02", "%d"), ("03", "%I"), ("04", "%M"),
    ("05", "%S"), ("06", "%y"), ("15", "%H"), ("_2006", "_%Y"), ("_2", "%e"), ("1", "%-m"),
    ("2", "%-d"), ("3", "%-I"), ("4", "%-M"), ("5", "%-S"), ("PM", "%p"), ("pm", "%P"),
    ("Z07:00", "Z"), ("Z0700", "Z"), ("Z07", "Z"), ("-07:00", "+00:00"), ("-0700", "+0000"),
    ("-07", "+00"), (".000000000", "%.9f"), (".000000", "%.6f"), (".000", "%.3f"),
    (".999999999", "%.f"),
];

pub const FUNCTIONS: &[Function] =
    &[function("timestamp", 0..=1, |_, a| match a.first().map_or(Ok(RFC_3339), Value::text)? {
        "unix" => Ok(Timestamp::now().as_second().to_string().into()),
        layout => Ok(lay_out(Timestamp::now(), layout)),
    })];

pub fn method(at: Timestamp, name: &str, args: &[Value]) -> Outcome<Value> {
    Ok(match (name, args) {
        ("Time" | "UTC", []) => Value::Time(at),
        ("Unix", []) => at.as_second().into(),
        ("UnixMilli", []) => at.as_millisecond().into(),
        ("String", []) => Value::Time(at).to_string().into(),
        ("Format", [layout]) => lay_out(at, layout.text()?),
        _ => return Err("a time has only Time, UTC, Unix, UnixMilli, String and Format".into()),
    })
}

fn lay_out(at: Timestamp, mut layout: &str) -> Value {
    let mut text = String::new();
    while let Some(next) = layout.chars().next() {
        if let Some((part, word)) = PARTS.iter().find(|(part, _)| layout.starts_with(part)) {
            text += &at.strftime(*word).to_string();
            layout = &layout[part.len()..];
        } else {
            text.push(next);
            layout = &layout[next.len_utf8()..];
        }
    }
    text.into()
}
