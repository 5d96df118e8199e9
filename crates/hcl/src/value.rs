//! Values, and the conversions that HCL makes between them without being asked.

use std::collections::BTreeMap;

use crate::Number;
use crate::diagnostic::shorten;

/// Lists, tuples and sets are all a `List`; maps and objects are both an `Object`.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    String(String),
    List(Vec<Value>),
    Object(BTreeMap<String, Value>),
}

/// A value that does not convert to the type that is needed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("expected {expected}, found {found}")]
pub struct TypeError {
    expected: &'static str,
    found: String,
}

impl Value {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// A bool, or the string `"true"`, `"false"`, `"1"` or `"0"`.
    pub fn to_bool(&self) -> Result<bool, TypeError> {
        match self {
            Self::Bool(bool) => Ok(*bool),
            Self::String(text) if text == "true" || text == "1" => Ok(true),
            Self::String(text) if text == "false" || text == "0" => Ok(false),
            _ => Err(self.mismatch("true or false")),
        }
    }

    /// A number, or a string that holds one.
    pub fn to_number(&self) -> Result<Number, TypeError> {
        let number = match self {
            Self::Number(number) => Some(*number),
            Self::String(text) => Number::parse(text),
            _ => None,
        };
        number.ok_or_else(|| self.mismatch("a number"))
    }

    /// A whole number, or a string that holds one.
    pub fn to_i64(&self) -> Result<i64, TypeError> {
        let int = self.to_number().ok().and_then(Number::as_i64);
        int.ok_or_else(|| self.mismatch("a whole number"))
    }

    /// A string, or a number or bool written out.
    pub fn to_text(&self) -> Result<String, TypeError> {
        match self {
            Self::String(text) => Ok(text.clone()),
            Self::Number(number) => Ok(number.to_string()),
            Self::Bool(bool) => Ok(bool.to_string()),
            _ => Err(self.mismatch("a string")),
        }
    }

    pub fn as_list(&self) -> Result<&[Value], TypeError> {
        match self {
            Self::List(items) => Ok(items),
            _ => Err(self.mismatch("a list")),
        }
    }

    pub fn as_object(&self) -> Result<&BTreeMap<String, Value>, TypeError> {
        match self {
            Self::Object(members) => Ok(members),
            _ => Err(self.mismatch("an object")),
        }
    }

    /// The error for finding this value where `expected`, such as "a duration", is needed.
    pub fn mismatch(&self, expected: &'static str) -> TypeError {
        let found = match self {
            Self::Null => "null".to_owned(),
            Self::Bool(bool) => bool.to_string(),
            Self::Number(number) => format!("the number {number}"),
            Self::String(text) => format!("the string \"{}\"", shorten(text, 40)),
            Self::List(_) => "a list".to_owned(),
            Self::Object(_) => "an object".to_owned(),
        };
        TypeError { expected, found }
    }

    pub fn to_json(&self) -> serde_json::Value {
        match self {
            Self::Null => serde_json::Value::Null,
            Self::Bool(bool) => (*bool).into(),
            Self::Number(number) => {
                number.as_i64().map_or_else(|| number.as_f64().into(), Into::into)
            }
            Self::String(text) => text.as_str().into(),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
            Self::Object(members) => {
                members.iter().map(|(key, value)| (key, value.to_json())).collect()
            }
        }
    }
}

impl From<serde_json::Value> for Value {
    fn from(json: serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Null => Self::Null,
            Json::Bool(bool) => bool.into(),
            Json::Number(number) => {
                Number::parse(&number.to_string()).map_or(Self::Null, Self::Number)
            }
            Json::String(text) => text.into(),
            Json::Array(items) => items.into_iter().map(Self::from).collect(),
            Json::Object(members) => {
                Self::Object(members.into_iter().map(|(key, json)| (key, json.into())).collect())
            }
        }
    }
}

impl From<bool> for Value {
    fn from(bool: bool) -> Self {
        Self::Bool(bool)
    }
}

impl From<i64> for Value {
    fn from(int: i64) -> Self {
        Self::Number(int.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::String(text)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.to_owned())
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}
