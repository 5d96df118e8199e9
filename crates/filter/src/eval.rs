//! Tests a record.
//!
//! Go writes an empty map or list as `null`, so `null` equals, contains and matches nothing, and is
//! both nil and empty.

use serde_json::{Map, Value};

use crate::Error;
use crate::syntax::{Expr, Names, Selector, Test};

/// For one record. Nested `any` and `all` multiply, so the text's length bounds nothing.
const MAX_STEPS: usize = 100_000;
/// Searching this much text, or this many items, counts as a step.
const SEARCHED_IN_A_STEP: usize = 256;

pub(crate) fn holds(expr: &Expr, record: &Map<String, Value>) -> Result<bool, Error> {
    Evaluation { record, steps: 0 }.holds(expr, None)
}

/// A bound name, and those bound before it.
struct Scope<'a> {
    name: &'a str,
    value: &'a Value,
    outer: Option<&'a Scope<'a>>,
}

struct Evaluation<'r> {
    record: &'r Map<String, Value>,
    steps: usize,
}

impl<'r> Evaluation<'r> {
    fn holds(&mut self, expr: &Expr, scope: Option<&Scope>) -> Result<bool, Error> {
        match expr {
            Expr::And(parts) => quantify(true, parts, |part| self.holds(part, scope)),
            Expr::Or(parts) => quantify(false, parts, |part| self.holds(part, scope)),
            Expr::Not(inner) => Ok(!self.holds(inner, scope)?),
            Expr::Test(selector, test) => {
                let value = self.find(selector, scope)?;
                let searched = value.as_str().map(str::len).or(value.as_array().map(Vec::len));
                self.spend(searched.unwrap_or(0) / SEARCHED_IN_A_STEP)?;
                passes(value, test).ok_or_else(|| mismatch(selector, value, &describe(test)))
            }
            Expr::Each { all, of, names, body } => {
                let collection = self.find(of, scope)?;
                let visit = |(key, value): (Value, &Value)| {
                    let (first, name, value) = match names {
                        Names::One(name) if collection.is_object() => (None, name, &key),
                        Names::One(name) => (None, name, value),
                        Names::Two(first, name) => (Some(first), name, value),
                    };
                    let first = first.map(|name| Scope { name, value: &key, outer: scope });
                    self.holds(body, Some(&Scope { name, value, outer: first.as_ref().or(scope) }))
                };
                match collection {
                    Value::Null => Ok(*all),
                    Value::Array(items) => quantify(*all, (0..).map(Value::from).zip(items), visit),
                    Value::Object(map) => {
                        let entries = map.iter().map(|(key, value)| (key.as_str().into(), value));
                        quantify(*all, entries, visit)
                    }
                    other => Err(mismatch(of, other, "gone through with `any` or `all`")),
                }
            }
        }
    }

    fn find<'v>(
        &mut self,
        selector: &Selector,
        scope: Option<&'v Scope<'v>>,
    ) -> Result<&'v Value, Error>
    where
        'r: 'v,
    {
        self.spend(1)?;
        let mut scopes = std::iter::successors(scope, |scope| scope.outer);
        let bound = scopes.find(|scope| scope.name == selector.start).map(|scope| scope.value);
        let found = bound.or_else(|| self.record.get(&selector.start)).and_then(|start| {
            selector.steps.iter().try_fold(start, |value, step| match value {
                Value::Array(items) => items.get(step.parse::<usize>().ok()?),
                _ => value.get(step),
            })
        });
        Ok(found.unwrap_or(&Value::Null))
    }

    fn spend(&mut self, steps: usize) -> Result<(), Error> {
        self.steps += steps;
        if self.steps > MAX_STEPS {
            return Err(Error(format!(
                "one record takes more than the limit of {MAX_STEPS} steps"
            )));
        }
        Ok(())
    }
}

/// Whether all pass or, without `all`, any. Stops as soon as that is known.
fn quantify<T>(
    all: bool,
    items: impl IntoIterator<Item = T>,
    mut passes: impl FnMut(T) -> Result<bool, Error>,
) -> Result<bool, Error> {
    for item in items {
        if passes(item)? != all {
            return Ok(!all);
        }
    }
    Ok(all)
}

/// Nothing if the test does not suit the value.
fn passes(value: &Value, test: &Test) -> Option<bool> {
    Some(match (test, value) {
        (Test::IsNil, _) => value.is_null(),
        (_, Value::Null) => matches!(test, Test::IsEmpty),
        (Test::Equals(literal), _) => equals(value, literal)?,
        (Test::Contains(part), Value::String(text)) => text.contains(part),
        (Test::Contains(key), Value::Object(map)) => map.contains_key(key),
        (Test::Contains(literal), Value::Array(items)) => {
            let mut verdicts =
                items.iter().filter(|it| !it.is_null()).map(|it| equals(it, literal));
            verdicts.try_fold(false, |found, equal| Some(found | equal?))?
        }
        (Test::Matches(pattern), Value::String(text)) => pattern.is_match(text),
        (Test::IsEmpty, Value::String(text)) => text.is_empty(),
        (Test::IsEmpty, Value::Array(items)) => items.is_empty(),
        (Test::IsEmpty, Value::Object(map)) => map.is_empty(),
        _ => return None,
    })
}

fn equals(value: &Value, literal: &str) -> Option<bool> {
    match value {
        Value::String(text) => Some(text == literal),
        Value::Bool(flag) => Some(*flag == literal.to_ascii_lowercase().parse::<bool>().ok()?),
        // Times in nanoseconds have more digits than a float keeps.
        Value::Number(number) => match (number.as_i128(), literal.parse::<i128>()) {
            (Some(whole), Ok(literal)) => Some(whole == literal),
            _ => Some(number.as_f64()? == literal.parse::<f64>().ok()?),
        },
        _ => None,
    }
}

fn describe(test: &Test) -> String {
    match test {
        Test::Equals(literal) => format!("compared with {literal:?}"),
        Test::Contains(literal) => format!("searched for {literal:?}"),
        Test::Matches(_) => "matched with a pattern".into(),
        Test::IsEmpty => "empty".into(),
        Test::IsNil => "nil".into(),
    }
}

fn mismatch(selector: &Selector, value: &Value, action: &str) -> Error {
    let kind = match value {
        Value::Null => "null",
        Value::Bool(_) => "true or false",
        Value::Number(_) => "a number",
        Value::String(_) => "text",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    };
    Error(format!("{selector} is {kind}, and cannot be {action}"))
}
