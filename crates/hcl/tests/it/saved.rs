//! Files as editors, shells and web pages leave them.

use decamp_hcl::{Source, hcl1};

use crate::evaluate;

fn read(bytes: &[u8]) -> Result<String, String> {
    Source::read("a", bytes).map(|source| source.text().to_owned()).map_err(|e| e.to_string())
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

#[test]
fn every_certain_encoding_and_line_end_gives_the_same_text() {
    let text = "# café 🚚\nv = 1\n";
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for bytes in [
        utf16(&windows, u16::to_le_bytes),
        utf16(&windows, u16::to_be_bytes),
        windows.into_bytes(),
        text.replace('\n', "\r").into_bytes(),
    ] {
        assert_eq!(read(&bytes).as_deref(), Ok(text));
    }
    assert_eq!(read(b"v = 1\r\n").as_deref(), Ok("v = 1\n"));
}

#[test]
fn any_other_encoding_is_refused_with_its_cause() {
    for (bytes, cause) in [
        (&b"a = 1\nb = \"caf\xe9\""[..], "line 2 holds the byte 0xe9"),
        (&utf16("a = 1", u16::to_le_bytes), "UTF-16 with no byte order mark"),
        (b"\xff\xfea\0b", "UTF-16 is damaged"),
        (b"\xff\xfe\0\0a\0\0\0", "UTF-32"),
    ] {
        let error = read(bytes).unwrap_err();
        assert!(error.contains(cause) && error.ends_with("save it as UTF-8"), "{error}");
    }
}

#[test]
fn both_dialects_name_what_pasting_has_left() {
    for (text, cause) in [
        ("v = “a”", "curly quote (U+201C)"),
        ("v = \"a”\n", "curly quote (U+201D)"),
        ("job “a” {}", "curly quote"),
        ("v = 'a'", "double quotes"),
        ("v = –1", "dash (U+2013)"),
        ("a = 1\n\u{feff}b = 2", "invisible character (U+FEFF)"),
        ("```hcl\nv = 1\n```", "Markdown"),
        ("// note\n{\"v\": 1}", "JSON has no comments"),
    ] {
        for error in [evaluate(text), hcl1::read(&Source::new("a", text))].map(Result::unwrap_err) {
            assert!(error.hint().is_some_and(|hint| hint.contains(cause)), "{error}");
        }
    }
    for (text, cause) in [
        ("a {\n\u{a0} b = 1\n}", "special space (U+00A0)"),
        (r#"v = "C:\Users""#, "backslash"),
        (r#"v = "\d+""#, "backslash"),
    ] {
        let error = evaluate(text).unwrap_err();
        assert!(error.hint().is_some_and(|hint| hint.contains(cause)), "{error}");
    }
}
