//! Takes from a record only the members that a filter looks at. The rest may hold a whole job.

use std::collections::BTreeSet;
use std::fmt;

use serde::Deserializer;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde_json::{Map, Value};

use crate::Error;

pub(crate) fn select(json: &[u8], wanted: &BTreeSet<String>) -> Result<Map<String, Value>, Error> {
    let (found, others) = serde_json::Deserializer::from_slice(json)
        .deserialize_map(Members(wanted))
        .map_err(|error| Error(error.to_string()))?;
    match wanted.iter().find(|&name| !found.contains_key(name)) {
        None => Ok(found),
        Some(name) => {
            let known = BTreeSet::from_iter(found.keys().chain(&others).map(String::as_str));
            let known = Vec::from_iter(known).join(", ");
            Err(Error(format!("there is no selector {name:?}; these records have {known}")))
        }
    }
}

struct Members<'a>(&'a BTreeSet<String>);

impl<'de> Visitor<'de> for Members<'_> {
    /// The wanted members, and the names of the others.
    type Value = (Map<String, Value>, Vec<String>);

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a record with members")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Self::Value, A::Error> {
        let (mut found, mut others) = (Map::new(), Vec::new());
        while let Some(name) = members.next_key::<String>()? {
            if self.0.contains(&name) {
                found.insert(name, members.next_value()?);
            } else {
                members.next_value::<IgnoredAny>()?;
                others.push(name);
            }
        }
        Ok((found, others))
    }
}
