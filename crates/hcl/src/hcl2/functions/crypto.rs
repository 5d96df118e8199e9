//! `bcrypt` and `rsadecrypt`. Both are slow by design, so both are paid for in steps.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use num_bigint::BigUint;

use super::{Args, Function, function};
use crate::Value;
use crate::hcl2::fault::{Fault, Outcome};

const DEFAULT_COST: u32 = 10;
const MAX_COST: u32 = 14;
const MAX_PASSWORD_BYTES: usize = 72;
const MAX_KEY_BYTES: usize = 1024;

const INTEGER: u8 = 0x02;
const OCTETS: u8 = 0x04;
const SEQUENCE: u8 = 0x30;

pub(super) const FUNCTIONS: &[Function] =
    &[function("bcrypt", 1..=2, bcrypt), function("rsadecrypt", 2..=2, rsadecrypt)];

fn bcrypt(args: &Args) -> Outcome<Value> {
    let cost = match args.get(1).map(Value::to_i64).transpose()? {
        None | Some(..4) => DEFAULT_COST,
        Some(cost) => u32::try_from(cost).unwrap_or(u32::MAX),
    };
    if cost > MAX_COST {
        return Err(Fault::new(format!("the cost is over the limit of {MAX_COST}")));
    }
    let password = args.text(0)?;
    if password.len() > MAX_PASSWORD_BYTES {
        return Err(Fault::new(format!("the text is longer than {MAX_PASSWORD_BYTES} bytes")));
    }
    args.budget.step(100 << cost)?;
    let hash = bcrypt::hash_with_result(password, cost).map_err(|it| Fault::new(it.to_string()))?;
    Ok(hash.format_for_version(bcrypt::Version::TwoA).into())
}

/// PKCS #1 v1.5. Whoever calls this holds the key, so its timing has nothing to hide.
fn rsadecrypt(args: &Args) -> Outcome<Value> {
    let sealed = BASE64.decode(args.text(0)?.replace(['\r', '\n'], ""));
    let sealed = sealed.map_err(|_| Fault::new("the ciphertext is not base64"))?;
    let (modulus, exponent) = private_key(&args.text(1)?).ok_or_else(|| {
        Fault::new("the key is not an RSA private key in PEM, of 8192 bits at most")
            .with_hint("a key with a passphrase cannot be used")
    })?;
    let length = modulus.bits().div_ceil(8) as usize;
    args.budget.step(1000 + length.pow(3) / 1000)?;
    let open = || {
        let sealed = Some(BigUint::from_bytes_be(&sealed)).filter(|it| *it < modulus)?;
        // The block's first byte is a zero, which a number does not keep.
        let block = sealed.modpow(&exponent, &modulus).to_bytes_be();
        let padded = block.strip_prefix(&[2]).filter(|_| block.len() + 1 == length)?;
        let padding = padded.iter().position(|byte| *byte == 0).filter(|it| *it >= 8)?;
        String::from_utf8(padded[padding + 1..].to_vec()).ok()
    };
    Ok(open().ok_or_else(|| Fault::new("this key does not decrypt it to text"))?.into())
}

/// The modulus and the private exponent, from PKCS #1 or PKCS #8.
fn private_key(pem: &str) -> Option<(BigUint, BigUint)> {
    let (_, body) = pem.split_once("PRIVATE KEY-----")?;
    let der =
        BASE64.decode(body.split_once("-----END")?.0.replace(char::is_whitespace, "")).ok()?;
    let mut fields = take(&mut &der[..], SEQUENCE)?;
    take(&mut fields, INTEGER)?;
    if fields.first() == Some(&SEQUENCE) {
        take(&mut fields, SEQUENCE)?;
        fields = take(&mut take(&mut fields, OCTETS)?, SEQUENCE)?;
        take(&mut fields, INTEGER)?;
    }
    let mut number = || {
        let bytes = take(&mut fields, INTEGER).filter(|it| it.len() <= MAX_KEY_BYTES + 1);
        bytes.map(BigUint::from_bytes_be)
    };
    let (modulus, _public, private) = (number()?, number()?, number()?);
    (modulus.bit(0) && private < modulus).then_some((modulus, private))
}

/// The contents of the next DER element, which must have this tag.
fn take<'a>(der: &mut &'a [u8], tag: u8) -> Option<&'a [u8]> {
    let (length, rest) = match *der.strip_prefix(&[tag])? {
        [length @ 0..=0x7f, ref rest @ ..] | [0x81, length, ref rest @ ..] => (length.into(), rest),
        [0x82, high, low, ref rest @ ..] => (u16::from_be_bytes([high, low]), rest),
        _ => return None,
    };
    let (contents, rest) = rest.split_at_checked(length.into())?;
    *der = rest;
    Some(contents)
}
