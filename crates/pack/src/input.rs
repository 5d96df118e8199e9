//! Cuts bytes into tokens. Nothing here is generic, so it is compiled once.

use rmp::Marker;
use serde::de::Error as _;

use crate::Error;

/// Twice what a request may nest, and far less than would overflow a stack.
const MAX_DEPTH: u32 = 128;

pub(crate) enum Token<'a> {
    Nil,
    Bool(bool),
    Unsigned(u64),
    Negative(i64),
    Float(f64),
    Text(&'a str),
    Bytes(&'a [u8]),
    /// This many values follow.
    List(u32),
    /// This many keys follow, each with its value.
    Map(u32),
}

pub(crate) struct Input<'a> {
    rest: &'a [u8],
    depth: u32,
}

macro_rules! expect {
    ($($name:ident $kind:literal $variant:ident $type:ty,)*) => {$(
        pub fn $name(&mut self) -> Result<$type, Error> {
            match self.token()? {
                Token::$variant(value) => Ok(value),
                _ => Err(Error::custom(concat!("expected ", $kind))),
            }
        }
    )*};
}

impl<'a> Input<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, depth: 0 }
    }

    fn take(&mut self, length: usize) -> Result<&'a [u8], Error> {
        self.rest.split_off(..length).ok_or_else(|| Error::custom("it ends too soon"))
    }

    /// A big-endian number of this many bytes.
    fn number(&mut self, width: usize) -> Result<u64, Error> {
        Ok(self.take(width)?.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    fn integer(&mut self, width: usize) -> Result<Token<'a>, Error> {
        let unused = 64 - 8 * width;
        let number = (self.number(width)? << unused).cast_signed() >> unused;
        Ok(u64::try_from(number).map_or(Token::Negative(number), Token::Unsigned))
    }

    /// Bytes, after a length of this width.
    fn sized(&mut self, width: usize) -> Result<&'a [u8], Error> {
        let length = self.number(width)?;
        self.take(length as usize)
    }

    pub fn token(&mut self) -> Result<Token<'a>, Error> {
        let text = |bytes| str::from_utf8(bytes).map(Token::Text).map_err(Error::custom);
        Ok(match Marker::from_u8(self.take(1)?[0]) {
            Marker::Null => Token::Nil,
            Marker::True => Token::Bool(true),
            Marker::False => Token::Bool(false),
            Marker::FixPos(number) => Token::Unsigned(number.into()),
            Marker::U8 => Token::Unsigned(self.number(1)?),
            Marker::U16 => Token::Unsigned(self.number(2)?),
            Marker::U32 => Token::Unsigned(self.number(4)?),
            Marker::U64 => Token::Unsigned(self.number(8)?),
            Marker::FixNeg(number) => Token::Negative(number.into()),
            Marker::I8 => self.integer(1)?,
            Marker::I16 => self.integer(2)?,
            Marker::I32 => self.integer(4)?,
            Marker::I64 => self.integer(8)?,
            Marker::F32 => Token::Float(f32::from_bits(self.number(4)? as u32).into()),
            Marker::F64 => Token::Float(f64::from_bits(self.number(8)?)),
            Marker::FixStr(length) => text(self.take(length.into())?)?,
            Marker::Str8 => text(self.sized(1)?)?,
            Marker::Str16 => text(self.sized(2)?)?,
            Marker::Str32 => text(self.sized(4)?)?,
            Marker::Bin8 => Token::Bytes(self.sized(1)?),
            Marker::Bin16 => Token::Bytes(self.sized(2)?),
            Marker::Bin32 => Token::Bytes(self.sized(4)?),
            Marker::FixArray(length) => Token::List(length.into()),
            Marker::Array16 => Token::List(self.number(2)? as u32),
            Marker::Array32 => Token::List(self.number(4)? as u32),
            Marker::FixMap(length) => Token::Map(length.into()),
            Marker::Map16 => Token::Map(self.number(2)? as u32),
            Marker::Map32 => Token::Map(self.number(4)? as u32),
            other => return Err(Error::custom(format_args!("{other:?} is never written"))),
        })
    }

    expect! {
        flag "true or false" Bool bool,
        unsigned "a whole number that is not negative" Unsigned u64,
        float "a float" Float f64,
        text "a string" Text &'a str,
        bytes "bytes" Bytes &'a [u8],
        list "a list" List u32,
        map "a map" Map u32,
    }

    pub fn signed(&mut self) -> Result<i64, Error> {
        match self.token()? {
            Token::Negative(number) => Ok(number),
            Token::Unsigned(number) => number.try_into().map_err(Error::custom),
            _ => Err(Error::custom("expected a whole number")),
        }
    }

    /// Takes a nil, if that is next.
    pub fn nil(&mut self) -> bool {
        let rest = self.rest.strip_prefix(&[Marker::Null.to_u8()]);
        rest.inspect(|rest| self.rest = rest).is_some()
    }

    /// The name of a variant, and whether its content follows.
    pub fn variant(&mut self) -> Result<(&'a str, bool), Error> {
        match self.token()? {
            Token::Text(name) => Ok((name, false)),
            Token::Map(1) => Ok((self.text()?, true)),
            _ => Err(Error::custom("expected a variant")),
        }
    }

    pub fn skip(&mut self) -> Result<(), Error> {
        let mut left = 1_u64;
        while left > 0 {
            left = (left - 1).saturating_add(match self.token()? {
                Token::List(length) => length.into(),
                Token::Map(length) => 2 * u64::from(length),
                _ => 0,
            });
        }
        Ok(())
    }

    /// No more values than this can follow, whatever a length announces.
    pub fn remaining(&self) -> usize {
        self.rest.len()
    }

    pub fn enter(&mut self) -> Result<(), Error> {
        self.depth += 1;
        match self.depth {
            ..=MAX_DEPTH => Ok(()),
            _ => Err(Error::custom(format_args!("it nests more than {MAX_DEPTH} deep"))),
        }
    }

    /// Ends a list, map or variant, of whose items `unread` were not asked for.
    pub fn leave(&mut self, unread: u32) -> Result<(), Error> {
        self.depth -= 1;
        if unread == 0 { Ok(()) } else { Err(Error::custom("a list or map is too long")) }
    }
}
