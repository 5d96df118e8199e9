//! Functions on text. As a rule the text comes last, so that it can be piped in.

use regex::{Regex, RegexBuilder};

use super::printf::quote;
use super::{Function, MANY, function};
use crate::budget::{VALUE_BYTES, fits};
use crate::value::{Outcome, Value};
use crate::walk::Run;

pub const FUNCTIONS: &[Function] = &[
    function("toLower sprig_lower", 1..=1, |_, a| Ok(a[0].text()?.to_lowercase().into())),
    function("toUpper sprig_upper", 1..=1, |_, a| Ok(a[0].text()?.to_uppercase().into())),
    function("toTitle sprig_title", 1..=1, |_, a| Ok(title(a[0].text()?).into())),
    function("trimSpace sprig_trim", 1..=1, |_, a| Ok(a[0].text()?.trim().into())),
    function("trim sprig_trimAll", 2..=2, |run, a| {
        let (set, text) = (a[0].text()?, a[1].text()?);
        run.budget.step(set.len().saturating_mul(text.len()) / 1024)?;
        Ok(text.trim_matches(|c| set.contains(c)).into())
    }),
    function("trimPrefix sprig_trimPrefix", 2..=2, |_, a| {
        Ok(a[1].text()?.strip_prefix(a[0].text()?).unwrap_or(a[1].text()?).into())
    }),
    function("trimSuffix sprig_trimSuffix", 2..=2, |_, a| {
        Ok(a[1].text()?.strip_suffix(a[0].text()?).unwrap_or(a[1].text()?).into())
    }),
    function("replaceAll sprig_replace", 3..=3, |_, a| {
        replace(a[2].text()?, a[0].text()?, a[1].text()?)
    }),
    function("split", 2..=2, |_, a| match a[1].text()?.trim() {
        "" => Ok(Value::List([].into())),
        text => Ok(split(text, a[0].text()?)?.collect()),
    }),
    function("splitToMap", 3..=3, |_, a| {
        let between = a[1].text()?;
        let pairs =
            split(a[2].text()?.trim(), a[0].text()?)?.filter_map(|it| it.split_once(between));
        Ok(Value::map(pairs.map(|(key, value)| (key, value.into()))))
    }),
    function("sprig_splitList", 2..=2, |_, a| Ok(split(a[1].text()?, a[0].text()?)?.collect())),
    function("sprig_split", 2..=2, |_, a| {
        let parts = split(a[1].text()?, a[0].text()?)?.enumerate();
        Ok(Value::map(parts.map(|(n, part)| (format!("_{n}"), part.into()))))
    }),
    function("join sprig_join", 2..=2, |_, a| {
        join(a[1].list().unwrap_or(&a[1..]), a[0].text()?, |it| it)
    }),
    function("sprig_cat", 0..=MANY, |_, a| join(a, " ", |it| it)),
    function("sprig_quote", 0..=MANY, |_, a| join(a, " ", |it| quote(&it))),
    function("sprig_squote", 0..=MANY, |_, a| join(a, " ", |it| format!("'{it}'"))),
    function("sprig_toString", 1..=1, |_, a| Ok(a[0].to_string().into())),
    function("indent", 2..=2, |_, a| Ok(indent(a, false)?.into())),
    function("sprig_indent", 2..=2, |_, a| Ok(indent(a, true)?.into())),
    function("sprig_nindent", 2..=2, |_, a| Ok(format!("\n{}", indent(a, true)?).into())),
    function("sprig_contains", 2..=2, |_, a| Ok(a[1].text()?.contains(a[0].text()?).into())),
    function("sprig_hasPrefix", 2..=2, |_, a| Ok(a[1].text()?.starts_with(a[0].text()?).into())),
    function("sprig_hasSuffix", 2..=2, |_, a| Ok(a[1].text()?.ends_with(a[0].text()?).into())),
    function("sprig_nospace", 1..=1, |_, a| {
        Ok(a[0].text()?.replace(char::is_whitespace, "").into())
    }),
    function("sprig_repeat", 2..=2, |_, a| {
        fits(a[0].count()?.saturating_mul(a[1].text()?.len()))?;
        Ok(a[1].text()?.repeat(a[0].count()?).into())
    }),
    function("sprig_trunc", 2..=2, |_, a| match (a[0].int()?, a[1].text()?) {
        (end @ 0.., text) => Ok(part(text, 0, end)),
        (last, text) => Ok(part(text, text.chars().count() as i64 + last, -1)),
    }),
    function("sprig_substr", 3..=3, |_, a| Ok(part(a[2].text()?, a[0].int()?, a[1].int()?))),
    function("sprig_plural", 3..=3, |_, a| Ok(a[usize::from(a[2].int()? != 1)].clone())),
    function("sprig_snakecase", 1..=1, |_, a| Ok(words(a[0].text()?).replace(' ', "_").into())),
    function("sprig_kebabcase", 1..=1, |_, a| Ok(words(a[0].text()?).replace(' ', "-").into())),
    function("sprig_camelcase", 1..=1, |_, a| {
        Ok(title(&words(a[0].text()?)).replace(' ', "").into())
    }),
    function("sprig_base", 1..=1, |_, a| Ok(base(a[0].text()?).into())),
    function("sprig_dir", 1..=1, |_, a| {
        let directory = a[0].text()?.rsplit_once('/').map_or(".", |it| it.0.trim_end_matches('/'));
        Ok(if directory.is_empty() { "/" } else { directory }.into())
    }),
    function("sprig_ext", 1..=1, |_, a| {
        let name = a[0].text()?.rsplit('/').next().unwrap_or_default();
        Ok(name.rfind('.').map_or("", |dot| &name[dot..]).into())
    }),
    function("regexMatch sprig_regexMatch", 2..=2, |run, a| {
        Ok(regex(run, &a[0])?.is_match(a[1].text()?).into())
    }),
    function("regexReplaceAll", 3..=3, |run, a| replace_matches(run, &a[0], &a[2], a[1].text()?)),
    function("sprig_regexReplaceAll", 3..=3, |run, a| {
        replace_matches(run, &a[0], &a[1], a[2].text()?)
    }),
    function("sprig_regexReplaceAllLiteral", 3..=3, |run, a| {
        replace_matches(run, &a[0], &a[1], &a[2].text()?.replace('$', "$$"))
    }),
    function("sprig_regexFind", 2..=2, |run, a| {
        Ok(regex(run, &a[0])?.find(a[1].text()?).map_or("", |it| it.as_str()).into())
    }),
    function("sprig_regexFindAll", 3..=3, |run, a| {
        let (regex, text) = (regex(run, &a[0])?, a[1].text()?);
        pieces(run, regex.find_iter(text).take(most(&a[2])?).map(|it| it.as_str()))
    }),
    function("sprig_regexSplit", 3..=3, |run, a| {
        let regex = regex(run, &a[0])?;
        pieces(run, regex.splitn(a[1].text()?, most(&a[2])?))
    }),
    function("sprig_regexQuoteMeta", 1..=1, |_, a| Ok(regex::escape(a[0].text()?).into())),
];

