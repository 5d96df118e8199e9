//! Writes compact JSON into memory, byte for byte as serde_json does.
//!
//! Most of a reply is names, ids and numbers. So a string is tested as a whole, and only one that
//! needs an escape is left to serde_json.

use std::fmt::Display;
use std::io::Write;

use serde::ser::{self, Error as _, Impossible, Serialize};
use serde_json::{Error, Result};

/// Adds the value to the end of `text`.
pub fn append(text: &mut Vec<u8>, value: &impl Serialize) -> Result<()> {
    value.serialize(Writer(text))
}

struct Writer<'a>(&'a mut Vec<u8>);

impl<'a> Writer<'a> {
    #[inline]
    fn raw(self, text: &str) -> Result<()> {
        self.0.extend_from_slice(text.as_bytes());
        Ok(())
    }

    fn open(self, bracket: u8, closing: &'static str) -> Result<Items<'a>> {
        self.0.push(bracket);
        Ok(Items { text: self.0, closing })
    }

    /// Begins the object whose only member is a variant.
    fn variant(self, name: &str) -> Result<Self> {
        self.0.push(b'{');
        string(self.0, name)?;
        self.0.push(b':');
        Ok(self)
    }
}

/// Tests eight bytes at a time. The last eight overlap those before.
fn needs_escape(bytes: &[u8]) -> bool {
    const ONES: u64 = u64::MAX / 0xff;
    let below = |word: u64, byte: u8| word.wrapping_sub(ONES * u64::from(byte)) & !word;
    let equal = |word: u64, byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
    let has_any = |word: &[u8; 8]| {
        let word = u64::from_ne_bytes(*word);
        (below(word, b' ') | equal(word, b'"') | equal(word, b'\\')) & (ONES << 7) != 0
    };
    match bytes.last_chunk() {
        Some(last) => has_any(last) || bytes.as_chunks().0.iter().any(has_any),
        None => bytes.iter().any(|byte| matches!(byte, ..b' ' | b'"' | b'\\')),
    }
}

fn string(text: &mut Vec<u8>, value: &str) -> Result<()> {
    if needs_escape(value.as_bytes()) {
        return serde_json::to_writer(text, value);
    }
    text.reserve(value.len() + 2);
    text.push(b'"');
    text.extend_from_slice(value.as_bytes());
    text.push(b'"');
    Ok(())
}

macro_rules! by_serde_json {
    ($($method:ident $type:ty,)*) => {$(
        fn $method(self, value: $type) -> Result<()> {
            serde_json::to_writer(self.0, &value)
        }
    )*};
}

impl<'a> ser::Serializer for Writer<'a> {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Items<'a>;
    type SerializeTuple = Items<'a>;
    type SerializeTupleStruct = Impossible<(), Error>;
    type SerializeTupleVariant = Impossible<(), Error>;
    type SerializeMap = Items<'a>;
    type SerializeStruct = Items<'a>;
    type SerializeStructVariant = Items<'a>;

    by_serde_json! {
        serialize_bool bool, serialize_char char, serialize_bytes &[u8],
        serialize_i8 i8, serialize_i16 i16, serialize_i32 i32, serialize_i64 i64,
        serialize_u8 u8, serialize_u16 u16, serialize_u32 u32, serialize_u64 u64,
        serialize_f32 f32, serialize_f64 f64,
    }

    #[inline]
    fn serialize_str(self, value: &str) -> Result<()> {
        string(self.0, value)
    }

    fn collect_str<T: Display + ?Sized>(self, value: &T) -> Result<()> {
        let start = self.0.len();
        write!(self.0, "\"{value}").map_err(Error::io)?;
        if needs_escape(&self.0[start + 1..]) {
            self.0.truncate(start);
            return string(self.0, &value.to_string());
        }
        self.raw("\"")
    }

    fn serialize_none(self) -> Result<()> {
        self.raw("null")
    }

    fn serialize_unit(self) -> Result<()> {
        self.raw("null")
    }

