//! Reads a JSON job file. Unlike the API, it refuses an unknown member: in a file, that is a typo.

use std::fmt;

use decamp_hcl::{Diagnostic, Source, Span};
use decamp_model::job::Job;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::schema::{self, Schema, Shape};

pub fn draft(source: &Source) -> Result<Value, Diagnostic> {
    let file = read(source)?;
    Ok(decamp_json::member(&file, "Job").unwrap_or(&file).clone())
}

/// A draft whose values all fit the job's types.
pub fn checked_draft(source: &Source) -> Result<Value, Diagnostic> {
    let file = read(source)?;
    let in_request = decamp_json::member(&file, "Job");
    let job = in_request.unwrap_or(&file);
    let Err(error) = decamp_json::from_value::<Job>(job) else { return Ok(job.clone()) };
    let error = if in_request.is_some() { error.in_member("Job") } else { error };
    let place = error.position_in(source.text()).unwrap_or_default();
    Err(source.error(span_at(source, place), error.to_string()))
}

/// The file holds the job, alone or as the `Job` member of a request.
fn read(source: &Source) -> Result<Value, Diagnostic> {
    let file = decamp_json::parse(source.text().as_bytes()).map_err(|error| {
        let span = error.position().map_or_else(Span::default, |place| span_at(source, place));
        source.syntax_error(span, without_place(&error))
    })?;
    let is_request = decamp_json::member(&file, "Job").is_some();
    let schema = if is_request { &schema::REQUEST } else { &schema::JOB };
    // Only a walk over the text knows the lines.
    let mut text = serde_json::Deserializer::from_str(source.text());
    Walk(Shape::Block(schema)).deserialize(&mut text).map_err(|error| {
        source.error(span_at(source, (error.line(), error.column())), without_place(&error))
    })?;
    Ok(file)
}

fn span_at(source: &Source, (line, column): (usize, usize)) -> Span {
    let lines_before = source.text().split_inclusive('\n').take(line.saturating_sub(1));
    Span::at(lines_before.map(str::len).sum::<usize>() + column.saturating_sub(1))
}

fn without_place(error: &dyn fmt::Display) -> String {
    let text = error.to_string();
    text.rsplit_once(" at line ").map_or(text.as_str(), |(cause, _)| cause).to_owned()
}

/// Checks the names and types in a value of this shape.
struct Walk(Shape);

impl<'de> DeserializeSeed<'de> for Walk {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        match self.0 {
            Shape::Block(_) | Shape::Blocks(_) | Shape::Keyed(_) => input.deserialize_any(self),
            shape => {
                let value: Value = de::Deserialize::deserialize(input)?;
                check_leaf(&value, shape).map_err(de::Error::custom)
            }
        }
    }
}

fn check_leaf(value: &Value, shape: Shape) -> Result<(), decamp_json::Error> {
    fn is<T: de::DeserializeOwned>(value: &Value) -> Result<(), decamp_json::Error> {
        decamp_json::from_value::<Option<T>>(value).map(drop)
    }
    type Map<T> = std::collections::BTreeMap<String, T>;
    match shape {
        Shape::Text => is::<String>(value),
        Shape::Flag => is::<bool>(value),
        Shape::Whole | Shape::Duration => is::<i64>(value),
        Shape::Texts => is::<Vec<String>>(value),
        Shape::Wholes => is::<Vec<i64>>(value),
        Shape::TextMap => is::<Map<String>>(value),
        Shape::TextsMap => is::<Map<Vec<String>>>(value),
        _ => is::<Map<IgnoredAny>>(value),
    }
}

impl<'de> Visitor<'de> for Walk {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if matches!(self.0, Shape::Blocks(_)) { "a list" } else { "an object" })
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let Shape::Blocks(schema) = self.0 else {
            return Err(de::Error::invalid_type(de::Unexpected::Other("a list"), &self));
        };
        while items.next_element_seed(Walk(Shape::Block(schema)))?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        while let Some(key) = members.next_key::<String>()? {
            let shape = match self.0 {
                Shape::Block(schema) => shape_of(schema, &key).map_err(de::Error::custom)?,
                Shape::Keyed(schema) => Some(Shape::Block(schema)),
                _ => {
                    return Err(de::Error::invalid_type(de::Unexpected::Other("an object"), &self));
                }
            };
            match shape {
                Some(shape) => members.next_value_seed(Walk(shape))?,
                None => members.next_value::<IgnoredAny>().map(drop)?,
            }
        }
        Ok(())
    }
}

/// Nothing for a member that is known but has no shape in the schema.
fn shape_of(schema: &Schema, key: &str) -> Result<Option<Shape>, String> {
    let members = schema.members.iter().filter(|member| !member.is_shorthand());
    let others = schema.label.iter().chain(schema.json_only);
    let mut known = members.map(|it| (it.json, Some(it.shape))).chain(others.map(|it| (*it, None)));
    let names = known.clone().map(|(name, _)| name);
    known.find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, shape)| shape).ok_or_else(
        || {
            let hint =
                decamp_hcl::nearest(key, names).map(|near| format!("; did you mean {near:?}?"));
            format!("unknown member {key:?}{}", hint.unwrap_or_default())
        },
    )
}
