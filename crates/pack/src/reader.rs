//! Hands tokens to serde.

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{
    DeserializeSeed, Deserializer, EnumAccess, Error as _, MapAccess, SeqAccess, VariantAccess,
    Visitor,
};

use crate::Error;
use crate::input::{Input, Token};

type Result<T> = std::result::Result<T, Error>;

macro_rules! scalars {
    ($($read:ident $visit:ident: $($method:ident)*,)*) => {$($(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
            visitor.$visit(self.$read()?)
        }
    )*)*};
}

impl<'a> Deserializer<'a> for &mut Input<'a> {
    type Error = Error;

    scalars! {
        flag visit_bool: deserialize_bool,
        unsigned visit_u64: deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64,
        signed visit_i64: deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64,
        float visit_f64: deserialize_f32 deserialize_f64,
        text visit_borrowed_str: deserialize_char deserialize_str deserialize_string deserialize_identifier,
        bytes visit_borrowed_bytes: deserialize_bytes deserialize_byte_buf,
    }

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.token()? {
            Token::Nil => visitor.visit_unit(),
            Token::Bool(flag) => visitor.visit_bool(flag),
            Token::Unsigned(number) => visitor.visit_u64(number),
            Token::Negative(number) => visitor.visit_i64(number),
            Token::Float(number) => visitor.visit_f64(number),
            Token::Text(text) => visitor.visit_borrowed_str(text),
            Token::Bytes(bytes) => visitor.visit_borrowed_bytes(bytes),
            Token::List(left) => Items::visit(self, left, |items| visitor.visit_seq(items)),
            Token::Map(left) => Items::visit(self, left, |items| visitor.visit_map(items)),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.skip()?;
        visitor.visit_unit()
    }

    fn deserialize_unit<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_ignored_any(visitor)
    }

    fn deserialize_unit_struct<V: Visitor<'a>>(self, _: &str, visitor: V) -> Result<V::Value> {
        self.deserialize_ignored_any(visitor)
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        if self.nil() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        let left = self.list()?;
        Items::visit(self, left, |items| visitor.visit_seq(items))
    }

    fn deserialize_tuple<V: Visitor<'a>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'a>>(
        self,
        _: &str,
        _: usize,
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        let left = self.map()?;
        Items::visit(self, left, |items| visitor.visit_map(items))
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'a>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        let (name, has_content) = self.variant()?;
        self.enter()?;
        let value = visitor.visit_enum(Variant { input: self, name, has_content })?;
        self.leave(0).map(|()| value)
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

/// What is left of a list or a map.
struct Items<'i, 'a> {
    input: &'i mut Input<'a>,
    left: u32,
}

impl<'i, 'a> Items<'i, 'a> {
    fn visit<T>(
        input: &'i mut Input<'a>,
        left: u32,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        input.enter()?;
        let mut items = Self { input, left };
        let value = read(&mut items)?;
        items.input.leave(items.left).map(|()| value)
    }
}

impl<'a> SeqAccess<'a> for Items<'_, 'a> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(left) = self.left.checked_sub(1) else { return Ok(None) };
        self.left = left;
        seed.deserialize(&mut *self.input).map(Some)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.input.remaining().min(self.left as usize))
    }
}

impl<'a> MapAccess<'a> for Items<'_, 'a> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.next_element_seed(seed)
    }

    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value> {
        seed.deserialize(&mut *self.input)
    }
}

struct Variant<'i, 'a> {
    input: &'i mut Input<'a>,
    name: &'a str,
    has_content: bool,
}

impl<'i, 'a> Variant<'i, 'a> {
    fn content(self) -> Result<&'i mut Input<'a>> {
        let name = self.name;
        self.has_content
            .then_some(self.input)
            .ok_or_else(|| Error::custom(format_args!("{name} has no content")))
    }
}

impl<'a> EnumAccess<'a> for Variant<'_, 'a> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'a>>(self, seed: S) -> Result<(S::Value, Self)> {
        Ok((seed.deserialize(BorrowedStrDeserializer::new(self.name))?, self))
    }
}

impl<'a> VariantAccess<'a> for Variant<'_, 'a> {
    type Error = Error;

    fn unit_variant(self) -> Result<()> {
        if self.has_content { self.input.skip() } else { Ok(()) }
    }

    fn newtype_variant_seed<S: DeserializeSeed<'a>>(self, seed: S) -> Result<S::Value> {
        seed.deserialize(self.content()?)
    }

    fn tuple_variant<V: Visitor<'a>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.content()?.deserialize_seq(visitor)
    }

    fn struct_variant<V: Visitor<'a>>(self, _: &[&str], visitor: V) -> Result<V::Value> {
        self.content()?.deserialize_map(visitor)
    }
}
