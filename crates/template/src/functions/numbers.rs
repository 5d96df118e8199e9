//! Arithmetic, and numbers read from text.
//!
//! Nomad's own functions take the left operand last, and Sprig's take it first.

use super::{Function, MANY, function};
use crate::budget::{VALUE_BYTES, fits};
use crate::value::{Outcome, Value};

const NO_RESULT: &str = "the result is too large, or the divisor is zero";

type OnInts = fn(i64, i64) -> Option<i64>;
type OnFloats = fn(f64, f64) -> f64;

pub const FUNCTIONS: &[Function] = &[
    function("add", 2..=2, |_, a| either(a, i64::checked_add, |x, y| x + y)),
    function("subtract", 2..=2, |_, a| either(a, i64::checked_sub, |x, y| x - y)),
    function("multiply", 2..=2, |_, a| either(a, i64::checked_mul, |x, y| x * y)),
    function("divide", 2..=2, |_, a| either(a, i64::checked_div, |x, y| x / y)),
    function("minimum", 2..=2, |_, a| either(a, |x, y| Some(x.min(y)), f64::min)),
    function("maximum", 2..=2, |_, a| either(a, |x, y| Some(x.max(y)), f64::max)),
    function("modulo", 2..=2, |_, a| {
        Ok(a[1].int()?.checked_rem(a[0].int()?).ok_or(NO_RESULT)?.into())
    }),
    function("parseInt", 1..=1, |_, a| parse(&a[0], "an integer", Value::Int)),
    function("parseUint", 1..=1, |_, a| {
        parse(&a[0], "an integer", Value::Int).and_then(|it| it.count().map(|_| it))
    }),
    function("parseFloat", 1..=1, |_, a| parse(&a[0], "a number", Value::Float)),
    function("parseBool", 1..=1, |_, a| match a[0].text()? {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true.into()),
        "" | "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false.into()),
        _ => Err("the text is neither true nor false".into()),
    }),
    function("loop", 1..=2, |_, a| {
        let bound = |it: &Value| it.int().or_else(|_| parse(it, "an integer", Value::Int)?.int());
        let start = if a.len() == 2 { bound(&a[0])? } else { 0 };
        sequence(start, bound(&a[a.len() - 1])?, 1)
    }),
    function("sprig_until", 1..=1, |_, a| sequence(0, a[0].int()?, a[0].int()?.signum())),
    function("sprig_untilStep", 3..=3, |_, a| sequence(a[0].int()?, a[1].int()?, a[2].int()?)),
    function("sprig_int sprig_int64 sprig_atoi", 1..=1, |_, a| Ok(int(&a[0]).into())),
    function("sprig_float64", 1..=1, |_, a| Ok(Value::Float(float(&a[0])))),
    function("sprig_add", 1..=MANY, |_, a| ints(a, i64::checked_add)),
    function("sprig_add1", 1..=1, |_, a| ints(&[a[0].clone(), Value::Int(1)], i64::checked_add)),
    function("sprig_sub", 2..=2, |_, a| ints(a, i64::checked_sub)),
    function("sprig_mul", 1..=MANY, |_, a| ints(a, i64::checked_mul)),
    function("sprig_div", 2..=2, |_, a| ints(a, i64::checked_div)),
    function("sprig_mod", 2..=2, |_, a| ints(a, i64::checked_rem)),
    function("sprig_min", 1..=MANY, |_, a| ints(a, |x, y| Some(x.min(y)))),
    function("sprig_max", 1..=MANY, |_, a| ints(a, |x, y| Some(x.max(y)))),
    function("sprig_addf", 1..=MANY, |_, a| floats(a, |x, y| x + y)),
    function("sprig_subf", 1..=MANY, |_, a| floats(a, |x, y| x - y)),
    function("sprig_mulf", 1..=MANY, |_, a| floats(a, |x, y| x * y)),
    function("sprig_divf", 1..=MANY, |_, a| floats(a, |x, y| x / y)),
    function("sprig_minf", 1..=MANY, |_, a| floats(a, f64::min)),
    function("sprig_maxf", 1..=MANY, |_, a| floats(a, f64::max)),
    function("sprig_floor", 1..=1, |_, a| finite(float(&a[0]).floor())),
    function("sprig_ceil", 1..=1, |_, a| finite(float(&a[0]).ceil())),
    function("sprig_round", 2..=2, |_, a| {
        let scale = 10_f64.powf(a[1].int()? as f64);
        finite((float(&a[0]) * scale).round() / scale)
    }),
];

fn either(a: &[Value], on_ints: OnInts, on_floats: OnFloats) -> Outcome<Value> {
    match a {
        [Value::Int(right), Value::Int(left)] => {
            Ok(on_ints(*left, *right).ok_or(NO_RESULT)?.into())
        }
        _ => finite(on_floats(a[1].float()?, a[0].float()?)),
    }
}

fn finite(it: f64) -> Outcome<Value> {
    if it.is_finite() { Ok(Value::Float(it)) } else { Err(NO_RESULT.into()) }
}

/// The empty string is zero.
fn parse<T>(text: &Value, wanted: &str, wrap: fn(T) -> Value) -> Outcome<Value>
where
    T: std::str::FromStr + Default,
{
    match text.text()? {
        "" => Ok(wrap(T::default())),
        text => text.parse().map(wrap).map_err(|_| format!("the text is not {wanted}")),
    }
}

fn sequence(start: i64, end: i64, step: i64) -> Outcome<Value> {
    let count = start.abs_diff(end).checked_div(step.unsigned_abs()).unwrap_or(0);
    fits(usize::try_from(count).unwrap_or(usize::MAX).saturating_mul(VALUE_BYTES))?;
    let all = std::iter::successors(Some(start), |it| it.checked_add(step));
    Ok(all.take_while(|it| (step > 0 && *it < end) || (step < 0 && *it > end)).collect())
}

/// Sprig reads whatever is no number as zero.
fn float(value: &Value) -> f64 {
    let from_text = || value.text().ok()?.parse().ok();
    value.float().ok().or_else(from_text).unwrap_or(f64::from(*value == Value::Bool(true)))
}

fn int(value: &Value) -> i64 {
    let from_text = || value.text().ok()?.parse().ok();
    value.int().ok().or_else(from_text).unwrap_or_else(|| float(value) as i64)
}

fn ints(a: &[Value], combine: OnInts) -> Outcome<Value> {
    Ok(a[1..].iter().map(int).try_fold(int(&a[0]), combine).ok_or(NO_RESULT)?.into())
}

/// Sprig counts in decimals, so 0.1 and 0.2 make 0.3.
fn floats(a: &[Value], combine: OnFloats) -> Outcome<Value> {
    let result = a[1..].iter().map(float).fold(float(&a[0]), combine);
    finite(format!("{result:.14e}").parse().unwrap_or(result))
}
