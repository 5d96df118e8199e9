//! Functions on numbers.

use super::{Args, Function, MANY, function};
use crate::hcl2::budget::limit;
use crate::hcl2::fault::{Fault, Outcome};
use crate::hcl2::operators::from_float;
use crate::{Number, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    function("abs", 1..=1, |args| round(args, i64::checked_abs, f64::abs)),
    function("ceil", 1..=1, |args| round(args, Some, f64::ceil)),
    function("floor", 1..=1, |args| round(args, Some, f64::floor)),
    function("log", 2..=2, |args| from_float(args.float(0)?.log(args.float(1)?))),
    function("max", 1..=MANY, |args| extreme(args, Number::max)),
    function("min", 1..=MANY, |args| extreme(args, Number::min)),
    function("parseint", 2..=2, parseint),
    function("pow", 2..=2, |args| from_float(args.float(0)?.powf(args.float(1)?))),
    function("range", 1..=3, range),
    function("signum", 1..=1, |args| round(args, |int| Some(int.signum()), f64::signum)),
];

fn round(args: &Args, exact: fn(i64) -> Option<i64>, inexact: fn(f64) -> f64) -> Outcome<Value> {
    let number = args[0].to_number()?;
    number
        .as_i64()
        .and_then(exact)
        .map_or_else(|| from_float(inexact(number.as_f64())), |int| Ok(int.into()))
}

fn extreme(args: &Args, pick: fn(Number, Number) -> Number) -> Outcome<Value> {
    let picked = args
        .iter()
        .try_fold(args[0].to_number()?, |best, next| next.to_number().map(|next| pick(best, next)));
    Ok(Value::Number(picked?))
}

fn parseint(args: &Args) -> Outcome<Value> {
    let base @ 2..=36 = args.count(1)? else {
        return Err(Fault::new("the base must be from 2 to 36"));
    };
    let int = i64::from_str_radix(&args.text(0)?, base as u32);
    Ok(int.map_err(|_| args[0].mismatch("a 64-bit whole number in that base"))?.into())
}

fn range(args: &Args) -> Outcome<Value> {
    const MAX_LENGTH: u16 = 1024;
    let (start, end) =
        if args.len() == 1 { (0.0, args.float(0)?) } else { (args.float(0)?, args.float(1)?) };
    let step = if args.len() == 3 { args.float(2)? } else { 1f64.copysign(end - start) };
    let length = (end - start) / step;
    if step == 0.0 || length < 0.0 {
        return Err(Fault::new("the step does not lead from the start to the end"));
    }
    if length > MAX_LENGTH.into() {
        return Err(limit(format!("the range is longer than the limit of {MAX_LENGTH} numbers")));
    }
    (0..length.ceil() as u16).map(|index| from_float(start + step * f64::from(index))).collect()
}
