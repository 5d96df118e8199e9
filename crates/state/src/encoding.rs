//! The bytes of entries and snapshots: a format number, and then items end to end.
//!
//! An item is a big-endian `u32` length and MessagePack with field names. The length lets each be
//! decoded from a slice, where a name costs no copy.

use std::io::{self, Read};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::FORMAT;

const PREFIX: usize = size_of::<u32>();

pub(crate) fn begin(format: u32) -> io::Result<Vec<u8>> {
    decamp_pack::to_vec(&format).map_err(io::Error::other)
}

pub(crate) fn write_item(to: &mut Vec<u8>, item: &impl Serialize) -> io::Result<()> {
    let start = to.len();
    to.extend([0; PREFIX]);
    decamp_pack::append(to, item).map_err(io::Error::other)?;
    let length = u32::try_from(to.len() - start - PREFIX).map_err(io::Error::other)?;
    to[start..start + PREFIX].copy_from_slice(&length.to_be_bytes());
    Ok(())
}

pub(crate) fn read_format(from: &mut dyn Read) -> io::Result<()> {
    // MessagePack writes a number below 128 as that byte.
    let mut format = [0];
    from.read_exact(&mut format).map_err(invalid)?;
    match u32::from(format[0]) {
        1..=FORMAT => Ok(()),
        other => Err(invalid(format!(
            "the cluster's state is in format {other}, and this version of Decamp reads formats \
             up to {FORMAT}; run a newer version"
        ))),
    }
}

/// `buffer` grows with what arrives, not with what is announced.
pub(crate) fn read_item<T: DeserializeOwned>(
    from: &mut dyn Read,
    buffer: &mut Vec<u8>,
) -> io::Result<T> {
    let cut_short = || invalid("it ends too soon");
    let mut prefix = [0; PREFIX];
    from.read_exact(&mut prefix).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => cut_short(),
        _ => error,
    })?;
    let length = u32::from_be_bytes(prefix);
    buffer.clear();
    if from.take(length.into()).read_to_end(buffer)? < length as usize {
        return Err(cut_short());
    }
    Ok(decamp_pack::from_slice(buffer)?)
}

fn invalid(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}
