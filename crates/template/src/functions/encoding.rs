//! Base64, digests, and documents in JSON, YAML and TOML.

use base64::Engine;
use base64::engine::GeneralPurpose;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use hmac::{Hmac, Mac};
use md5::Md5;
use serde_json::{Map, Value as Json};
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};

use super::{Function, function};
use crate::budget::fits;
use crate::value::{Outcome, Value};

pub const FUNCTIONS: &[Function] = &[
    function("base64Encode sprig_b64enc", 1..=1, |_, a| Ok(STANDARD.encode(a[0].text()?).into())),
    function("base64URLEncode", 1..=1, |_, a| Ok(URL_SAFE.encode(a[0].text()?).into())),
    function("base64Decode sprig_b64dec", 1..=1, |_, a| decode(&STANDARD, &a[0])),
    function("base64URLDecode", 1..=1, |_, a| decode(&URL_SAFE, &a[0])),
    function("md5sum", 1..=1, |_, a| digest::<Md5>(&a[0])),
    function("sprig_sha1sum", 1..=1, |_, a| digest::<Sha1>(&a[0])),
    function("sha256Hex sprig_sha256sum", 1..=1, |_, a| digest::<Sha256>(&a[0])),
    function("sprig_sha512sum", 1..=1, |_, a| digest::<Sha512>(&a[0])),
    function("hmacSHA256Hex", 2..=2, |_, a| {
        let mac = Hmac::<Sha256>::new_from_slice(a[1].text()?.as_bytes());
        let mac = mac.map_err(|error| error.to_string())?.chain_update(a[0].text()?);
        Ok(hex(mac.finalize().into_bytes()).into())
    }),
    function("toJSON sprig_toJson", 1..=1, |_, a| Ok(escape(&a[0].to_json().to_string()))),
    function("toJSONPretty sprig_toPrettyJson", 1..=1, |_, a| {
        Ok(escape(&format!("{:#}", a[0].to_json())))
    }),
    function("toUnescapedJSON sprig_toRawJson", 1..=1, |_, a| {
        Ok(a[0].to_json().to_string().into())
    }),
    function("toUnescapedJSONPretty", 1..=1, |_, a| Ok(format!("{:#}", a[0].to_json()).into())),
    function("parseJSON sprig_fromJson", 1..=1, |_, a| match document(&a[0])? {
        "" => Ok(Value::Map(Default::default())),
        text => match serde_json::from_str(text) {
            Ok(json) => Ok(Value::from_json(&json, true)),
            Err(error) => Err(format!("the text is not JSON: {error}")),
        },
    }),
    function("parseYAML", 1..=1, |_, a| match document(&a[0])? {
        "" => Ok(Value::Map(Default::default())),
        text => {
            let value = decamp_hcl::hcl2::read_yaml(text).ok_or("the text is not YAML")?;
            Ok(Value::from_json(&value.to_json(), false))
        }
    }),
    function("toYAML", 1..=1, |_, a| Ok(yaml(&a[0].to_json(), "").into())),
    function("toTOML", 1..=1, |_, a| match a[0].to_json() {
        Json::Object(table) => Ok(toml(&table, "", "")?.trim().into()),
        _ => Err(a[0].mismatch("a map")),
    }),
];

