//! MessagePack with field names, so that a value still decodes after a field is added or dropped.
//!
//! rmp-serde writes it. Its reader compiles every kind of value for every type, which for ours is
//! megabytes of code; the one here compiles only the kind that a type asks for.

mod input;
mod reader;

use std::{fmt, io};

use serde::{Deserialize, Serialize};

use self::input::Input;

/// Why a value could not be encoded or decoded.
#[derive(Clone, Debug)]
// One pointer wide, which keeps every `Result` of the reader small.
#[expect(clippy::box_collection)]
pub struct Error(Box<String>);

/// Adds the value to the end of `bytes`.
pub fn append(bytes: &mut Vec<u8>, value: &impl Serialize) -> Result<(), Error> {
    rmp_serde::encode::write_named(bytes, value).map_err(serde::de::Error::custom)
}

pub fn to_vec(value: &impl Serialize) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::with_capacity(128);
    append(&mut bytes, value).map(|()| bytes)
}

/// Decodes the value at the start of `bytes`.
pub fn from_slice<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, Error> {
    T::deserialize(&mut Input::new(bytes))
}

impl serde::de::Error for Error {
    #[cold]
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self(Box::new(message.to_string()))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::new(io::ErrorKind::InvalidData, error)
    }
}
