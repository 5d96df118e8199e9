//! What one rendering may spend.
//!
//! Invariant: whatever a function returns is weighed, so no value is too deep to print or drop.
//! A function whose result can be far larger than its arguments asks [`fits`] first.

use std::time::{Duration, Instant};

use crate::value::{Outcome, Value};

const MIB: usize = 1 << 20;
const MAX_VALUE_BYTES: usize = 8 * MIB;
const MAX_TOTAL_BYTES: usize = 128 * MIB;
const MAX_STEPS: usize = 5_000_000;
const MAX_VALUE_DEPTH: usize = 64;
/// For work that steps measure badly, such as a slow regular expression.
const MAX_TIME: Duration = Duration::from_secs(10);

/// What a value takes, besides its contents.
pub const VALUE_BYTES: usize = 32;

pub struct Budget {
    steps: usize,
    bytes: usize,
    began: Instant,
}

impl Budget {
    pub fn new() -> Self {
        Self { steps: 0, bytes: 0, began: Instant::now() }
    }

    pub fn step(&mut self, steps: usize) -> Outcome<()> {
        self.steps += steps;
        if self.steps > MAX_STEPS {
            return Err(format!("rendering takes more than the limit of {MAX_STEPS} steps"));
        }
        Ok(())
    }

    /// Pays for going through `values` once.
    pub fn read(&mut self, values: &[Value]) -> Outcome<()> {
        if self.began.elapsed() > MAX_TIME {
            return Err(format!("rendering takes more than the limit of {MAX_TIME:?}"));
        }
        let mut bytes = 0;
        for value in values {
            bytes += weigh(value, MAX_VALUE_DEPTH)?;
            fits(bytes)?;
        }
        self.step(1 + bytes / 128)
    }

    /// Pays for a new value.
    pub fn keep(&mut self, value: &Value) -> Outcome<()> {
        let bytes = weigh(value, MAX_VALUE_DEPTH)?;
        self.bytes += bytes;
        if self.bytes > MAX_TOTAL_BYTES {
            let mib = MAX_TOTAL_BYTES / MIB;
            return Err(format!("rendering makes more than the limit of {mib} MiB of values"));
        }
        fits(bytes)
    }
}

pub fn fits(bytes: usize) -> Outcome<()> {
    if bytes > MAX_VALUE_BYTES {
        let mib = MAX_VALUE_BYTES / MIB;
        return Err(format!("the result is larger than the limit of {mib} MiB"));
    }
    Ok(())
}

fn weigh(value: &Value, levels: usize) -> Outcome<usize> {
    let too_deep = || format!("a value is nested deeper than the limit of {MAX_VALUE_DEPTH}");
    let inner = |value| weigh(value, levels.checked_sub(1).ok_or_else(too_deep)?);
    let contents = match value {
        Value::Text(text) => text.len(),
        Value::Item(item) => item.value.len(),
        Value::List(items) => items.iter().map(inner).sum::<Outcome<_>>()?,
        Value::Map(members) | Value::Record(members) => {
            members.iter().map(|(key, it)| Ok(key.len() + inner(it)?)).sum::<Outcome<_>>()?
        }
        Value::Nil | Value::Bool(_) | Value::Int(_) | Value::Float(_) | Value::Time(_) => 0,
    };
    Ok(VALUE_BYTES + contents)
}
