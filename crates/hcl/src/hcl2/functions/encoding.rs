//! Functions that encode, decode and hash.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use sha2::Digest;
use uuid::Uuid;

use super::{Args, Function, function, yaml_decode, yaml_encode};
use crate::Value;
use crate::hcl2::budget::{OBJECT_BYTES, VALUE_BYTES, fits, limit};
use crate::hcl2::fault::{Fault, Outcome};
use crate::limits::MIB;

pub(super) const FUNCTIONS: &[Function] = &[
    function("base64decode", 1..=1, base64decode),
    function("base64encode", 1..=1, |args| Ok(BASE64.encode(args.text(0)?).into())),
    function("csvdecode", 1..=1, csvdecode),
    function("jsondecode", 1..=1, jsondecode),
    function("jsonencode", 1..=1, |args| Ok(json(&args[0]).into())),
    function("md5", 1..=1, hash::<md5::Md5>),
    function("sha1", 1..=1, hash::<sha1::Sha1>),
    function("sha256", 1..=1, hash::<sha2::Sha256>),
    function("sha512", 1..=1, hash::<sha2::Sha512>),
    function("urlencode", 1..=1, urlencode),
    function("uuidv4", 0..=0, |_| Ok(Uuid::new_v4().to_string().into())),
    function("uuidv5", 2..=2, uuidv5),
    function("yamldecode", 1..=1, |args| yaml_decode::decode(&document(args)?, args.budget)),
    function("yamlencode", 1..=1, |args| yaml_encode::encode(&args[0]).map(Value::from)),
];

/// JSON as Go writes it, which is safe to embed in HTML.
pub(super) fn json(value: &Value) -> String {
    let text = value.to_json().to_string();
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => {
                out.push_str(&format!("\\u{:04x}", u32::from(c)))
            }
            _ => out.push(c),
        }
    }
    out
}

/// Text to decode, whose value may take a hundred times its bytes.
fn document(args: &Args) -> Outcome<String> {
    let text = args.text(0)?;
    if text.len() > MIB {
        return Err(limit("the text is longer than the limit of 1 MiB".into()));
    }
    args.budget.step(text.len() / 8)?;
    Ok(text)
}

fn jsondecode(args: &Args) -> Outcome<Value> {
    let json = serde_json::from_str::<serde_json::Value>(&document(args)?);
    Ok(json.map_err(|error| Fault::new(format!("invalid JSON: {error}")))?.into())
}

fn base64decode(args: &Args) -> Outcome<Value> {
    let bytes = BASE64.decode(args.text(0)?.replace(['\r', '\n'], ""));
    let bytes = bytes.map_err(|_| Fault::new("the text is not base64"))?;
    Ok(String::from_utf8(bytes).map_err(|_| Fault::new("the result is not UTF-8"))?.into())
}

/// One object for each row, with the keys that the first row names.
fn csvdecode(args: &Args) -> Outcome<Value> {
    let mut rows = csv_rows(&document(args)?)?.into_iter();
    let header = rows.next().ok_or_else(|| Fault::new("the header line is missing"))?;
    let keys: usize = header.iter().map(|key| 2 * VALUE_BYTES + key.len()).sum();
    fits(rows.len().saturating_mul(OBJECT_BYTES + keys))?;
    let object = |(row, number): (Vec<String>, usize)| {
        if row.len() != header.len() {
            return Err(Fault::new(format!(
                "row {number} has {} fields, not {}",
                row.len(),
                header.len()
            )));
        }
        Ok(Value::Object(header.iter().cloned().zip(row.into_iter().map(Value::from)).collect()))
    };
    rows.zip(2..).map(object).collect()
}

fn csv_rows(text: &str) -> Outcome<Vec<Vec<String>>> {
    let (mut rows, mut row, mut field, mut quoted) = (Vec::new(), Vec::new(), String::new(), false);
    let mut chars = text.chars().filter(|&c| c != '\r').chain(['\n']).peekable();
    while let Some(c) = chars.next() {
        match c {
            '"' if quoted && chars.next_if_eq(&'"').is_some() => field.push(c),
            '"' => quoted = !quoted,
            ',' if !quoted => row.push(std::mem::take(&mut field)),
            '\n' if !quoted && row.is_empty() && field.is_empty() => {}
            '\n' if !quoted => {
                row.push(std::mem::take(&mut field));
                rows.push(std::mem::take(&mut row));
            }
            _ => field.push(c),
        }
    }
    if quoted { Err(Fault::new("a quoted field is never closed")) } else { Ok(rows) }
}

fn hash<D: Digest>(args: &Args) -> Outcome<Value> {
    Ok(D::digest(args.text(0)?).iter().map(|byte| format!("{byte:02x}")).collect::<String>().into())
}

fn urlencode(args: &Args) -> Outcome<Value> {
    let mut out = String::new();
    for byte in args.text(0)?.bytes() {
        match byte {
            b' ' => out.push('+'),
            _ if byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) => out.push(byte.into()),
            _ => out.push_str(&format!("%{byte:02X}")),
        }
    }
    Ok(out.into())
}

fn uuidv5(args: &Args) -> Outcome<Value> {
    let namespace = match args.text(0)?.as_str() {
        "dns" => Uuid::NAMESPACE_DNS,
        "url" => Uuid::NAMESPACE_URL,
        "oid" => Uuid::NAMESPACE_OID,
        "x500" => Uuid::NAMESPACE_X500,
        other => other.parse().map_err(|_| args[0].mismatch("dns, url, oid, x500 or a UUID"))?,
    };
    let digest = sha1::Sha1::new().chain_update(namespace).chain_update(args.text(1)?).finalize();
    let bytes = std::array::from_fn(|index| digest[index]);
    Ok(uuid::Builder::from_sha1_bytes(bytes).into_uuid().to_string().into())
}
