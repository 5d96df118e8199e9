//! Go's own functions, and those that reach into the running template.

use std::cmp::Ordering;

use super::{Function, MANY, cluster, function, printf};
use crate::value::{Members, Outcome, Value};
use crate::walk::Run;

pub const FUNCTIONS: &[Function] = &[
    // The walk has already cut these two short, and passes the argument that decides.
    function("and or", 1..=MANY, |_, a| Ok(a[0].clone())),
    function("not", 1..=1, |_, a| Ok((!a[0].is_true()).into())),
    function("eq", 2..=MANY, |_, a| Ok(equals(&a[0], &a[1..])?.into())),
    function("ne", 2..=2, |_, a| Ok((!equals(&a[0], &a[1..])?).into())),
    function("lt", 2..=2, |_, a| compare(a, Ordering::is_lt)),
    function("le", 2..=2, |_, a| compare(a, Ordering::is_le)),
    function("gt", 2..=2, |_, a| compare(a, Ordering::is_gt)),
    function("ge", 2..=2, |_, a| compare(a, Ordering::is_ge)),
    function("len", 1..=1, |_, a| Ok((length(&a[0])? as i64).into())),
    function("index", 1..=MANY, |_, a| a[1..].iter().try_fold(a[0].clone(), index)),
    function("slice sprig_slice", 1..=3, slice),
    function("print", 0..=MANY, |_, a| Ok(print(a).into())),
    function("println", 0..=MANY, |_, a| {
        Ok((a.iter().map(Value::to_string).collect::<Vec<_>>().join(" ") + "\n").into())
    }),
    function("printf", 1..=MANY, |_, a| Ok(printf::format(a[0].text()?, &a[1..])?.into())),
    function("html", 0..=MANY, |_, a| Ok(gotmpl::html_escape(&print(a)).into())),
    function("js", 0..=MANY, |_, a| Ok(gotmpl::js_escape(&print(a)).into())),
    function("urlquery", 0..=MANY, |_, a| Ok(gotmpl::url_encode(&print(a)).into())),
    function("executeTemplate", 1..=2, |run, a| {
        Ok(run.execute(a[0].text()?, a.get(1).unwrap_or(&Value::Nil))?.into())
    }),
    function("sprig_fail", 1..=1, |_, a| Err(a[0].text()?.chars().take(200).collect())),
    function("scratch.Key", 1..=1, |run, a| Ok(run.scratch.contains_key(a[0].text()?).into())),
    function("scratch.Get", 1..=1, |run, a| {
        Ok(run.scratch.get(a[0].text()?).cloned().unwrap_or_default())
    }),
    function("scratch.Set", 2..=2, |run, a| set(&mut run.scratch, a, true)),
    function("scratch.SetX", 2..=2, |run, a| set(&mut run.scratch, a, false)),
    function("scratch.MapSet", 3..=3, |run, a| set(scratch_map(run, &a[0])?, &a[1..], true)),
    function("scratch.MapSetX", 3..=3, |run, a| set(scratch_map(run, &a[0])?, &a[1..], false)),
    function("scratch.MapValues", 1..=1, |run, a| match run.scratch.get(a[0].text()?) {
        Some(map) => Ok(map.members()?.values().cloned().collect()),
        None => Ok(Value::List([].into())),
    }),
];

fn equals(value: &Value, others: &[Value]) -> Outcome<bool> {
    for other in others {
        let is_comparable = value.kind() == other.kind()
            || [value, other].contains(&&Value::Nil)
            || order(value, other).is_some();
        if !is_comparable {
            return Err(incomparable(value, other));
        }
        if value.same(other) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn order(a: &Value, b: &Value) -> Option<Ordering> {
    match (a, b) {
        (Value::Int(a), Value::Int(b)) => Some(a.cmp(b)),
        (Value::Int(_) | Value::Float(_), _) => a.float().ok()?.partial_cmp(&b.float().ok()?),
        _ => Some(a.text().ok()?.cmp(b.text().ok()?)),
    }
}

fn compare(a: &[Value], holds: fn(Ordering) -> bool) -> Outcome<Value> {
    Ok(holds(order(&a[0], &a[1]).ok_or_else(|| incomparable(&a[0], &a[1]))?).into())
}

fn incomparable(a: &Value, b: &Value) -> String {
    format!("cannot compare {} with {}", a.kind(), b.kind())
}

fn length(value: &Value) -> Outcome<usize> {
    match value {
        Value::List(items) => Ok(items.len()),
        Value::Map(members) => Ok(members.len()),
        other => other.text().map(str::len).map_err(|_| other.mismatch("a string, list or map")),
    }
}

fn index(owner: Value, key: &Value) -> Outcome<Value> {
    let found = match &owner {
        Value::Map(members) => {
            Some(members.get(key.text()?).cloned().unwrap_or_else(|| cluster::absent(members)))
        }
        Value::List(items) => items.get(key.count()?).cloned(),
        Value::Text(text) => text.as_bytes().get(key.count()?).map(|it| i64::from(*it).into()),
        other => return Err(other.mismatch("a string, list or map")),
    };
    found.ok_or_else(|| "the index is out of range".into())
}

fn slice(_: &mut Run, a: &[Value]) -> Outcome<Value> {
    let start = a.get(1).map_or(Ok(0), Value::count)?;
    let range = start..a.get(2).map_or_else(|| length(&a[0]), Value::count)?;
    let part = match &a[0] {
        Value::List(items) => items.get(range).map(|part| Value::List(part.into())),
        other => other.text()?.get(range).map(Value::from),
    };
    part.ok_or_else(|| "an index is out of range, or inside a character".into())
}

/// A space goes between two arguments of which neither is a string.
fn print(values: &[Value]) -> String {
    let (mut text, mut follows_text) = (String::new(), true);
    for value in values {
        let is_text = matches!(value, Value::Text(_));
        if !is_text && !follows_text {
            text.push(' ');
        }
        text += &value.to_string();
        follows_text = is_text;
    }
    text
}

fn scratch_map<'a>(run: &'a mut Run, key: &Value) -> Outcome<&'a mut Members> {
    match run.scratch.entry(key.text()?.into()).or_insert_with(|| Value::Map(Default::default())) {
        Value::Map(members) => Ok(std::rc::Rc::make_mut(members)),
        other => Err(other.mismatch("a map under that key")),
    }
}

fn set(members: &mut Members, a: &[Value], overwrites: bool) -> Outcome<Value> {
    let key = a[0].text()?;
    if overwrites || !members.contains_key(key) {
        members.insert(key.into(), a[1].clone());
    }
    Ok("".into())
}
