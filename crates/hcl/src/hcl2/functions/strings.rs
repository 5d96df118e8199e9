//! Functions on strings. Lengths and offsets count characters.

use regex::{Regex, RegexBuilder};

use super::{Args, Function, MANY, function, size};
use crate::Value;
use crate::hcl2::budget::{VALUE_BYTES, fits};
use crate::hcl2::fault::{Fault, Outcome};

pub(super) const FUNCTIONS: &[Function] = &[
    function("chomp", 1..=1, |args| Ok(args.text(0)?.trim_end_matches(['\r', '\n']).into())),
    function("indent", 2..=2, indent),
    function("join", 2..=MANY, join),
    function("lower", 1..=1, |args| Ok(args.text(0)?.to_lowercase().into())),
    function("regex_replace", 3..=3, regex_replace),
    function("replace", 3..=3, |args| replace(&args.text(0)?, &args.text(1)?, &args.text(2)?)),
    function("split", 2..=2, split),
    function("strlen", 1..=1, |args| Ok(size(args.text(0)?.chars().count()))),
    function("strrev", 1..=1, strrev),
    function("substr", 3..=3, substr),
    function("title", 1..=1, title),
    function("trim", 2..=2, trim),
    function("trimprefix", 2..=2, |args| trim_affix(args, |text, it| text.strip_prefix(it))),
    function("trimspace", 1..=1, |args| Ok(args.text(0)?.trim().into())),
    function("trimsuffix", 2..=2, |args| trim_affix(args, |text, it| text.strip_suffix(it))),
    function("upper", 1..=1, |args| Ok(args.text(0)?.to_uppercase().into())),
];

fn indent(args: &Args) -> Outcome<Value> {
    let width = args.count(0)?;
    fits(width)?;
    args.budget.allocate(width)?;
    replace(&args.text(1)?, "\n", &format!("\n{}", " ".repeat(width)))
}

fn join(args: &Args) -> Outcome<Value> {
    let separator = args.text(0)?;
    let parts =
        (1..args.len()).map(|index| args.texts(index)).collect::<Outcome<Vec<_>>>()?.concat();
    fits(parts.len().saturating_mul(separator.len()))?;
    Ok(parts.join(&separator).into())
}

fn replace(text: &str, old: &str, new: &str) -> Outcome<Value> {
    fits(text.matches(old).count().saturating_mul(new.len()))?;
    Ok(text.replace(old, new).into())
}

fn split(args: &Args) -> Outcome<Value> {
    let (separator, text) = (args.text(0)?, args.text(1)?);
    fits(text.matches(&separator).count() * VALUE_BYTES)?;
    Ok(text.split(&separator).filter(|part| !(separator.is_empty() && part.is_empty())).collect())
}

pub(super) fn strrev(args: &Args) -> Outcome<Value> {
    Ok(args.text(0)?.chars().rev().collect::<String>().into())
}

/// A negative offset counts from the end, and a negative length takes all the rest.
fn substr(args: &Args) -> Outcome<Value> {
    let (text, offset) = (args.text(0)?, args[1].to_i64()?);
    let distance = usize::try_from(offset.unsigned_abs()).unwrap_or(usize::MAX);
    let start = if offset < 0 { text.chars().count().saturating_sub(distance) } else { distance };
    let length = usize::try_from(args[2].to_i64()?).unwrap_or(usize::MAX);
    Ok(text.chars().skip(start).take(length).collect::<String>().into())
}

fn title(args: &Args) -> Outcome<Value> {
    let (mut out, mut in_word) = (String::new(), false);
    for c in args.text(0)?.chars() {
        if in_word {
            out.push(c)
        } else {
            out.extend(c.to_uppercase())
        }
        in_word = c.is_alphanumeric() || c == '_';
    }
    Ok(out.into())
}

fn trim(args: &Args) -> Outcome<Value> {
    let unwanted: std::collections::BTreeSet<char> = args.text(1)?.chars().collect();
    Ok(args.text(0)?.trim_matches(|c| unwanted.contains(&c)).into())
}

fn trim_affix(args: &Args, strip: for<'a> fn(&'a str, &str) -> Option<&'a str>) -> Outcome<Value> {
    let text = args.text(0)?;
    Ok(strip(&text, &args.text(1)?).unwrap_or(&text).into())
}

fn regex_replace(args: &Args) -> Outcome<Value> {
    let (text, replacement) = (args.text(0)?, args.text(2)?);
    let (regex, complexity) = compile(&args.text(1)?, args)?;
    // Each search may read all the text that is left, at a cost that grows with the pattern.
    let pay_for_search = |from: usize| args.budget.step(1 + (text.len() - from) * complexity / 64);
    let references = replacement.matches('$').count();

    let (mut out, mut done) = (String::new(), 0);
    pay_for_search(0)?;
    for captures in regex.captures_iter(&text) {
        let found = captures.get_match();
        let most = replacement.len() + references.saturating_mul(found.len());
        fits(most.saturating_add(out.len()))?;
        args.budget.allocate(most)?;
        out.push_str(&text[done..found.start()]);
        captures.expand(&replacement, &mut out);
        done = found.end();
        pay_for_search(done)?;
    }
    Ok((out + &text[done..]).into())
}

/// The pattern, and a measure of its size: the smallest of a few limits that it compiles within.
fn compile(pattern: &str, args: &Args) -> Outcome<(Regex, usize)> {
    const UNIT: usize = 8 * 1024;
    args.budget.step(pattern.len() * 10)?;
    let pattern = with_ascii_classes(pattern);
    for complexity in [1, 8, 64] {
        args.budget.step(200 * complexity)?;
        match RegexBuilder::new(&pattern).size_limit(UNIT * complexity).nest_limit(32).build() {
            Ok(regex) => return Ok((regex, complexity)),
            Err(regex::Error::CompiledTooBig(_)) => {}
            Err(error) => {
                let error = error.to_string();
                let cause = error.rsplit("error: ").next().unwrap_or_default();
                return Err(Fault::new(format!("invalid pattern: {cause}")));
            }
        }
    }
    Err(Fault::new("the compiled pattern is larger than the limit of 512 KiB"))
}

/// Go's `\w`, `\d` and `\s` match only ASCII, where Rust's match any script.
fn with_ascii_classes(pattern: &str) -> String {
    let (mut out, mut chars) = (String::new(), pattern.chars());
    while let Some(c) = chars.next() {
        match (c == '\\').then(|| chars.next()).flatten() {
            Some('w') => out.push_str("[[:word:]]"),
            Some('W') => out.push_str("[[:^word:]]"),
            Some('d') => out.push_str("[[:digit:]]"),
            Some('D') => out.push_str("[[:^digit:]]"),
            Some('s') => out.push_str("[[:space:]]"),
            Some('S') => out.push_str("[[:^space:]]"),
            escaped => out.extend([c].into_iter().chain(escaped)),
        }
    }
    out
}
