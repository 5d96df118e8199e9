//! What one evaluation may spend.
//!
//! Invariant: every value is charged for when it is made or copied, and nothing is refunded. Code
//! whose result can be far larger than its input asks [`fits`] before it allocates.

use std::cell::Cell;

use super::fault::{Cause, Fault, Outcome};
use crate::Value;
use crate::limits::{MAX_DEPTH, MIB, too_deep};

const MAX_STEPS: usize = 2_000_000;
const MAX_VALUE_BYTES: usize = 16 * MIB;
const MAX_TOTAL_BYTES: usize = 128 * MIB;

/// What a value takes in memory, besides its contents.
pub(super) const VALUE_BYTES: usize = size_of::<Value>();
/// A B-tree allocates room for several members at once.
pub(super) const OBJECT_BYTES: usize = 20 * VALUE_BYTES;

#[derive(Default)]
pub(super) struct Budget {
    steps: Cell<usize>,
    bytes: Cell<usize>,
}

impl Budget {
    pub fn step(&self, steps: usize) -> Outcome<()> {
        self.steps.update(|spent| spent.saturating_add(steps));
        if self.steps.get() > MAX_STEPS {
            return Err(limit(format!(
                "evaluation takes more than the limit of {MAX_STEPS} steps"
            )));
        }
        Ok(())
    }

    pub fn allocate(&self, bytes: usize) -> Outcome<()> {
        self.bytes.update(|spent| spent.saturating_add(bytes));
        if self.bytes.get() > MAX_TOTAL_BYTES {
            let mib = MAX_TOTAL_BYTES / MIB;
            return Err(limit(format!(
                "evaluation makes more than the limit of {mib} MiB of values"
            )));
        }
        Ok(())
    }

    /// Pays for `value`, which must be neither too large nor too deep.
    pub fn charge(&self, value: &Value) -> Outcome<()> {
        let bytes = weigh(value)?;
        self.allocate(bytes)?;
        fits(bytes)
    }
}

/// Checks that one value may take this many bytes.
pub(super) fn fits(bytes: usize) -> Outcome<()> {
    if bytes > MAX_VALUE_BYTES {
        let mib = MAX_VALUE_BYTES / MIB;
        return Err(limit(format!("the value is larger than the limit of {mib} MiB")));
    }
    Ok(())
}

/// Roughly the bytes that `value` takes.
pub(super) fn weigh(value: &Value) -> Outcome<usize> {
    weigh_within(value, MAX_DEPTH).ok_or_else(|| limit(too_deep()))
}

fn weigh_within(value: &Value, levels: usize) -> Option<usize> {
    let inner = |value| weigh_within(value, levels.checked_sub(1)?);
    let contents = match value {
        Value::Null | Value::Bool(_) | Value::Number(_) => 0,
        Value::String(text) => text.len(),
        Value::List(items) => items.iter().map(inner).sum::<Option<usize>>()?,
        Value::Object(members) => {
            let member = |(key, value): (&String, _)| Some(VALUE_BYTES + key.len() + inner(value)?);
            OBJECT_BYTES + members.iter().map(member).sum::<Option<usize>>()?
        }
    };
    Some(VALUE_BYTES + contents)
}

pub(super) fn limit(message: String) -> Fault {
    Fault::caused_by(Cause::Limit, message)
}
