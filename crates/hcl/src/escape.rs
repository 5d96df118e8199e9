//! The backslash escapes of quoted strings, in both dialects and in JSON.

use std::str::Chars;

/// Resolves the escapes in the text between a string's quotes.
pub(crate) fn unescape(text: &str) -> Result<String, String> {
    let mut out = String::with_capacity(text.len());
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        if c != '\\' {
            out.push(c);
            continue;
        }
        let start: String = chars.clone().take(1).collect();
        let escaped = escape(&mut chars);
        out.push(
            escaped
                .ok_or_else(|| format!("invalid escape \\{start}; write a backslash as \\\\"))?,
        );
    }
    Ok(out)
}

fn escape(chars: &mut Chars) -> Option<char> {
    match chars.next()? {
        'a' => Some('\x07'),
        'b' => Some('\x08'),
        'f' => Some('\x0c'),
        'n' => Some('\n'),
        'r' => Some('\r'),
        't' => Some('\t'),
        'v' => Some('\x0b'),
        literal @ ('\\' | '"' | '/') => Some(literal),
        'x' => char::from_u32(hex(chars, 2)?),
        'U' => char::from_u32(hex(chars, 8)?),
        'u' => {
            let first = hex(chars, 4)?;
            char::from_u32(first).or_else(|| {
                // JSON writes a character beyond U+FFFF as two escapes.
                *chars = chars.as_str().strip_prefix("\\u")?.chars();
                char::decode_utf16([first as u16, hex(chars, 4)? as u16]).next()?.ok()
            })
        }
        _ => None,
    }
}

fn hex(chars: &mut Chars, digits: usize) -> Option<u32> {
    (0..digits).try_fold(0, |code, _| Some(code * 16 + chars.next()?.to_digit(16)?))
}