    fn serialize_unit_struct(self, _: &str) -> Result<()> {
        self.raw("null")
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<()> {
        value.serialize(self)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Result<()> {
        value.serialize(self)
    }

    fn serialize_unit_variant(self, _: &str, _: u32, name: &str) -> Result<()> {
        string(self.0, name)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        _: u32,
        name: &str,
        value: &T,
    ) -> Result<()> {
        let Self(text) = self.variant(name)?;
        append(text, &value)?;
        Self(text).raw("}")
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Items<'a>> {
        self.open(b'[', "]")
    }

    fn serialize_tuple(self, _: usize) -> Result<Items<'a>> {
        self.open(b'[', "]")
    }

    fn serialize_tuple_struct(self, name: &str, _: usize) -> Result<Impossible<(), Error>> {
        Err(Error::custom(format_args!("the members of {name} have no names")))
    }

    fn serialize_tuple_variant(
        self,
        _: &str,
        _: u32,
        name: &str,
        length: usize,
    ) -> Result<Impossible<(), Error>> {
        Err(Error::custom(format_args!("the {length} members of {name} have no names")))
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Items<'a>> {
        self.open(b'{', "}")
    }

    fn serialize_struct(self, _: &str, _: usize) -> Result<Items<'a>> {
        self.open(b'{', "}")
    }

    fn serialize_struct_variant(self, _: &str, _: u32, name: &str, _: usize) -> Result<Items<'a>> {
        self.variant(name)?.open(b'{', "}}")
    }
}

/// A list or an object. Each item ends in a comma, and the last one's is taken back.
struct Items<'a> {
    text: &'a mut Vec<u8>,
    closing: &'static str,
}

impl Items<'_> {
    #[inline]
    fn item<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        value.serialize(Writer(self.text))?;
        self.text.push(b',');
        Ok(())
    }

    #[inline]
    fn key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        let start = self.text.len();
        key.serialize(Writer(self.text))?;
        if self.text[start] != b'"' {
            quote_number(self.text, start)?;
        }
        self.text.push(b':');
        Ok(())
    }

    /// A field's name is written in the source, and needs no escape.
    #[inline]
    fn name(&mut self, name: &'static str) {
        debug_assert!(!needs_escape(name.as_bytes()));
        self.text.reserve(name.len() + 3);
        self.text.push(b'"');
        self.text.extend_from_slice(name.as_bytes());
        self.text.extend_from_slice(b"\":");
    }

    fn close(self) -> Result<()> {
        self.text.pop_if(|last| *last == b',');
        Writer(self.text).raw(self.closing)
    }
}

fn quote_number(text: &mut Vec<u8>, start: usize) -> Result<()> {
    if !matches!(text[start], b'-' | b'0'..=b'9') {
        return Err(Error::custom("a key must be a string or a number"));
    }
    text.insert(start, b'"');
    text.push(b'"');
    Ok(())
}

macro_rules! items {
    ($($trait:ident { $($method:ident($($name:ident)?) $write:ident,)* })*) => {$(
        impl ser::$trait for Items<'_> {
            type Ok = ();
            type Error = Error;

            $(#[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? value: &T) -> Result<()> {
                $(self.name($name);)?
                self.$write(value)
            })*

            fn end(self) -> Result<()> {
                self.close()
            }
        }
    )*};
}

items! {
    SerializeSeq { serialize_element() item, }
    SerializeTuple { serialize_element() item, }
    SerializeMap { serialize_key() key, serialize_value() item, }
    SerializeStruct { serialize_field(name) item, }
    SerializeStructVariant { serialize_field(name) item, }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde::Serialize;
    use serde_json::json;

    #[derive(Serialize)]
    enum Shape {
        Unit,
        Wrapped(Option<f64>),
        Record { by_number: BTreeMap<i32, (char, ())>, empty: [u8; 0] },
    }

    #[test]
    fn it_writes_what_serde_json_writes() {
        let around = |odd| {
            (0..40)
                .map(move |at| format!("{}{odd}{}", " ".repeat(at % 20), "#".repeat(at / 20 * 9)))
        };
        let texts = Vec::from_iter(('\0'..='\u{100}').flat_map(around));
        let by_number = BTreeMap::from([(-1, (',', ())), (2, ('"', ()))]);
        let value = (
            json!({"": {}, "a\"b": [[], [null], {"x": ","}], "n": [u64::MAX, -1, 0.5, true]}),
            [Shape::Unit, Shape::Wrapped(Some(f64::NAN)), Shape::Record { by_number, empty: [] }],
            texts,
            [format_args!("{}", 1.5), format_args!("{:?}", "quoted")],
        );
        let mut text = Vec::new();
        super::append(&mut text, &value).unwrap();
        assert_eq!(String::from_utf8(text).unwrap(), serde_json::to_string(&value).unwrap());
        assert!(super::append(&mut Vec::new(), &BTreeMap::from([([1], 1)])).is_err());
    }
}
