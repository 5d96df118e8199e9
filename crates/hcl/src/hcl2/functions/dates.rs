//! Functions on times, which are strings in the form of RFC 3339.

use jiff::civil::DateTime;
use jiff::{SignedDuration, Timestamp};

use super::{Args, Function, function};
use crate::Value;
use crate::hcl2::fault::{Fault, Outcome};

const TO_THE_SECOND: &str = "%Y-%m-%dT%H:%M:%S";

pub(super) const FUNCTIONS: &[Function] = &[
    function("formatdate", 2..=2, formatdate),
    function("timeadd", 2..=2, timeadd),
    function("timestamp", 0..=0, |_| {
        Ok(format!("{}Z", Timestamp::now().strftime(TO_THE_SECOND)).into())
    }),
];

/// A time as it was written: what the clock shows there, and an offset such as `-08:00`.
struct Time {
    clock: DateTime,
    offset: String,
}

impl Time {
    fn read(value: &Value) -> Outcome<Self> {
        let text = value.to_text()?;
        let read = || {
            text.parse::<Timestamp>().ok()?;
            let (clock, offset) = match text.strip_suffix('Z') {
                Some(clock) => (clock, "+00:00"),
                None => text.split_at_checked(text.len().checked_sub(6)?)?,
            };
            let clock = DateTime::strptime("%Y-%m-%dT%H:%M:%S%.f", clock).ok()?;
            offset.starts_with(['+', '-']).then(|| Self { clock, offset: offset.into() })
        };
        Ok(read().ok_or_else(|| value.mismatch("a time such as \"2018-01-02T23:12:01Z\""))?)
    }

    fn offset_or(&self, for_utc: &str) -> String {
        if self.offset.ends_with("00:00") { for_utc.into() } else { self.offset.clone() }
    }

    fn part(&self, letters: &str) -> Outcome<String> {
        let word = match letters {
            "YYYY" => "%Y",
            "YY" => "%y",
            "MMMM" => "%B",
            "MMM" => "%b",
            "MM" => "%m",
            "M" => "%-m",
            "DD" => "%d",
            "D" => "%-d",
            "EEEE" => "%A",
            "EEE" => "%a",
            "hh" => "%H",
            "h" => "%-H",
            "HH" => "%I",
            "H" => "%-I",
            "AA" => "%p",
            "aa" => "%P",
            "mm" => "%M",
            "m" => "%-M",
            "ss" => "%S",
            "s" => "%-S",
            "ZZZZZ" => return Ok(self.offset.clone()),
            "ZZZZ" => return Ok(self.offset.replace(':', "")),
            "ZZZ" => return Ok(self.offset_or("UTC").replace(':', "")),
            "Z" => return Ok(self.offset_or("Z")),
            _ => {
                let fault = Fault::new(format!("\"{letters:.10}\" is no part of a date"));
                return Err(fault.with_hint("put plain letters in single quotes, as in 'T'"));
            }
        };
        Ok(self.clock.strftime(word).to_string())
    }
}

fn formatdate(args: &Args) -> Outcome<Value> {
    let (layout, time) = (args.text(0)?, Time::read(&args[1])?);
    args.budget.step(layout.len())?;
    let (mut text, mut chars, mut is_quoted) = (String::new(), layout.chars().peekable(), false);
    while let Some(c) = chars.next() {
        match c {
            '\'' if chars.next_if_eq(&c).is_some() => text.push(c),
            '\'' => is_quoted = !is_quoted,
            _ if is_quoted || !c.is_ascii_alphabetic() => text.push(c),
            _ => {
                let letters = std::iter::successors(Some(c), |c| chars.next_if_eq(c));
                text += &time.part(&letters.collect::<String>())?;
            }
        }
    }
    if is_quoted { Err(Fault::new("a single quote is never closed")) } else { Ok(text.into()) }
}

fn timeadd(args: &Args) -> Outcome<Value> {
    let time = Time::read(&args[0])?;
    let length = duration(&args.text(1)?);
    let length = length.ok_or_else(|| args[1].mismatch("a duration such as \"1h30m\""))?;
    let clock = time.clock.checked_add(length).map_err(|_| Fault::new("no such time exists"))?;
    Ok(format!("{}{}", clock.strftime(TO_THE_SECOND), time.offset_or("Z")).into())
}

/// As Go writes it: a sign, and then numbers that each have a unit.
fn duration(text: &str) -> Option<SignedDuration> {
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let (mut rest, mut sum) = (text.strip_prefix(['-', '+']).unwrap_or(text), SignedDuration::ZERO);
    while rest != "0" || !sum.is_zero() {
        let (number, after) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        let seconds = match unit {
            "h" => 3600.0,
            "m" => 60.0,
            "s" => 1.0,
            "ms" => 1e-3,
            "us" | "µs" => 1e-6,
            "ns" => 1e-9,
            _ => return None,
        };
        let part = SignedDuration::try_from_secs_f64(number.parse::<f64>().ok()? * seconds);
        (rest, sum) = (after, sum.checked_add(part.ok()?)?);
        if rest.is_empty() {
            break;
        }
    }
    Some(if text.starts_with('-') { -sum } else { sum })
}
