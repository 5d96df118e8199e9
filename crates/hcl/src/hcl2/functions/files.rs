//! Functions on paths and files.
//!
//! Invariant: nothing here learns anything of the machine unless the options give a `base_dir`.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use super::{Args, Function, function};
use crate::Value;
use crate::hcl2::budget::limit;
use crate::hcl2::fault::{Fault, Outcome};
use crate::limits::{MAX_SOURCE_BYTES, MIB};

pub(super) const FUNCTIONS: &[Function] = &[
    function("abspath", 1..=1, abspath),
    function("basename", 1..=1, basename),
    function("dirname", 1..=1, dirname),
    function("file", 1..=1, file),
    function("filebase64", 1..=1, |args| Ok(BASE64.encode(read(args)?).into())),
    function("fileexists", 1..=1, |args| Ok(resolve(args)?.is_file().into())),
    function("fileset", 2..=2, super::fileset::fileset),
    function("pathexpand", 1..=1, |args| Ok(text(&expand_home(args)?))),
];

fn basename(args: &Args) -> Outcome<Value> {
    let path = args.text(0)?;
    Ok(Path::new(&path).components().next_back().map_or(".".into(), |last| text(last.as_ref())))
}

fn dirname(args: &Args) -> Outcome<Value> {
    let path = args.text(0)?;
    Ok(clean(&path[..path.rfind('/').map_or(0, |slash| slash + 1)]).into())
}

/// The shortest way to write `path`, by its text alone.
pub(super) fn clean(path: &str) -> String {
    let (is_absolute, mut parts) = (path.starts_with('/'), Vec::new());
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." if parts.pop_if(|last| *last != "..").is_some() || is_absolute => {}
            _ => parts.push(part),
        }
    }
    match parts.join("/") {
        path if is_absolute => format!("/{path}"),
        path if path.is_empty() => ".".into(),
        path => path,
    }
}

fn abspath(args: &Args) -> Outcome<Value> {
    base_dir(args)?;
    let path = std::path::absolute(Path::new(".").join(args.text(0)?));
    Ok(clean(&path.map_err(|error| Fault::new(error.to_string()))?.to_string_lossy()).into())
}

fn file(args: &Args) -> Outcome<Value> {
    let not_text = |_| Fault::new("the file is not UTF-8").with_hint("filebase64() reads any file");
    Ok(String::from_utf8(read(args)?).map_err(not_text)?.into())
}

fn read(args: &Args) -> Outcome<Vec<u8>> {
    let (path, mut bytes) = (resolve(args)?, Vec::new());
    File::open(&path)
        .and_then(|file| file.take(MAX_SOURCE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| Fault::new(format!("cannot read {}: {error}", path.display())))?;
    args.budget.allocate(bytes.len())?;
    if bytes.len() > MAX_SOURCE_BYTES {
        let mib = MAX_SOURCE_BYTES / MIB;
        return Err(limit(format!("{} is larger than the limit of {mib} MiB", path.display())));
    }
    Ok(bytes)
}

pub(super) fn resolve(args: &Args) -> Outcome<PathBuf> {
    Ok(base_dir(args)?.join(expand_home(args)?))
}

fn expand_home(args: &Args) -> Outcome<PathBuf> {
    base_dir(args)?;
    let path = PathBuf::from(args.text(0)?);
    let Ok(rest) = path.strip_prefix("~") else { return Ok(path) };
    let home = std::env::home_dir().ok_or_else(|| Fault::new("the home directory is unknown"))?;
    Ok(home.components().chain(rest.components()).collect())
}

fn base_dir<'a>(args: &Args<'a>) -> Outcome<&'a Path> {
    args.options.base_dir.as_deref().ok_or_else(|| {
        Fault::new("the file system cannot be used here")
            .with_hint("submit the job with the command line, or pass the contents in a variable")
    })
}

fn text(path: &Path) -> Value {
    path.to_string_lossy().as_ref().into()
}
