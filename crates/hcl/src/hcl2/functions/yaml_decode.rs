//! Reads one YAML document. Each copy that an alias makes is paid for.

use std::collections::BTreeMap;

use saphyr_parser::{Event, Parser, ScalarStyle};

use crate::hcl2::budget::{Budget, limit};
use crate::hcl2::fault::{Fault, Outcome};
use crate::limits::{MAX_DEPTH, too_deep};
use crate::{Number, Value};

pub(in crate::hcl2) fn decode(text: &str, budget: &Budget) -> Outcome<Value> {
    let mut anchors = BTreeMap::new();
    // The anchor and the contents so far of each collection that has not ended.
    let mut open: Vec<(usize, Vec<Value>)> = Vec::new();
    let mut document = None;
    for event in Parser::new_from_str(text) {
        let (event, _) = event.map_err(|error| Fault::new(format!("invalid YAML: {error}")))?;
        let (anchor, value) = match event {
            Event::SequenceStart(..) | Event::MappingStart(..) if open.len() == MAX_DEPTH => {
                return Err(limit(too_deep()));
            }
            Event::SequenceStart(anchor, ..) | Event::MappingStart(anchor, ..) => {
                open.push((anchor, Vec::new()));
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let (anchor, items) = open.pop().unwrap_or_default();
                (
                    anchor,
                    if matches!(event, Event::MappingEnd) {
                        object(items)?
                    } else {
                        Value::List(items)
                    },
                )
            }
            Event::Scalar(text, style, anchor, tag) => {
                let is_string =
                    style != ScalarStyle::Plain || tag.is_some_and(|tag| tag.suffix == "str");
                (anchor, if is_string { text.as_ref().into() } else { plain(&text) })
            }
            Event::Alias(anchor) => {
                let value = anchors
                    .get(&anchor)
                    .ok_or_else(|| Fault::new("an alias is inside its own anchor"))?;
                budget.charge(value)?;
                (0, Value::clone(value))
            }
            _ => continue,
        };
        if anchor != 0 {
            budget.charge(&value)?;
            anchors.insert(anchor, value.clone());
        }
        match open.last_mut() {
            Some((_, items)) => items.push(value),
            None if document.is_some() => {
                return Err(Fault::new("the text holds several documents"));
            }
            None => document = Some(value),
        }
    }
    Ok(document.unwrap_or_default())
}

/// An object from its keys and values in turn. The key `<<` merges other objects in.
fn object(items: Vec<Value>) -> Outcome<Value> {
    let (mut members, mut items) = (BTreeMap::new(), items.into_iter());
    while let (Some(key), Some(value)) = (items.next(), items.next()) {
        let key = key.to_text()?;
        if key != "<<" {
            members.insert(key, value);
            continue;
        }
        for merged in value.as_list().unwrap_or(std::slice::from_ref(&value)) {
            for (key, value) in merged.as_object()? {
                members.entry(key.clone()).or_insert_with(|| value.clone());
            }
        }
    }
    Ok(Value::Object(members))
}

/// An unquoted scalar, by the rules of YAML 1.1.
fn plain(text: &str) -> Value {
    let in_base = |prefix, base| i64::from_str_radix(text.strip_prefix(prefix)?, base).ok();
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" | "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => {
            true.into()
        }
        "false" | "False" | "FALSE" | "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => {
            false.into()
        }
        _ => in_base("0x", 16)
            .or_else(|| in_base("0o", 8))
            .map(Number::from)
            .or_else(|| Number::parse(text))
            .map_or_else(|| text.into(), Value::Number),
    }
}
