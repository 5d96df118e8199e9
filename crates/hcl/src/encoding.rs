//! A file's bytes to its text, however an editor or a shell has saved it.

use std::io::{self, Read};

use crate::Source;
use crate::limits::{MAX_SOURCE_BYTES, MIB};

impl Source {
    /// Reads UTF-8, or UTF-16 with a byte order mark, which is what `>` writes in PowerShell.
    /// Any other encoding would be a guess, so it is refused.
    pub fn read(name: impl Into<String>, from: impl Read) -> io::Result<Self> {
        let mut bytes = Vec::new();
        from.take(MAX_SOURCE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        if bytes.len() > MAX_SOURCE_BYTES {
            let mib = MAX_SOURCE_BYTES / MIB;
            return Err(io::Error::other(format!("it is larger than the limit of {mib} MiB")));
        }
        let text = decode(&bytes).map_err(|cause| {
            io::Error::new(io::ErrorKind::InvalidData, format!("{cause}; save it as UTF-8"))
        })?;
        // With nothing but CR between its lines, a file would end at its first comment.
        let only_cr = !text.contains('\n');
        Ok(Self::new(name, if only_cr { text.replace('\r', "\n") } else { text }))
    }
}

fn decode(bytes: &[u8]) -> Result<String, String> {
    match bytes {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => Err("it is in UTF-32".into()),
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0, 1..=0x7f, ..] | [1..=0x7f, 0, ..] => {
            Err("it looks like UTF-16 with no byte order mark".into())
        }
        _ => str::from_utf8(bytes).map(str::to_owned).map_err(|error| {
            let (valid, rest) = bytes.split_at(error.valid_up_to());
            let line = valid.iter().filter(|&&byte| byte == b'\n').count() + 1;
            format!("line {line} holds the byte {:#04x}, which is not UTF-8", rest[0])
        }),
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, String> {
    let (pairs, odd) = bytes.as_chunks();
    let text: Result<String, _> = char::decode_utf16(pairs.iter().copied().map(unit)).collect();
    text.ok().filter(|_| odd.is_empty()).ok_or_else(|| "its UTF-16 is damaged".into())
}
