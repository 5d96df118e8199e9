//! Reads JSON as leniently as Nomad's clients expect.
//!
//! A struct's members match in any letter case, a `null` member equals an absent one, and unknown
//! members are ignored. The keys of a map keep their case. Values are never converted: `"3"` is no
//! number.
//!
//! The rules apply to plain structs with `#[serde(default)]`; `flatten` and untagged enums bypass
//! them.

mod error;
mod locate;
mod reader;
mod writer;

use serde::de::{Deserialize, DeserializeOwned};
use serde_json::Value;

pub use crate::error::Error;
use crate::reader::Reader;
pub use crate::writer::append;

/// How deeply lists and objects may nest.
pub const MAX_DEPTH: usize = 64;

/// Reads a `T` from JSON text.
pub fn from_slice<T: DeserializeOwned>(text: &[u8]) -> Result<T, Error> {
    from_value(&parse(text)?)
}

/// Reads a `T` from JSON that is already parsed.
pub fn from_value<'a, T: Deserialize<'a>>(value: &'a Value) -> Result<T, Error> {
    T::deserialize(Reader(value))
}

/// Parses JSON text that nests no deeper than [`MAX_DEPTH`].
pub fn parse(text: &[u8]) -> Result<Value, Error> {
    let too_deep = || Error::new(format!("JSON is nested deeper than the limit of {MAX_DEPTH}"));
    match serde_json::from_slice(text) {
        Ok(value) if nests_within(&value, MAX_DEPTH) => Ok(value),
        Ok(_) => Err(too_deep()),
        // The parser has a higher limit of its own, and only its text tells that error apart.
        Err(error) if error.to_string().starts_with("recursion limit") => Err(too_deep()),
        Err(error) => Err(Error::syntax(&error)),
    }
}

/// The member `name` of an object, in any letter case, unless it is absent or `null`.
pub fn member<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    let mut members = object.as_object()?.iter();
    members.find_map(|(key, value)| {
        (key.eq_ignore_ascii_case(name) && !value.is_null()).then_some(value)
    })
}

fn nests_within(value: &Value, levels: usize) -> bool {
    let fits = |inner| nests_within(inner, levels - 1);
    match value {
        Value::Array(items) => levels > 0 && items.iter().all(fits),
        Value::Object(members) => levels > 0 && members.values().all(fits),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde::Deserialize;
    use serde_json::json;

    use super::*;

    #[derive(Debug, Default, PartialEq, Deserialize)]
    #[serde(default, rename_all = "PascalCase")]
    struct Group {
        count: u32,
        mode: Mode,
        meta: BTreeMap<String, String>,
        config: Value,
        groups: Vec<Group>,
    }

    #[derive(Debug, Default, PartialEq, Deserialize)]
    #[serde(rename_all = "lowercase")]
    enum Mode {
        #[default]
        #[serde(alias = "")]
        Fail,
        #[serde(alias = "DELAY")]
        Delay,
    }

    fn complaint(text: &str) -> String {
        from_slice::<Group>(text.as_bytes()).unwrap_err().to_string()
    }

    #[test]
    fn members_match_in_any_case_and_nulls_and_strangers_are_skipped() {
        let text = br#"{"cOuNt": 3, "Groups": null, "x": [1], "mode": "delay",
                        "META": {"mIxEd": "1"}, "config": {"Kept": null}}"#;
        let expected = Group {
            count: 3,
            mode: Mode::Delay,
            meta: [("mIxEd".into(), "1".into())].into(),
            config: json!({"Kept": null}),
            groups: Vec::new(),
        };
        assert_eq!(from_slice::<Group>(text).unwrap(), expected);
    }

    #[test]
    fn an_error_names_the_member_and_what_it_should_be() {
        for (text, expected) in [
            (
                r#"{"groups": [{}, {"count": "3"}]}"#,
                r#"Groups[1].Count: expected a whole number, found "3""#,
            ),
            (r#"{"Count": 1.5}"#, "Count: expected a whole number, found 1.5"),
            (
                r#"{"Count": -1}"#,
                "Count: expected a whole number from 0 to 4294967295 (not negative), found -1",
            ),
            (r#"{"Meta": {"a": 7}}"#, r#"Meta["a"]: expected a string, found 7"#),
            (r#"{"Groups": [null]}"#, "Groups[0]: expected an object, found null"),
            (r#"{"Groups": {}}"#, "Groups: expected a list, found an object"),
            (r#"{"Mode": "x"}"#, r#"Mode: expected one of "fail", "delay", found "x""#),
            (r#"{"Count": 1, "count": 2}"#, "Count is given twice, in different letter cases"),
            ("[]", "expected an object, found a list"),
            ("null", "expected an object, found null"),
        ] {
            assert_eq!(complaint(text), expected);
        }
    }

    #[test]
    fn an_error_stays_short_however_long_the_input() {
        let long = "é".repeat(10_000);
        assert!(complaint(&format!(r#"{{"Meta": {{"{long}": 1}}}}"#)).len() < 300);
        assert!(complaint(&format!(r#"{{"Count": "{long}"}}"#)).len() < 300);
        assert!(complaint(&format!(r#"{{"Mode": "{long}"}}"#)).len() < 300);
    }

    #[test]
    fn nesting_is_limited() {
        let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
        assert!(parse(nested(MAX_DEPTH).as_bytes()).is_ok());
        for depth in [MAX_DEPTH + 1, 100_000] {
            assert_eq!(complaint(&nested(depth)), "JSON is nested deeper than the limit of 64");
        }
    }

    #[test]
    fn a_syntax_error_knows_its_place() {
        assert_eq!(parse(b"{\n  \"a\": 1,\n}").unwrap_err().position(), Some((3, 1)));
    }
}
