//! What the targets demand of every input, besides that it causes no panic and no hang.

use std::fmt::Display;

use decamp_jobspec::{Limits, complete, validate};
use serde_json::Value;

/// An error fits on a screen, and holds nothing that a terminal would obey.
pub fn check_error(error: impl Display) {
    let text = error.to_string();
    assert!(text.chars().count() < 4000, "{text}");
    assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{text:?}");
}

/// Takes a draft the way that a server does. A valid job must survive being fetched and sent again.
pub fn check_draft(draft: &Value) {
    let job = match complete(draft) {
        Ok(job) => job,
        Err(error) => return check_error(error),
    };
    if validate(&job, &Limits::default()).errors.is_empty() {
        let fetched = serde_json::to_value(&job).expect("a job has a JSON form");
        assert_eq!(complete(&fetched).expect("a job's JSON is a draft"), job);
    }
}
