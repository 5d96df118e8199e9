//! Where HCL needs values of one type, numbers and bools among strings become strings.

use super::fault::Outcome;
use crate::Value;

/// The elements of a list or set.
pub(super) fn elements(mut items: Vec<Value>) -> Vec<Value> {
    if items.iter().any(is_string) {
        items.iter_mut().for_each(write_out);
    }
    items
}

/// The branch that a conditional chose. The `other` is asked for only if it could matter.
pub(super) fn branch(
    mut chosen: Value,
    other: impl FnOnce() -> Outcome<Option<Value>>,
) -> Outcome<Value> {
    if may_change(&chosen)
        && let Some(other) = other()?
    {
        conform(&mut chosen, &other);
    }
    Ok(chosen)
}

fn may_change(value: &Value) -> bool {
    match value {
        Value::Bool(_) | Value::Number(_) => true,
        Value::Null | Value::String(_) => false,
        Value::List(items) => items.iter().any(may_change),
        Value::Object(members) => members.values().any(may_change),
    }
}

/// Collections of one shape conform member by member. Others become lists or maps of one type.
fn conform(value: &mut Value, other: &Value) {
    match (value, other) {
        (value, Value::String(_)) => write_out(value),
        (Value::List(items), Value::List(others)) if items.len() == others.len() => {
            items.iter_mut().zip(others).for_each(|(item, other)| conform(item, other));
        }
        (Value::List(items), Value::List(others)) if items.iter().chain(others).any(is_string) => {
            items.iter_mut().for_each(write_out);
        }
        (Value::Object(members), Value::Object(others)) if members.keys().eq(others.keys()) => {
            members.values_mut().zip(others.values()).for_each(|(it, other)| conform(it, other));
        }
        (Value::Object(members), Value::Object(others))
            if members.values().chain(others.values()).any(is_string) =>
        {
            members.values_mut().for_each(write_out);
        }
        _ => {}
    }
}

fn is_string(value: &Value) -> bool {
    matches!(value, Value::String(_))
}

fn write_out(value: &mut Value) {
    match value {
        Value::Bool(it) => *value = it.to_string().into(),
        Value::Number(it) => *value = it.to_string().into(),
        _ => {}
    }
}
