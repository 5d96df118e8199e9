//! Constraints, affinities and spreads.

use decamp_model::job::{Affinity, Constraint, JobKind, Spread};

use super::{Checker, repeated};

const COMPARISONS: &[&str] = &["=", "==", "is", "!=", "not", "<", "<=", ">", ">="];
const SET_TESTS: &[&str] = &["set_contains", "set_contains_all", "set_contains_any"];
const NODE_ATTRIBUTES: &[&str] = &[
    "${node.unique.id}",
    "${node.unique.name}",
    "${node.datacenter}",
    "${node.class}",
    "${node.pool}",
];

pub fn check_constraints(c: &mut Checker<'_>, constraints: &[Constraint]) {
    for Constraint { left, operand, right } in constraints {
        let outcome = match operand.as_str() {
            "distinct_hosts" => Ok(()),
            "distinct_property" => attribute(left).and_then(|()| allowed_count(right)),
            "is_set" | "is_not_set" if right.is_empty() => attribute(left),
            "is_set" | "is_not_set" => Err("this operator takes no value".into()),
            _ => comparison(left, operand, right),
        };
        if let Err(fault) = outcome {
            c.error(format_args!("constraint {:?}: {fault}", spelled(left, operand, right)));
        }
    }
}

pub fn check_preferences(
    c: &mut Checker<'_>,
    kind: JobKind,
    affinities: &[Affinity],
    spreads: &[Spread],
) {
    if kind == JobKind::System {
        c.require(affinities.is_empty(), "a system job may not have an affinity block");
        c.require(spreads.is_empty(), "a system job may not have a spread block");
    }
    for Affinity { left, operand, right, weight } in affinities {
        let outcome = match weight {
            -100..=-1 | 1..=100 => comparison(left, operand, right),
            _ => Err(format!("weight must be from -100 to 100 and not 0, but is {weight}")),
        };
        if let Err(fault) = outcome {
            c.error(format_args!("affinity {:?}: {fault}", spelled(left, operand, right)));
        }
    }
    for spread in spreads {
        if let Err(fault) = check_spread(spread) {
            c.error(format_args!("spread {:?}: {fault}", spread.attribute));
        }
    }
}

fn spelled(left: &str, operand: &str, right: &str) -> String {
    format!("{left} {operand} {right}").trim().to_owned()
}

fn check_spread(spread: &Spread) -> Result<(), String> {
    attribute(&spread.attribute)?;
    if !(1..=100).contains(&spread.weight) {
        return Err(format!("weight must be from 1 to 100, not {}", spread.weight));
    }
    if let Some(value) = repeated(spread.targets.iter().map(|target| &target.value)).first() {
        return Err(format!("target {value:?} is defined more than once"));
    }
    match spread.targets.iter().map(|target| u64::from(target.percent)).sum::<u64>() {
        ..=100 => Ok(()),
        total => Err(format!("the targets add up to {total} percent, which is over 100")),
    }
}

fn comparison(left: &str, operand: &str, right: &str) -> Result<(), String> {
    let plain = || COMPARISONS.iter().chain(SET_TESTS).copied();
    match operand {
        "regexp" => regexp(right)?,
        "version" | "semver" => version_range(right, operand == "version")?,
        _ if !plain().any(|known| known == operand) => {
            let others = ["regexp", "version", "semver", "is_set", "is_not_set", "distinct_hosts"];
            let hint = decamp_hcl::nearest(operand, plain().chain(others));
            let hint = hint.filter(|name| *name != operand);
            let hint = hint.map(|name| format!("; did you mean {name:?}?")).unwrap_or_default();
            return Err(format!("{operand:?} is not a valid operator{hint}"));
        }
        _ if right.is_empty() => return Err("this operator needs a value".into()),
        _ => {}
    }
    attribute(left)
}

/// Text without `${` is a literal, and allowed.
fn attribute(name: &str) -> Result<(), String> {
    let is_open_ended = name.starts_with("${attr.") || name.starts_with("${meta.");
    if name.is_empty() {
        Err("the attribute is missing".into())
    } else if name.starts_with("${") && !is_open_ended && !NODE_ATTRIBUTES.contains(&name) {
        let known = NODE_ATTRIBUTES.join(", ");
        Err(format!("unknown attribute; use ${{attr.…}}, ${{meta.…}}, {known}"))
    } else {
        Ok(())
    }
}

fn allowed_count(text: &str) -> Result<(), String> {
    if text.is_empty() || text.parse::<u64>().is_ok_and(|count| count > 0) {
        return Ok(());
    }
    Err("the value must be a count of 1 or more".into())
}

fn regexp(pattern: &str) -> Result<(), String> {
    regex::Regex::new(pattern).map(drop).map_err(|error| {
        // The last line has the cause; those before it draw the pattern.
        let text = error.to_string();
        let cause = text.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("invalid regular expression: {cause}")
    })
}

/// Bounds such as `>= 1.2, < 2`. Only the `version` operator knows `~>`.
fn version_range(range: &str, allows_tilde: bool) -> Result<(), String> {
    let is_bound = |bound: &str| {
        let version = bound.trim_start_matches(['<', '>', '=', '!', '~']);
        let is_operator = match &bound[..bound.len() - version.len()] {
            "" | "=" | "!=" | "<" | "<=" | ">" | ">=" => true,
            other => other == "~>" && allows_tilde,
        };
        is_operator && is_version(version.trim_start())
    };
    match range.split(',').map(str::trim).find(|bound| !is_bound(bound)) {
        Some(bound) => Err(format!("{bound:?} is not a valid bound on a version")),
        None => Ok(()),
    }
}

fn is_version(text: &str) -> bool {
    let text = text.strip_prefix('v').unwrap_or(text);
    let suffix = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let numbers = &text[..text.len() - suffix.len()];
    numbers.split('.').all(|number| !number.is_empty())
        && suffix.chars().all(|c| c.is_ascii_alphanumeric() || "-+.~".contains(c))
}
