//! What holds for a job with any of its values replaced, however senselessly.

use decamp_jobspec::{Limits, ParseOptions, complete, parse_checked, validate};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::{BEYOND, SHOP, draft};

/// The pointers to everything inside `value`.
fn pointers(value: &Value) -> Vec<String> {
    let inner: Vec<(String, &Value)> = match value {
        Value::Array(items) => {
            items.iter().enumerate().map(|(n, it)| (n.to_string(), it)).collect()
        }
        Value::Object(members) => members.iter().map(|(key, it)| (key.clone(), it)).collect(),
        _ => Vec::new(),
    };
    let below = |(step, value): (String, _)| {
        pointers(value).into_iter().chain([String::new()]).map(move |it| format!("/{step}{it}"))
    };
    inner.into_iter().flat_map(below).collect()
}

/// Mostly a value of the same type, so that the draft gets as far as validation.
fn replacement(old: &Value, choice: Index) -> Value {
    let choices = match old {
        Value::Number(_) => json!([0, 1, -1, 65_535, i32::MAX, u32::MAX, i64::MAX, i64::MIN, null]),
        Value::String(_) => {
            json!(["", "é", "${", "${JOB}-${BASE}", "batch", "system", "../", null])
        }
        Value::Bool(flag) => json!([!flag, null]),
        Value::Array(items) => json!([[], ([&items[..], items].concat()), [{}], null]),
        _ => json!([{}, null, 1]),
    };
    choice.get(choices.as_array().unwrap()).clone()
}

fn drafts() -> impl Strategy<Value = Value> {
    let changes = prop::collection::vec(any::<(Index, Index)>(), 1..4);
    (select(vec![draft(SHOP), draft(BEYOND)]), changes).prop_map(|(mut draft, changes)| {
        for (place, choice) in changes {
            let pointer = place.get(&pointers(&draft)).clone();
            if let Some(value) = draft.pointer_mut(&pointer) {
                *value = replacement(value, choice);
            }
        }
        draft
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn completing_a_valid_job_again_changes_nothing(draft in drafts()) {
        if let Ok(job) = complete(&draft) && validate(&job, &Limits::default()).errors.is_empty() {
            prop_assert_eq!(complete(&json!(job)).unwrap(), job);
        }
    }

    #[test]
    fn a_printed_draft_reads_back_or_its_mistake_has_a_line(draft in drafts()) {
        match parse_checked("a.json", &format!("{draft:#}"), &ParseOptions::default()) {
            Ok(read) => prop_assert_eq!(read, draft),
            Err(error) => {
                prop_assert!(complete(&draft).is_err(), "{error}");
                prop_assert!(!error.to_string().starts_with("a.json:1:"), "{error}");
            }
        }
    }
}