pub fn hex(bytes: impl AsRef<[u8]>) -> String {
    bytes.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

fn digest<D: Digest>(text: &Value) -> Outcome<Value> {
    Ok(hex(D::digest(text.text()?)).into())
}

fn decode(engine: &GeneralPurpose, text: &Value) -> Outcome<Value> {
    let bytes = engine.decode(text.text()?.replace(['\r', '\n'], ""));
    let text = String::from_utf8(bytes.map_err(|_| "the text is not base64")?);
    Ok(text.map_err(|_| "the result is not UTF-8, and Decamp renders only text")?.into())
}

/// A document takes many times its size once it is read.
fn document(text: &Value) -> Outcome<&str> {
    let text = text.text()?;
    fits(text.len() * 8).map(|()| text)
}

/// Go keeps HTML's characters out of JSON.
fn escape(json: &str) -> Value {
    let mut escaped = String::new();
    for c in json.chars() {
        match c {
            '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => escaped += &format!("\\u{:04x}", c as u32),
            _ => escaped.push(c),
        }
    }
    escaped.into()
}

/// `margin` goes before every line but the first.
fn yaml(json: &Json, margin: &str) -> String {
    let inner = format!("{margin}  ");
    let lines: Vec<_> = match json {
        Json::Array(items) if !items.is_empty() => {
            items.iter().map(|item| format!("- {}", yaml(item, &inner))).collect()
        }
        Json::Object(members) if !members.is_empty() => {
            let member = |(key, value): (&String, &Json)| {
                let key = yaml_string(key);
                match value {
                    Json::Array(it) if !it.is_empty() => {
                        format!("{key}:\n{margin}{}", yaml(value, margin))
                    }
                    Json::Object(it) if !it.is_empty() => {
                        format!("{key}:\n{inner}{}", yaml(value, &inner))
                    }
                    _ => format!("{key}: {}", yaml(value, margin)),
                }
            };
            members.iter().map(member).collect()
        }
        Json::String(text) => return yaml_string(text),
        other => return other.to_string(),
    };
    lines.join(&format!("\n{margin}"))
}

/// Bare only if it reads back as the same string.
fn yaml_string(text: &str) -> String {
    let is_simple = text.len() < 1024
        && text.starts_with(|c: char| c.is_alphanumeric() || "/_".contains(c))
        && text.chars().all(|c| c.is_alphanumeric() || " _-./:@=+,".contains(c))
        && !text.chars().all(|c| c.is_ascii_digit() || "_-:".contains(c));
    if is_simple && decamp_hcl::hcl2::read_yaml(text).is_some_and(|it| it.to_json() == text) {
        return text.into();
    }
    Json::from(text).to_string()
}

fn toml(table: &Map<String, Json>, path: &str, margin: &str) -> Outcome<String> {
    let (mut plain, mut sections) = (String::new(), String::new());
    for (key, value) in table {
        let (key, inner) = (toml_key(key), format!("{margin}  "));
        let (brackets, tables) = match value {
            Json::Null => continue,
            Json::Object(table) => (1, vec![table]),
            Json::Array(items) if !items.is_empty() && items.iter().all(Json::is_object) => {
                (2, items.iter().filter_map(Json::as_object).collect())
            }
            _ => {
                plain += &format!("{margin}{key} = {}\n", toml_value(value)?);
                continue;
            }
        };
        let (open, close) = ("[".repeat(brackets), "]".repeat(brackets));
        let gap = if path.is_empty() || brackets == 2 { "\n" } else { "" };
        for table in tables {
            let body = toml(table, &format!("{path}{key}."), &inner)?;
            sections += &format!("{gap}{margin}{open}{path}{key}{close}\n{body}");
            fits(sections.len())?;
        }
    }
    Ok(plain + &sections)
}

fn toml_key(key: &str) -> String {
    let is_bare = key.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if is_bare && !key.is_empty() { key.into() } else { Json::from(key).to_string() }
}

fn toml_value(json: &Json) -> Outcome<String> {
    Ok(match json {
        Json::Null => return Err("a list in TOML cannot hold nil".into()),
        Json::Array(items) => {
            format!("[{}]", items.iter().map(toml_value).collect::<Outcome<Vec<_>>>()?.join(", "))
        }
        Json::Object(members) => {
            let member =
                |(key, it): (&String, _)| Ok(format!("{} = {}", toml_key(key), toml_value(it)?));
            format!("{{{}}}", members.iter().map(member).collect::<Outcome<Vec<_>>>()?.join(", "))
        }
        other => other.to_string(),
    })
}
