//! Type constraints, such as `list(object({ port = number }))`.

use std::collections::{BTreeMap, BTreeSet};

use hcl_edit::expr::{Expression, ObjectKey};

use super::fault::{Fault, Outcome};
use super::unify;
use crate::Value;

#[derive(Debug)]
pub(super) enum Type {
    Any,
    Bool,
    Number,
    String,
    List(Box<Type>),
    Set(Box<Type>),
    Map(Box<Type>),
    Tuple(Vec<Type>),
    /// A list whose elements keep their own types.
    AnyTuple,
    Object(BTreeMap<String, Type>),
}

impl Type {
    pub fn read(expression: &Expression) -> Outcome<Self> {
        let invalid = || {
            Fault::new("invalid type").at(expression).with_hint(
                "the types are string, number, bool, any, list(…), set(…), map(…), tuple([…]) and object({…}), without quotes",
            )
        };
        let (name, argument) = match expression {
            Expression::Variable(name) => (name.as_str(), None),
            Expression::FuncCall(call) if call.args.len() == 1 => {
                (call.name.name.as_str(), call.args.get(0))
            }
            _ => return Err(invalid()),
        };
        Ok(match (name, argument) {
            ("any", None) => Self::Any,
            ("bool", None) => Self::Bool,
            ("number", None) => Self::Number,
            ("string", None) => Self::String,
            ("list", Some(element)) => Self::List(Self::read(element)?.into()),
            ("set", Some(element)) => Self::Set(Self::read(element)?.into()),
            ("map", Some(element)) => Self::Map(Self::read(element)?.into()),
            ("tuple", Some(Expression::Array(items))) => {
                Self::Tuple(items.iter().map(Self::read).collect::<Outcome<_>>()?)
            }
            ("object", Some(Expression::Object(members))) => {
                let members = members.iter().map(|(key, member)| match key {
                    ObjectKey::Ident(name) => {
                        Ok((name.as_str().to_owned(), Self::read(member.expr())?))
                    }
                    ObjectKey::Expression(_) => Err(invalid()),
                });
                Self::Object(members.collect::<Outcome<_>>()?)
            }
            _ => return Err(invalid()),
        })
    }

    /// The type of a variable that has a default and declares none.
    pub fn implied_by(default: &Value) -> Self {
        match default {
            Value::Null => Self::Any,
            Value::Bool(_) => Self::Bool,
            Value::Number(_) => Self::Number,
            Value::String(_) => Self::String,
            Value::List(_) => Self::AnyTuple,
            Value::Object(_) => Self::Map(Self::Any.into()),
        }
    }

    /// Whether `-var` and the environment give a value of this type as plain text, not as HCL.
    pub fn is_plain(&self) -> bool {
        matches!(self, Self::Any | Self::Bool | Self::Number | Self::String)
    }

    pub fn convert(&self, value: Value) -> Outcome<Value> {
        match (self, value) {
            (Self::Any, value)
            | (Self::AnyTuple, value @ Value::List(_))
            | (_, value @ Value::Null) => Ok(value),
            (Self::Bool, value) => Ok(value.to_bool()?.into()),
            (Self::Number, value) => Ok(Value::Number(value.to_number()?)),
            (Self::String, value) => Ok(value.to_text()?.into()),
            (Self::List(kind), Value::List(items)) => kind.elements(items).map(Value::List),
            (Self::Set(kind), Value::List(items)) => {
                Ok(BTreeSet::from_iter(kind.elements(items)?).into_iter().collect())
            }
            (Self::Tuple(kinds), Value::List(items)) if kinds.len() == items.len() => {
                kinds.iter().zip(items).map(|(kind, item)| kind.convert(item)).collect()
            }
            (Self::Tuple(kinds), Value::List(items)) => {
                Err(Fault::new(format!("expected {} elements, found {}", kinds.len(), items.len())))
            }
            (Self::Map(kind), Value::Object(members)) => {
                let members = members.into_iter().map(|(key, value)| kind.member(key, value));
                members.collect::<Outcome<_>>().map(Value::Object)
            }
            (Self::Object(kinds), Value::Object(mut given)) => {
                let members = kinds.iter().map(|(key, kind)| match given.remove_entry(key) {
                    Some((key, value)) => kind.member(key, value),
                    None => Err(Fault::new(format!("the key \"{key}\" is missing"))),
                });
                members.collect::<Outcome<_>>().map(Value::Object)
            }
            (Self::Map(_) | Self::Object(_), other) => Err(other.mismatch("an object").into()),
            (Self::List(_) | Self::Set(_) | Self::Tuple(_) | Self::AnyTuple, other) => {
                Err(other.mismatch("a list").into())
            }
        }
    }

    fn elements(&self, items: Vec<Value>) -> Outcome<Vec<Value>> {
        items
            .into_iter()
            .map(|item| self.convert(item))
            .collect::<Outcome<_>>()
            .map(unify::elements)
    }

    fn member(&self, key: String, value: Value) -> Outcome<(String, Value)> {
        let value = self.convert(value).map_err(|fault| fault.during(&key))?;
        Ok((key, value))
    }
}
