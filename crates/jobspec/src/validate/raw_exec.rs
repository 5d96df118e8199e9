//! The `config` block of a `raw_exec` task, so that a mistake shows before the task starts.

use decamp_model::job::Config;
use serde_json::Value;

use super::{Checker, unsupported};

pub const NAME: &str = "raw_exec";
const KEYS: [&str; 4] = ["command", "args", "work_dir", "oom_score_adj"];

pub fn check(c: &mut Checker<'_>, config: &Config) {
    c.require(config.get("command").is_some_and(|it| !it.is_null()), "config has no command");
    for (key, value) in config.iter().filter(|(_, value)| !value.is_null()) {
        let (fits, expected) = match key.as_str() {
            "command" => (is_text(value) && value != "", "a string that is not empty"),
            "args" => {
                (value.as_array().is_some_and(|it| it.iter().all(is_text)), "a list of strings")
            }
            "work_dir" => (value.as_str().is_some_and(may_be_absolute), "an absolute path"),
            "oom_score_adj" => (is_oom_score(value), "a whole number from 0 to 1000"),
            _ => {
                check_stranger(c, key);
                continue;
            }
        };
        c.require(fits, format_args!("config {key} must be {expected}"));
    }
}

fn check_stranger(c: &mut Checker<'_>, key: &str) {
    if unsupported::RAW_EXEC_KEYS.contains(&key) {
        return;
    }
    match decamp_hcl::nearest(key, KEYS) {
        Some(near) => c.error(format_args!("unknown config key {key:?}; did you mean {near:?}?")),
        None => c.error(format_args!("unknown config key {key:?}; {NAME} has {}", KEYS.join(", "))),
    }
}

/// Numbers and bools stand for their text.
fn is_text(value: &Value) -> bool {
    value.as_str().map_or(value.is_number() || value.is_boolean(), |text| !text.contains('\0'))
}

fn may_be_absolute(path: &str) -> bool {
    path.is_empty() || path.starts_with('/') || path.starts_with("${")
}

fn is_oom_score(value: &Value) -> bool {
    value.as_u64().or_else(|| value.as_str()?.parse().ok()).is_some_and(|score| score <= 1000)
}
