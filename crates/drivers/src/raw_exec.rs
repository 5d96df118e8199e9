//! The `raw_exec` driver: a task is a process on the host, with no isolation.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;

pub const NAME: &str = "raw_exec";

const KEYS: [&str; 4] = ["command", "args", "work_dir", "oom_score_adj"];

/// What a node reports about the driver.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fingerprint {
    pub detected: bool,
    pub healthy: bool,
    pub description: String,
    /// The driver's own attributes. A node with a detected driver also has `driver.<name> = "1"`.
    pub attributes: BTreeMap<String, String>,
}

/// The driver needs nothing from the host, but the agent's configuration has to enable it.
pub fn fingerprint(enabled: bool) -> Fingerprint {
    let attribute = enabled.then(|| (format!("driver.{NAME}"), "true".to_owned()));
    Fingerprint {
        detected: enabled,
        healthy: enabled,
        description: if enabled { "Healthy" } else { "disabled" }.to_owned(),
        attributes: attribute.into_iter().collect(),
    }
}

/// A task's `config` block.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Config {
    pub command: String,
    pub args: Vec<String>,
    pub work_dir: Option<PathBuf>,
    pub oom_score_adj: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConfigError {
    #[error("the raw_exec config needs a \"command\"")]
    NoCommand,
    #[error("the raw_exec config has no key {key:?}; the nearest valid one is {nearest:?}")]
    UnknownKey { key: String, nearest: &'static str },
    #[error("{key:?} in the raw_exec config must be {expected}, not {found}")]
    Invalid { key: String, expected: &'static str, found: String },
}

impl Config {
    /// Reads the members of a `config` block whose variables have been interpolated.
    pub fn parse<'a, K: AsRef<str>>(
        members: impl IntoIterator<Item = (K, &'a Value)>,
    ) -> Result<Self, ConfigError> {
        let mut config = Self::default();
        for (key, value) in members.into_iter().filter(|(_, value)| !value.is_null()) {
            let key = key.as_ref();
            let invalid = |expected| ConfigError::Invalid {
                key: key.to_owned(),
                expected,
                found: value.to_string(),
            };
            match key {
                "command" => config.command = text(value).ok_or_else(|| invalid("a string"))?,
                "args" => {
                    let args = value.as_array().and_then(|list| list.iter().map(text).collect());
                    config.args = args.ok_or_else(|| invalid("a list of strings"))?;
                }
                "work_dir" => {
                    let dir = text(value).filter(|dir| dir.is_empty() || dir.starts_with('/'));
                    let dir = dir.ok_or_else(|| invalid("an absolute path"))?;
                    config.work_dir = (!dir.is_empty()).then(|| dir.into());
                }
                "oom_score_adj" => {
                    let score = text(value).and_then(|it| it.parse().ok()).filter(|n| *n <= 1000);
                    config.oom_score_adj =
                        Some(score.ok_or_else(|| invalid("a whole number from 0 to 1000"))?);
                }
                _ => return Err(unknown(key)),
            }
        }
        if config.command.is_empty() { Err(ConfigError::NoCommand) } else { Ok(config) }
    }
}

fn unknown(key: &str) -> ConfigError {
    let nearest = KEYS.into_iter().min_by_key(|valid| strsim::levenshtein(key, valid));
    ConfigError::UnknownKey { key: key.to_owned(), nearest: nearest.unwrap_or_default() }
}

/// As in HCL, a number or a boolean stands for its text.
fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse(block: Value) -> Result<Config, ConfigError> {
        Config::parse(block.as_object().unwrap())
    }

    #[test]
    fn strings_and_numbers_convert_both_ways() {
        let block =
            json!({"command": "x", "args": [5, "a"], "oom_score_adj": "7", "work_dir": "/srv"});
        let expected = Config {
            command: "x".into(),
            args: vec!["5".into(), "a".into()],
            work_dir: Some("/srv".into()),
            oom_score_adj: Some(7),
        };
        assert_eq!(parse(block), Ok(expected));
    }

    #[test]
    fn a_mistake_names_its_key() {
        for (block, message) in [
            (json!({"command": null}), "needs a \"command\""),
            (json!({"comand": "x"}), "no key \"comand\"; the nearest valid one is \"command\""),
            (json!({"args": "-l"}), "\"args\" in the raw_exec config must be a list"),
            (json!({"work_dir": "local"}), "must be an absolute path, not \"local\""),
            (json!({"oom_score_adj": -1}), "from 0 to 1000, not -1"),
            (json!({"oom_score_adj": 1001}), "from 0 to 1000, not 1001"),
        ] {
            let error = parse(block).unwrap_err().to_string();
            assert!(error.contains(message), "{error}");
        }
    }
}
