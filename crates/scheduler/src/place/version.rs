//! Version requirements such as `>= 1.2, < 2` and `~> 0.9`.
//!
//! The `semver` crate does not fit: kernels and drivers have versions of two or four numbers.

use std::cmp::Ordering;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    /// A pre-release meets a bound only if that is a pre-release of the same numbers.
    Loose,
    /// A pre-release simply comes before its release.
    Semver,
}

struct Version<'a> {
    numbers: Vec<u64>,
    pre_release: Option<&'a str>,
}

pub(super) fn satisfies(version: &str, requirement: &str, dialect: Dialect) -> bool {
    Version::parse(version).is_some_and(|version| {
        requirement.split(',').all(|term| version.meets(term.trim(), dialect) == Some(true))
    })
}

impl<'a> Version<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let text = text.trim().trim_start_matches('v').split('+').next()?;
        let end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
        let (numbers, rest) = text.split_at(end);
        Some(Self {
            numbers: numbers.split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?,
            pre_release: (!rest.is_empty()).then(|| rest.trim_start_matches('-')),
        })
    }

    fn meets(&self, term: &str, dialect: Dialect) -> Option<bool> {
        let (operator, bound) = term.split_at(term.find(|c| !"<>=!~".contains(c))?);
        let bound = Version::parse(bound)?;
        let by_numbers = self.compare_numbers(&bound, usize::MAX);
        let order =
            by_numbers.then_with(|| compare_pre_releases(self.pre_release, bound.pre_release));
        let comparable = dialect == Dialect::Semver
            || self.pre_release.is_none()
            || (bound.pre_release.is_some() && by_numbers.is_eq());
        Some(match operator {
            "" | "=" => order.is_eq(),
            "!=" => order.is_ne(),
            "<" => comparable && order.is_lt(),
            "<=" => comparable && order.is_le(),
            ">" => comparable && order.is_gt(),
            ">=" => comparable && order.is_ge(),
            "~>" => {
                let fixed = bound.numbers.len().saturating_sub(1);
                comparable && order.is_ge() && self.compare_numbers(&bound, fixed).is_eq()
            }
            _ => return None,
        })
    }

    /// Compares at most `places` numbers. Missing ones are zero.
    fn compare_numbers(&self, other: &Version<'_>, places: usize) -> Ordering {
        let places = places.min(self.numbers.len().max(other.numbers.len()));
        let padded = |numbers: &[u64], place| numbers.get(place).copied().unwrap_or(0);
        let [ours, theirs] =
            [&self.numbers, &other.numbers].map(|it| (0..places).map(move |at| padded(it, at)));
        ours.cmp(theirs)
    }
}

fn compare_pre_releases(ours: Option<&str>, theirs: Option<&str>) -> Ordering {
    fn parts(text: &str) -> impl Iterator<Item = Result<u64, &str>> {
        text.split('.').map(|part| part.parse().map_err(|_| part))
    }
    match (ours, theirs) {
        (Some(ours), Some(theirs)) => parts(ours).cmp(parts(theirs)),
        _ => theirs.is_some().cmp(&ours.is_some()),
    }
}

#[cfg(test)]
mod tests {
    use super::Dialect::{Loose, Semver};
    use super::satisfies;

    #[test]
    fn the_dialects_differ_only_in_pre_releases() {
        for (version, requirement, loose, semver) in [
            ("1.2", "1.2.0", true, true),
            ("v1.2.9", "~> 1.2.3", true, true),
            ("1.3.0", "~> 1.2.3", false, false),
            ("1.9", "~> 1.2", true, true),
            ("6.1.0-18-amd64", ">= 5.4", false, true),
            ("1.0.0-rc.10", "> 1.0.0-rc.9", true, true),
            ("1.0.0-rc.1", ">= 1.0.0", false, false),
            ("unknown", ">= 1", false, false),
            ("1.0", "about 1", false, false),
        ] {
            let both = [Loose, Semver].map(|dialect| satisfies(version, requirement, dialect));
            assert_eq!(both, [loose, semver], "{version} {requirement}");
        }
    }
}
