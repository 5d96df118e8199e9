//! The lenient deserializer. An error gathers its path on the way out, so success pays nothing.

use std::iter::Enumerate;
use std::slice;

use serde::de::value::{BorrowedStrDeserializer, MapAccessDeserializer};
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value, map};

use crate::Error;

pub(crate) struct Reader<'a>(pub &'a Value);

impl Reader<'_> {
    fn whole<N: TryFrom<i128> + Into<i128>>(&self, least: N, most: N) -> Result<N, Error> {
        let number = self.0.as_i64().map(i128::from).or(self.0.as_u64().map(i128::from));
        // A whole number beyond 64 bits arrives as a float.
        let is_huge = || self.0.as_f64().is_some_and(|float| float.abs() >= i64::MAX as f64);
        if number.is_none() && !is_huge() {
            return Err(Error::mismatch("a whole number", self.0));
        }
        number.and_then(|number| N::try_from(number).ok()).ok_or_else(|| {
            let (least, most) = (least.into(), most.into());
            let is_negative = least == 0 && number.is_some_and(|number| number < 0);
            let note = if is_negative { " (not negative)" } else { "" };
            Error::mismatch(format_args!("a whole number from {least} to {most}{note}"), self.0)
        })
    }
}

macro_rules! whole_numbers {
    ($($method:ident $visit:ident $type:ty,)*) => {$(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
            visitor.$visit(self.whole(<$type>::MIN, <$type>::MAX)?)
        }
    )*};
}

impl<'a> de::Deserializer<'a> for Reader<'a> {
    type Error = Error;

    whole_numbers! {
        deserialize_i8 visit_i8 i8,
        deserialize_i16 visit_i16 i16,
        deserialize_i32 visit_i32 i32,
        deserialize_i64 visit_i64 i64,
        deserialize_u8 visit_u8 u8,
        deserialize_u16 visit_u16 u16,
        deserialize_u32 visit_u32 u32,
        deserialize_u64 visit_u64 u64,
    }

    serde::forward_to_deserialize_any! {
        <W: Visitor<'a>>
        f32 f64 char bytes byte_buf unit unit_struct tuple tuple_struct identifier
    }

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0 {
            Value::Null => visitor.visit_unit(),
            Value::Bool(flag) => visitor.visit_bool(*flag),
            Value::Number(number) => number.deserialize_any(visitor).map_err(de::Error::custom),
            Value::String(text) => visitor.visit_borrowed_str(text),
            Value::Array(items) => visitor.visit_seq(Items(items.iter().enumerate())),
            Value::Object(entries) => visitor.visit_map(Members::new(entries, None)),
        }
    }

    fn deserialize_bool<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        let flag = self.0.as_bool().ok_or_else(|| Error::mismatch("true or false", self.0))?;
        visitor.visit_bool(flag)
    }

    fn deserialize_str<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0 {
            Value::String(text) => visitor.visit_borrowed_str(text),
            // Only in a list or a map, where Go reads it as empty.
            Value::Null => visitor.visit_borrowed_str(""),
            other => Err(Error::mismatch("a string", other)),
        }
    }

    fn deserialize_string<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        _name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        let items = match self.0 {
            Value::Array(items) => items.as_slice(),
            // Go writes an empty list this way.
            Value::Null => &[],
            other => return Err(Error::mismatch("a list", other)),
        };
        visitor.visit_seq(Items(items.iter().enumerate()))
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_map(Members::new(object(self.0)?, None))
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_map(Members::new(object(self.0)?, Some(fields)))
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _name: &'static str,
        _variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.0 {
            Value::String(name) => visitor.visit_enum(BorrowedStrDeserializer::new(name)),
            Value::Object(entries) if entries.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(Members::new(entries, None)))
            }
            other => Err(Error::mismatch("a string", other)),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }
}

fn object(value: &Value) -> Result<&Map<String, Value>, Error> {
    value.as_object().ok_or_else(|| Error::mismatch("an object", value))
}

struct Items<'a>(Enumerate<slice::Iter<'a, Value>>);

impl<'a> SeqAccess<'a> for Items<'a> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'a>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let Some((index, item)) = self.0.next() else { return Ok(None) };
        seed.deserialize(Reader(item)).map(Some).map_err(|error| error.in_item(index))
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.0.len())
    }
}

/// The members of a struct or, without `fields`, the entries of a map.
struct Members<'a> {
    rest: map::Iter<'a>,
    fields: Option<&'static [&'static str]>,
    current: (&'a str, &'a Value),
}

impl<'a> Members<'a> {
    fn new(object: &'a Map<String, Value>, fields: Option<&'static [&'static str]>) -> Self {
        Self { rest: object.iter(), fields, current: ("", &Value::Null) }
    }

    fn next_wanted(&mut self) -> Option<(&'a str, &'a Value)> {
        let Some(fields) = self.fields else {
            return self.rest.next().map(|(key, value)| (key.as_str(), value));
        };
        self.rest.by_ref().filter(|(_, value)| !value.is_null()).find_map(|(key, value)| {
            fields.iter().find(|field| field.eq_ignore_ascii_case(key)).map(|field| (*field, value))
        })
    }
}

impl<'a> MapAccess<'a> for Members<'a> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'a>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let Some(member) = self.next_wanted() else { return Ok(None) };
        self.current = member;
        seed.deserialize(BorrowedStrDeserializer::new(member.0)).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value, Error> {
        let (key, value) = self.current;
        seed.deserialize(Reader(value)).map_err(|error| match self.fields {
            Some(_) => error.in_member(key),
            None => error.in_entry(key),
        })
    }
}
