//! Writes to variables, and Nomad's rules for their paths, sizes and locks.

use std::collections::BTreeMap;

use decamp_model::{DEFAULT_NAMESPACE, Duration, Name};
use decamp_state::variables::{LockTerms, VariableKey};
use serde::Deserialize;

use super::Invalid;

const LONGEST_PATH: usize = 128;
const LONGEST_LOCK_ID: usize = 128;
/// Of the keys and the values together.
const MOST_BYTES: usize = 64 * 1024;
const DEFAULT_LOCK_TIME: Duration = Duration::from_secs(15);
const SHORTEST_TTL: Duration = Duration::from_secs(10);
const LONGEST_LOCK_TIME: Duration = Duration::from_hours(24);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Variable {
    namespace: String,
    pub items: BTreeMap<String, String>,
    lock: Lock,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Lock {
    #[serde(rename = "ID")]
    id: String,
    #[serde(rename = "TTL")]
    ttl: String,
    #[serde(rename = "LockDelay")]
    delay: String,
}

impl Variable {
    /// As in Nomad, the path in the URL wins over the body's, and so does a namespace there.
    pub fn key(&self, namespace: Option<&str>, path: &str) -> Result<VariableKey, Invalid> {
        let written = Some(self.namespace.as_str()).filter(|it| !it.is_empty());
        check_path(path).map_err(|why| Invalid(format!("invalid path {path:?}: {why}")))?;
        let size: usize = self.items.iter().map(|(key, value)| key.len() + value.len()).sum();
        if size > MOST_BYTES {
            return Err(Invalid(format!(
                "variables are limited to 64KiB in total size, and this one has {size} bytes"
            )));
        }
        key(namespace.or(written).unwrap_or(DEFAULT_NAMESPACE), path)
    }

    /// The lock that the caller claims to hold.
    pub fn holder(&self) -> Option<Name> {
        Some(self.lock.id.as_str()).filter(|id| !id.is_empty()).map(Name::from)
    }

    pub fn lock_terms(&self) -> Result<LockTerms, Invalid> {
        if self.lock.id.len() > LONGEST_LOCK_ID {
            return Err(Invalid(format!("Lock.ID is over the limit of {LONGEST_LOCK_ID} bytes")));
        }
        Ok(LockTerms {
            id: self.holder().unwrap_or_else(|| uuid::Uuid::new_v4().to_string().into()),
            ttl: lock_time("TTL", &self.lock.ttl, SHORTEST_TTL)?,
            delay: lock_time("LockDelay", &self.lock.delay, Duration::ZERO)?,
        })
    }
}

/// Names one variable.
pub fn key(namespace: &str, path: &str) -> Result<VariableKey, Invalid> {
    match namespace {
        "*" => Err(Invalid("can not target wildcard (\"*\") namespace".into())),
        _ => Ok(VariableKey::new(namespace, path)),
    }
}

fn lock_time(member: &str, text: &str, least: Duration) -> Result<Duration, Invalid> {
    match if text.is_empty() { Ok(Duration::ZERO) } else { text.parse() } {
        Ok(time) if time.is_zero() => Ok(DEFAULT_LOCK_TIME),
        Ok(time) if (least..=LONGEST_LOCK_TIME).contains(&time) => Ok(time),
        _ => Err(Invalid(format!(
            "Lock.{member} must be a duration from {least} to {LONGEST_LOCK_TIME}, not {text:?}"
        ))),
    }
}

fn check_path(path: &str) -> Result<(), &'static str> {
    let is_allowed = |c: u8| c.is_ascii_alphanumeric() || b"-_~/".contains(&c);
    if !(1..=LONGEST_PATH).contains(&path.len()) || !path.bytes().all(is_allowed) {
        return Err("it must be 1 to 128 letters, digits, \"-\", \"_\", \"~\" and \"/\"");
    }
    match path.split('/').collect::<Vec<_>>()[..] {
        ref parts if parts.contains(&"") => Err("a slash must stand between two names"),
        ["nomad", "jobs" | "sentinel", ..] | ["nomad", "job-templates", _] => Ok(()),
        ["nomad", ..] => Err("\"nomad\" is reserved, but for nomad/jobs, nomad/sentinel, what is \
                              below those, and nomad/job-templates/NAME"),
        _ => Ok(()),
    }
}
