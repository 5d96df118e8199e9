//! `fileset`: the files under a directory whose paths match a pattern.

use std::collections::BTreeSet;
use std::io::ErrorKind;

use regex::Regex;

use super::{Args, files};
use crate::Value;
use crate::hcl2::fault::{Fault, Outcome};

const WILD: [char; 5] = ['*', '?', '[', '{', '\\'];

pub(super) fn fileset(args: &Args) -> Outcome<Value> {
    let (root, pattern) = (files::resolve(args)?, files::clean(&args.text(1)?));
    let matcher =
        compile(&pattern).ok_or_else(|| args[1].mismatch("a pattern such as \"*.txt\""))?;
    // The search starts below the pattern's plain directories, and goes no deeper than it can match.
    let plain = &pattern[..pattern.find(WILD).unwrap_or(pattern.len())];
    let start = &plain[..plain.rfind('/').map_or(0, |slash| slash + 1)];
    let most_slashes =
        if pattern.contains("**") { usize::MAX } else { pattern.matches('/').count() };

    let (mut found, mut waiting) = (BTreeSet::new(), vec![start.to_owned()]);
    while let Some(prefix) = waiting.pop() {
        let directory = root.join(prefix.trim_start_matches('/'));
        let unreadable =
            |error| Fault::new(format!("cannot read {}: {error}", directory.display()));
        let entries = match directory.read_dir() {
            Err(it) if matches!(it.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                continue;
            }
            entries => entries.map_err(unreadable)?,
        };
        for entry in entries {
            // This also ends a walk through links that lead in a circle.
            args.budget.step(10)?;
            let entry = entry.map_err(unreadable)?;
            let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
            if entry.path().is_dir() && name.matches('/').count() < most_slashes {
                waiting.push(name + "/");
            } else if matcher.is_match(&name) && entry.path().is_file() {
                found.insert(name.trim_start_matches('/').to_owned());
            }
        }
    }
    Ok(found.into_iter().collect())
}

fn compile(pattern: &str) -> Option<Regex> {
    let (mut regex, mut rest, mut braces) = (String::from("(?s)^"), pattern, 0_usize);
    while let Some(c) = rest.chars().next() {
        let begins_part =
            rest.len() == pattern.len() || regex.ends_with('/') || regex.ends_with("/)?");
        rest = &rest[c.len_utf8()..];
        match c {
            '*' if begins_part && rest == "*" => (regex, rest) = (regex + ".*", ""),
            '*' if begins_part && rest.starts_with("*/") => {
                (regex, rest) = (regex + "(?:.*/)?", &rest[2..])
            }
            '*' => regex += "[^/]*",
            '?' => regex += "[^/]",
            '[' => {
                let (class, after) = rest.split_once(']')?;
                let (not, class) =
                    class.strip_prefix(['^', '!']).map_or(("", class), |it| ("^/", it));
                let ranges: Vec<_> = class.split('-').map(regex::escape).collect();
                (regex, rest) = (format!("{regex}[{not}{}]", ranges.join("-")), after);
            }
            '{' => (regex, braces) = (regex + "(?:", braces + 1),
            ',' if braces > 0 => regex += "|",
            '}' if braces > 0 => (regex, braces) = (regex + ")", braces - 1),
            '\\' => {
                let (plain, after) = rest.split_at(rest.chars().next()?.len_utf8());
                (regex, rest) = (regex + &regex::escape(plain), after);
            }
            _ => regex += &regex::escape(c.encode_utf8(&mut [0; 4])),
        }
    }
    Regex::new(&(regex + "$")).ok()
}
