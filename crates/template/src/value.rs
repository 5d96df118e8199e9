//! The values of a template, which print as Go prints them.

use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

use jiff::Timestamp;
use serde_json::Value as Json;

/// The error is a message that quotes no value.
pub type Outcome<T> = Result<T, String>;
pub type Members = BTreeMap<Rc<str>, Value>;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    #[default]
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Rc<str>),
    List(Rc<[Value]>),
    Map(Rc<Members>),
    /// A struct: unlike with a map, to name a field that it lacks is always an error.
    Record(Rc<Members>),
    Item(Rc<Item>),
    Time(Timestamp),
}

/// One item of a Nomad variable, which stands for its value wherever text is wanted.
#[derive(Debug, PartialEq)]
pub struct Item {
    pub key: Rc<str>,
    pub value: Rc<str>,
    pub metadata: Value,
}

impl Value {
    pub fn map<K: Into<Rc<str>>>(members: impl IntoIterator<Item = (K, Self)>) -> Self {
        Self::Map(Rc::new(members.into_iter().map(|(key, it)| (key.into(), it)).collect()))
    }

    pub fn record<'a>(fields: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        Self::Record(Rc::new(fields.into_iter().map(|(key, it)| (key.into(), it)).collect()))
    }

    pub fn is_true(&self) -> bool {
        match self {
            Self::Nil => false,
            Self::Bool(it) => *it,
            Self::Int(it) => *it != 0,
            Self::Float(it) => *it != 0.0,
            Self::Text(it) => !it.is_empty(),
            Self::List(it) => !it.is_empty(),
            Self::Map(it) => !it.is_empty(),
            Self::Record(_) | Self::Item(_) | Self::Time(_) => true,
        }
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Nil => "nil",
            Self::Bool(_) => "a bool",
            Self::Int(_) => "an integer",
            Self::Float(_) => "a float",
            Self::Text(_) => "a string",
            Self::List(_) => "a list",
            Self::Map(_) => "a map",
            Self::Record(_) => "a struct",
            Self::Item(_) => "a variable's item",
            Self::Time(_) => "a time",
        }
    }

    pub fn mismatch(&self, wanted: &str) -> String {
        format!("expected {wanted}, not {}", self.kind())
    }

    pub fn text(&self) -> Outcome<&str> {
        match self {
            Self::Text(text) => Ok(text),
            Self::Item(item) => Ok(&item.value),
            _ => Err(self.mismatch("a string")),
        }
    }

    pub fn int(&self) -> Outcome<i64> {
        match self {
            Self::Int(it) => Ok(*it),
            _ => Err(self.mismatch("an integer")),
        }
    }

    pub fn count(&self) -> Outcome<usize> {
        usize::try_from(self.int()?).map_err(|_| "the number must not be negative".into())
    }

    pub fn float(&self) -> Outcome<f64> {
        match self {
            Self::Int(it) => Ok(*it as f64),
            Self::Float(it) => Ok(*it),
            _ => Err(self.mismatch("a number")),
        }
    }

    pub fn list(&self) -> Outcome<&[Self]> {
        match self {
            Self::List(items) => Ok(items),
            Self::Nil => Ok(&[]),
            _ => Err(self.mismatch("a list")),
        }
    }

    pub fn members(&self) -> Outcome<&Members> {
        match self {
            Self::Map(members) | Self::Record(members) => Ok(members),
            _ => Err(self.mismatch("a map")),
        }
    }

    /// Equality across the kinds that stand for each other.
    pub fn same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Int(a), Self::Float(b)) | (Self::Float(b), Self::Int(a)) => *a as f64 == *b,
            (Self::Item(a), Self::Text(b)) | (Self::Text(b), Self::Item(a)) => a.value == *b,
            (Self::Item(a), Self::Item(b)) => a.value == b.value,
            _ => self == other,
        }
    }

    /// Go reads every number of a JSON document as a float.
    pub fn from_json(json: &Json, all_floats: bool) -> Self {
        let inner = |json| Self::from_json(json, all_floats);
        match json {
            Json::Null => Self::Nil,
            Json::Bool(it) => Self::Bool(*it),
            Json::Number(it) => match it.as_i64() {
                Some(int) if !all_floats => Self::Int(int),
                _ => Self::Float(it.as_f64().unwrap_or_default()),
            },
            Json::String(it) => it.as_str().into(),
            Json::Array(items) => items.iter().map(inner).collect(),
            Json::Object(all) => Self::map(all.iter().map(|(key, it)| (key.as_str(), inner(it)))),
        }
    }

    pub fn to_json(&self) -> Json {
        match self {
            Self::Nil => Json::Null,
            Self::Bool(it) => (*it).into(),
            Self::Int(it) => (*it).into(),
            Self::Float(it) if it.fract() == 0.0 && it.abs() < 1e18 => (*it as i64).into(),
            Self::Float(it) => (*it).into(),
            Self::Text(it) => it.as_ref().into(),
            Self::Item(it) => it.value.as_ref().into(),
            Self::Time(it) => it.to_string().into(),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
            Self::Map(all) | Self::Record(all) => {
                all.iter().map(|(key, it)| (key.to_string(), it.to_json())).collect()
            }
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gap = |index| if index == 0 { "" } else { " " };
        match self {
            Self::Nil => f.write_str("<nil>"),
            Self::Bool(it) => write!(f, "{it}"),
            Self::Int(it) => write!(f, "{it}"),
            Self::Float(it) if *it == 0.0 || (1e-4..1e6).contains(&it.abs()) => write!(f, "{it}"),
            Self::Float(it) => f.write_str(&with_long_exponent(format!("{it:e}"))),
            Self::Text(it) => f.write_str(it),
            Self::Item(it) => f.write_str(&it.value),
            Self::Time(it) => write!(f, "{} +0000 UTC", it.strftime("%F %T%.f")),
            Self::List(items) => {
                f.write_str("[")?;
                items.iter().enumerate().try_for_each(|(n, it)| write!(f, "{}{it}", gap(n)))?;
                f.write_str("]")
            }
            // A variable's metadata prints as its path.
            Self::Record(fields) if fields.contains_key("Path") => write!(f, "{}", fields["Path"]),
            Self::Map(all) | Self::Record(all) => {
                f.write_str("map[")?;
                for (n, (key, it)) in all.iter().enumerate() {
                    write!(f, "{}{key}:{it}", gap(n))?;
                }
                f.write_str("]")
            }
        }
    }
}

/// Turns Rust's `1e6` into Go's `1e+06`.
pub fn with_long_exponent(text: String) -> String {
    let Some((digits, exponent)) = text.split_once('e') else { return text };
    format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap_or_default())
}

impl From<bool> for Value {
    fn from(it: bool) -> Self {
        Self::Bool(it)
    }
}

impl From<i64> for Value {
    fn from(it: i64) -> Self {
        Self::Int(it)
    }
}

impl From<&str> for Value {
    fn from(it: &str) -> Self {
        Self::Text(it.into())
    }
}

impl From<String> for Value {
    fn from(it: String) -> Self {
        Self::Text(it.into())
    }
}

impl<T: Into<Self>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}
