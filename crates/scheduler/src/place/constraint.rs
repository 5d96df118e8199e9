//! The operators of constraints and affinities.

use std::cmp::Ordering;

use decamp_model::Node;
use decamp_state::ComputedClass;
use regex::Regex;

use super::version::{self, Dialect};

/// A comparison, ready to be tried on many nodes.
pub(super) struct Test<'a> {
    left: &'a str,
    operand: &'a str,
    right: &'a str,
    /// Compiled once, unless the pattern itself comes from the node.
    pattern: Option<Regex>,
}

impl<'a> Test<'a> {
    pub fn new(left: &'a str, operand: &'a str, right: &'a str) -> Self {
        let is_fixed_pattern = operand == "regexp" && !right.starts_with("${");
        let pattern = is_fixed_pattern.then(|| Regex::new(right).ok()).flatten();
        Self { left, operand, right, pattern }
    }

    /// Whether it can hold for one node of a class and not for another.
    pub fn names_unique(&self) -> bool {
        !(ComputedClass::decides(self.left) && ComputedClass::decides(self.right))
    }

    pub fn holds(&self, node: &Node) -> bool {
        self.compare(node.resolve(self.left).as_deref(), node.resolve(self.right).as_deref())
    }

    /// A side is absent if it names something that the node does not have.
    fn compare(&self, left: Option<&str>, right: Option<&str>) -> bool {
        let (left, right) = match (self.operand, left, right) {
            ("is_set", ..) => return left.is_some(),
            ("is_not_set", ..) => return left.is_none(),
            ("!=" | "not", ..) => return left != right,
            (_, Some(left), Some(right)) => (left, right),
            _ => return false,
        };
        let has = |wanted: &str| left.split(',').any(|item| item.trim() == wanted.trim());
        match self.operand {
            "=" | "==" | "is" => left == right,
            "<" => order(left, right).is_lt(),
            "<=" => order(left, right).is_le(),
            ">" => order(left, right).is_gt(),
            ">=" => order(left, right).is_ge(),
            "set_contains" | "set_contains_all" => right.split(',').all(has),
            "set_contains_any" => right.split(',').any(has),
            "version" => version::satisfies(left, right, Dialect::Loose),
            "semver" => version::satisfies(left, right, Dialect::Semver),
            "regexp" => match &self.pattern {
                Some(pattern) => pattern.is_match(left),
                None => Regex::new(right).is_ok_and(|pattern| pattern.is_match(left)),
            },
            _ => false,
        }
    }
}

/// Numbers are ordered as numbers, and anything else as text.
fn order(left: &str, right: &str) -> Ordering {
    let whole = || Some(left.parse::<i64>().ok()?.cmp(&right.parse().ok()?));
    let real = || left.parse::<f64>().ok()?.partial_cmp(&right.parse().ok()?);
    whole().or_else(real).unwrap_or_else(|| left.cmp(right))
}

#[cfg(test)]
mod tests {
    use super::Test;

    #[test]
    fn each_operator_accepts_and_rejects() {
        for (operand, right, accepted, rejected) in [
            ("=", "linux", Some("linux"), None),
            ("!=", "linux", None, Some("linux")),
            (">", "9", Some("10"), Some("8.5")),
            ("<=", "b", Some("a"), Some("c")),
            ("is_set", "", Some(""), None),
            ("is_not_set", "", None, Some("")),
            ("set_contains", "a, b", Some("b,c, a"), Some("a,bb")),
            ("set_contains_any", "a,b", Some("c,b"), Some("c")),
            ("regexp", "^r[0-9]", Some("r7x"), Some("xr7")),
            ("version", ">= 1.2, < 2", Some("1.10"), Some("2.0.0")),
        ] {
            let test = Test::new("", operand, right);
            assert!(test.compare(accepted, Some(right)), "{accepted:?} {operand} {right}");
            assert!(!test.compare(rejected, Some(right)), "{rejected:?} {operand} {right}");
        }
    }
}