fn title(text: &str) -> String {
    let (mut titled, mut in_word) = (String::new(), false);
    for c in text.chars() {
        if in_word {
            titled.push(c)
        } else {
            titled.extend(c.to_uppercase())
        }
        in_word = c.is_alphanumeric() || c == '_';
    }
    titled
}

/// In lower case, with a space at each `_`, each `-` and each step up to a capital.
fn words(text: &str) -> String {
    let (mut words, mut chars, mut last) = (String::new(), text.chars().peekable(), ' ');
    while let Some(c) = chars.next() {
        let ends_initials = last.is_uppercase() && chars.peek().is_some_and(|it| it.is_lowercase());
        if c.is_uppercase() && (last.is_lowercase() || last.is_numeric() || ends_initials) {
            words.push(' ');
        }
        words.extend(if matches!(c, '_' | '-') { ' ' } else { c }.to_lowercase());
        last = c;
    }
    words
}

fn base(path: &str) -> &str {
    let last = path.split('/').rfind(|part| !part.is_empty());
    last.unwrap_or(if path.is_empty() { "." } else { "/" })
}

/// A negative `end` is the end of the text.
fn part(text: &str, start: i64, end: i64) -> Value {
    let (start, end) = (start.try_into().unwrap_or(0), end.try_into().unwrap_or(usize::MAX));
    text.chars().take(end).skip(start).collect::<String>().into()
}

fn replace(text: &str, old: &str, new: &str) -> Outcome<Value> {
    fits(text.matches(old).count().saturating_mul(new.len()))?;
    Ok(text.replace(old, new).into())
}

fn split<'a>(text: &'a str, between: &'a str) -> Outcome<impl Iterator<Item = &'a str>> {
    fits(text.matches(between).count() * VALUE_BYTES)?;
    Ok(text.split(between).filter(|part| !between.is_empty() || !part.is_empty()))
}

fn join(values: &[Value], between: &str, dress: fn(String) -> String) -> Outcome<Value> {
    fits(values.len().saturating_mul(between.len()))?;
    let texts = values.iter().filter(|it| **it != Value::Nil).map(|it| dress(it.to_string()));
    Ok(texts.collect::<Vec<_>>().join(between).into())
}

fn indent(a: &[Value], also_empty_lines: bool) -> Outcome<String> {
    let (width, lines) = (a[0].count()?, a[1].text()?.split('\n'));
    fits(lines.clone().count().saturating_mul(width.saturating_add(VALUE_BYTES)))?;
    let margin = |line: &str| if also_empty_lines || !line.is_empty() { width } else { 0 };
    Ok(lines.map(|line| " ".repeat(margin(line)) + line).collect::<Vec<_>>().join("\n"))
}

fn regex(run: &mut Run, pattern: &Value) -> Outcome<Regex> {
    const MAX_PATTERN_BYTES: usize = 4096;
    run.budget.step(200)?;
    let pattern = Some(pattern.text()?).filter(|it| it.len() <= MAX_PATTERN_BYTES);
    let regex = pattern.and_then(|it| RegexBuilder::new(it).size_limit(1 << 20).build().ok());
    regex.ok_or_else(|| "the regular expression is not valid, or too large".into())
}

/// A negative limit is none.
fn most(limit: &Value) -> Outcome<usize> {
    Ok(limit.int()?.try_into().unwrap_or(usize::MAX))
}

fn pieces<'a>(run: &mut Run, found: impl Iterator<Item = &'a str>) -> Outcome<Value> {
    let paid = found.enumerate().map(|(count, piece)| {
        fits(count * VALUE_BYTES)?;
        run.budget.read(&[]).map(|()| piece)
    });
    paid.collect()
}

fn replace_matches(run: &mut Run, pattern: &Value, text: &Value, with: &str) -> Outcome<Value> {
    let (text, mut replaced, mut done) = (text.text()?, String::new(), 0);
    let references = with.matches('$').count();
    for captures in regex(run, pattern)?.captures_iter(text) {
        let found = captures.get_match();
        run.budget.read(&[])?;
        fits(replaced.len() + references.saturating_mul(found.len()))?;
        replaced += &text[done..found.start()];
        captures.expand(with, &mut replaced);
        done = found.end();
    }
    Ok((replaced + &text[done..]).into())
}
