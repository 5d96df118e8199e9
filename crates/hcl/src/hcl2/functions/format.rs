//! `format` and `formatlist`, with the verbs of Go's `fmt`.

use std::iter::Peekable;
use std::str::Chars;

use super::encoding::json;
use super::{Args, Function, MANY, function};
use crate::Value;
use crate::hcl2::budget::{Budget, fits, limit};
use crate::hcl2::fault::{Fault, Outcome};

pub(super) const FUNCTIONS: &[Function] = &[
    function("format", 1..=MANY, |args| {
        format(&args.text(0)?, &Vec::from_iter(&args[1..]), args.budget)
    }),
    function("formatlist", 1..=MANY, formatlist),
];

const MAX_WIDTH: usize = 10_000;

/// Formats once for each element of the lists among the arguments, and repeats the others.
fn formatlist(args: &Args) -> Outcome<Value> {
    let (pattern, values) = (args.text(0)?, &args[1..]);
    let mut lengths = values.iter().filter_map(|value| Some(value.as_list().ok()?.len()));
    let rows = lengths.next().unwrap_or(1);
    if lengths.any(|length| length != rows) {
        return Err(Fault::new("the lists differ in length"));
    }
    let row = |row: usize| {
        args.budget.step(values.len())?;
        let values = values.iter().map(|value| match value {
            Value::List(items) => &items[row],
            single => single,
        });
        format(&pattern, &values.collect::<Vec<_>>(), args.budget)
    };
    (0..rows).map(row).collect()
}

fn format(pattern: &str, values: &[&Value], budget: &Budget) -> Outcome<Value> {
    budget.allocate(pattern.len())?;
    let (mut out, mut chars) = (String::new(), pattern.chars().peekable());
    let (mut next, mut used) = (0, 0);
    while let Some(c) = chars.next() {
        if c != '%' || chars.next_if_eq(&'%').is_some() {
            out.push(c);
            continue;
        }
        let verb = Verb::read(&mut chars)?;
        let index = verb.argument.unwrap_or(next);
        let value = values
            .get(index)
            .ok_or_else(|| Fault::new(format!("%{} has no argument", verb.letter)))?;
        budget.charge(value)?;
        let text = verb.apply(value)?;
        budget.allocate(text.len())?;
        fits(out.len() + text.len())?;
        out.push_str(&text);
        next = index + 1;
        used = used.max(next);
    }
    if used < values.len() {
        return Err(Fault::new(format!(
            "the pattern uses only {used} of {} arguments",
            values.len()
        )));
    }
    Ok(out.into())
}

/// `%[flags][width][.precision][[argument]]letter`
struct Verb {
    flags: String,
    width: usize,
    precision: Option<usize>,
    argument: Option<usize>,
    letter: char,
}

impl Verb {
    fn read(chars: &mut Peekable<Chars>) -> Outcome<Self> {
        let malformed =
            || Fault::new("the pattern holds an incomplete verb; write a percent sign as %%");
        let flags = std::iter::from_fn(|| chars.next_if(|&c| "#0+- ".contains(c))).collect();
        let width = digits(chars)?;
        let precision = chars.next_if_eq(&'.').map(|_| digits(chars)).transpose()?;
        let mut argument = None;
        if chars.next_if_eq(&'[').is_some() {
            argument = Some(digits(chars)?.checked_sub(1).ok_or_else(malformed)?);
            chars.next_if_eq(&']').ok_or_else(malformed)?;
        }
        Ok(Self { flags, width, precision, argument, letter: chars.next().ok_or_else(malformed)? })
    }

    fn apply(&self, value: &Value) -> Outcome<String> {
        let cut = || {
            value.to_text().map(|text| {
                text.chars().take(self.precision.unwrap_or(usize::MAX)).collect::<String>()
            })
        };
        let text = match self.letter {
            'v' if self.flags.contains('#') => json(value),
            'v' => value.to_text().unwrap_or_else(|_| json(value)),
            't' => value.to_bool()?.to_string(),
            's' => cut()?,
            'q' => json(&cut()?.into()),
            'b' | 'd' | 'o' | 'x' | 'X' => return Ok(self.integer(value.to_i64()?)),
            'e' | 'E' | 'f' | 'g' | 'G' => return Ok(self.float(value.to_number()?.as_f64())),
            other => return Err(Fault::new(format!("there is no verb %{other}"))),
        };
        Ok(self.pad("", &text))
    }

    fn integer(&self, int: i64) -> String {
        let size = int.unsigned_abs();
        let (base, digits) = match self.letter {
            'b' => ("0b", format!("{size:b}")),
            'o' => ("0", format!("{size:o}")),
            'x' => ("0x", format!("{size:x}")),
            'X' => ("0X", format!("{size:X}")),
            _ => ("", size.to_string()),
        };
        let prefix =
            [self.sign(int < 0), if self.flags.contains('#') { base } else { "" }].concat();
        self.pad(&prefix, &format!("{digits:0>0$}", self.precision.unwrap_or(0)))
    }

    fn float(&self, float: f64) -> String {
        let (size, places) = (float.abs(), self.precision.unwrap_or(6));
        let digits = match self.letter {
            'f' => format!("{size:.places$}"),
            'e' | 'E' => with_go_exponent(&format!("{size:.places$e}")),
            _ => shortest(size, self.precision.map(|significant| significant.max(1))),
        };
        let digits = if self.letter.is_ascii_uppercase() { digits.to_uppercase() } else { digits };
        self.pad(self.sign(float < 0.0), &digits)
    }

    fn sign(&self, negative: bool) -> &'static str {
        if negative {
            "-"
        } else {
            ["+", " "].into_iter().find(|&flag| self.flags.contains(flag)).unwrap_or("")
        }
    }

    fn pad(&self, prefix: &str, text: &str) -> String {
        let width = self.width.saturating_sub(prefix.len());
        if self.flags.contains('-') {
            format!("{prefix}{text:<width$}")
        } else if self.flags.contains('0') {
            format!("{prefix}{text:0>width$}")
        } else {
            format!("{:>1$}", [prefix, text].concat(), self.width)
        }
    }
}

fn digits(chars: &mut Peekable<Chars>) -> Outcome<usize> {
    let mut number = 0;
    while let Some(digit) = chars.next_if(char::is_ascii_digit) {
        number = number * 10 + (digit as usize - '0' as usize);
        if number > MAX_WIDTH {
            return Err(limit(format!(
                "a number in the pattern is above the limit of {MAX_WIDTH}"
            )));
        }
    }
    Ok(number)
}

/// `%g`: an exponent only for a number that is very small or large.
fn shortest(size: f64, significant: Option<usize>) -> String {
    let rounded = significant.and_then(|digits| format!("{size:.0$e}", digits - 1).parse().ok());
    let size: f64 = rounded.unwrap_or(size);
    let large = 10f64.powi(significant.unwrap_or(6) as i32);
    if size == 0.0 || (1e-4..large).contains(&size) {
        size.to_string()
    } else {
        with_go_exponent(&format!("{size:e}"))
    }
}

/// `1.5e3` as `1.5e+03`.
fn with_go_exponent(text: &str) -> String {
    let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
    format!("{mantissa}e{:+03}", exponent.parse::<i32>().unwrap_or_default())
}
