//! Functions on lists and objects.

use std::collections::{BTreeMap, BTreeSet};

use super::{Args, Function, MANY, function, size, strings};
use crate::Value;
use crate::hcl2::budget::{fits, weigh};
use crate::hcl2::fault::{Fault, Outcome};
use crate::hcl2::unify;

pub(super) const FUNCTIONS: &[Function] = &[
    function("chunklist", 2..=2, chunklist),
    function("coalesce", 1..=MANY, coalesce),
    function("coalescelist", 1..=MANY, coalescelist),
    function("compact", 1..=1, compact),
    function("concat", 1..=MANY, |args| Ok(Value::List(lists(args)?.concat()))),
    function("contains", 2..=2, |args| Ok(args.list(0)?.contains(&args[1]).into())),
    function("distinct", 1..=1, distinct),
    function("element", 2..=2, element),
    function("flatten", 1..=1, |args| Ok(Value::List(flatten(args.list(0)?)))),
    function("index", 2..=2, index),
    function("keys", 1..=1, |args| Ok(args[0].as_object()?.keys().cloned().collect())),
    function("length", 1..=1, length),
    function("lookup", 3..=3, lookup),
    function("merge", 0..=MANY, merge),
    function("reverse", 1..=1, reverse),
    function("setintersection", 1..=MANY, setintersection),
    function("setproduct", 2..=MANY, setproduct),
    function("setunion", 1..=MANY, |args| {
        Ok(BTreeSet::from_iter(unify::elements(lists(args)?.concat())).into_iter().collect())
    }),
    function("slice", 3..=3, slice),
    function("sort", 1..=1, sort),
    function("values", 1..=1, |args| Ok(args[0].as_object()?.values().cloned().collect())),
    function("zipmap", 2..=2, zipmap),
];

fn lists<'a>(args: &'a Args) -> Outcome<Vec<&'a [Value]>> {
    (0..args.len()).map(|index| args.list(index)).collect()
}

/// A size of 0 makes one chunk of everything.
fn chunklist(args: &Args) -> Outcome<Value> {
    let size = Some(args.count(1)?).filter(|&size| size > 0).unwrap_or(usize::MAX);
    Ok(args.list(0)?.chunks(size).map(|chunk| Value::List(chunk.to_vec())).collect())
}

fn coalesce(args: &Args) -> Outcome<Value> {
    args.iter()
        .find(|value| !value.is_null())
        .cloned()
        .ok_or_else(|| Fault::new("every argument is null"))
}

fn coalescelist(args: &Args) -> Outcome<Value> {
    for value in args.iter().filter(|value| !value.is_null()) {
        if !value.as_list()?.is_empty() {
            return Ok(value.clone());
        }
    }
    Err(Fault::new("every list is empty"))
}

fn compact(args: &Args) -> Outcome<Value> {
    let kept = args.list(0)?.iter().filter(|item| !item.is_null() && **item != Value::from(""));
    kept.map(|item| Ok(item.to_text()?)).collect()
}

fn distinct(args: &Args) -> Outcome<Value> {
    let mut seen = BTreeSet::new();
    let items = unify::elements(args.list(0)?.to_vec());
    Ok(items.iter().filter(|&item| seen.insert(item)).cloned().collect())
}

/// The index wraps around.
fn element(args: &Args) -> Outcome<Value> {
    let items = args.list(0)?;
    let index = args[1].to_i64()?.checked_rem_euclid(items.len() as i64);
    Ok(items[index.ok_or_else(|| Fault::new("the list is empty"))? as usize].clone())
}

fn flatten(items: &[Value]) -> Vec<Value> {
    items
        .iter()
        .flat_map(|item| item.as_list().map_or_else(|_| vec![item.clone()], flatten))
        .collect()
}

/// The element at a key. This is what Nomad does, though its manual describes a search.
fn index(args: &Args) -> Outcome<Value> {
    let found = match &args[0] {
        Value::Object(members) => members.get(&args.text(1)?),
        _ => args.list(0)?.get(args.count(1)?),
    };
    found.cloned().ok_or_else(|| Fault::new("the collection has no such key"))
}

fn length(args: &Args) -> Outcome<Value> {
    match &args[0] {
        Value::List(items) => Ok(size(items.len())),
        Value::Object(members) => Ok(size(members.len())),
        other => Err(Fault::from(other.mismatch("a list or an object"))
            .with_hint("strlen() measures a string")),
    }
}

fn lookup(args: &Args) -> Outcome<Value> {
    Ok(args[0].as_object()?.get(&args.text(1)?).unwrap_or(&args[2]).clone())
}

fn merge(args: &Args) -> Outcome<Value> {
    let mut merged = BTreeMap::new();
    for value in args.iter().filter(|value| !value.is_null()) {
        merged.extend(value.as_object()?.clone());
    }
    Ok(Value::Object(merged))
}

/// Nomad's manual says that this reverses a list, and Nomad reverses a string. Both work here.
fn reverse(args: &Args) -> Outcome<Value> {
    match &args[0] {
        Value::List(items) => Ok(items.iter().rev().cloned().collect()),
        _ => strings::strrev(args),
    }
}

fn setintersection(args: &Args) -> Outcome<Value> {
    let sets = lists(args)?.into_iter().map(BTreeSet::from_iter);
    Ok(sets.reduce(|shared, set| &shared & &set).into_iter().flatten().cloned().collect())
}

fn setproduct(args: &Args) -> Outcome<Value> {
    let lists = lists(args)?;
    let rows = lists.iter().fold(1, |rows: usize, list| rows.saturating_mul(list.len()));
    let mut bytes = 0;
    let row = |mut number: usize| {
        let mut row = Vec::new();
        for list in lists.iter().rev() {
            let item = &list[number % list.len()];
            number /= list.len();
            bytes += weigh(item)?;
            fits(bytes)?;
            row.push(item.clone());
        }
        Ok(Value::from_iter(row.into_iter().rev()))
    };
    (0..rows).map(row).collect()
}

fn slice(args: &Args) -> Outcome<Value> {
    let (items, start, end) = (args.list(0)?, args.count(1)?, args.count(2)?);
    let part = items.get(start..end).map(|part| Value::List(part.to_vec()));
    part.ok_or_else(|| {
        Fault::new(format!("{start} to {end} is outside a list of length {}", items.len()))
    })
}

fn sort(args: &Args) -> Outcome<Value> {
    let mut texts = args.texts(0)?;
    texts.sort();
    Ok(texts.into_iter().collect())
}

fn zipmap(args: &Args) -> Outcome<Value> {
    let (keys, values) = (args.texts(0)?, args.list(1)?);
    if keys.len() != values.len() {
        return Err(Fault::new(format!(
            "there are {} keys and {} values",
            keys.len(),
            values.len()
        )));
    }
    Ok(Value::Object(keys.into_iter().zip(values.iter().cloned()).collect()))
}
