//! A value that is printed reads back as itself.

use decamp_hcl::{Number, Source, Value, hcl1};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::evaluate;

/// Pieces that mean something to HCL, JSON or YAML.
const PIECES: &[&str] = &[
    "a", "é", "🚚", " ", "\n", "\t", "\r", "\u{1}", "\u{85}", "\u{2028}", "\"", "'", "\\", "#",
    ":", "-", "~", "{", "[", "&", "|", "1", ".", "e", "0x", "no", "null", "true",
];

fn text() -> impl Strategy<Value = String> + Clone {
    prop::collection::vec(prop::sample::select(PIECES), 0..4).prop_map(|pieces| pieces.concat())
}

fn scalar() -> impl Strategy<Value = Value> {
    prop_oneof![
        any::<bool>().prop_map(Value::Bool),
        any::<i64>().prop_map(|int| Value::Number((int / 2).into())),
        any::<i16>().prop_map(|n| Value::Number(Number::from_f64(f64::from(n) / 8.0).unwrap())),
        text().prop_map(Value::from),
    ]
}

fn value() -> impl Strategy<Value = Value> {
    prop_oneof![1 => Just(Value::Null), 8 => scalar()].prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from_iter),
            prop::collection::btree_map(text(), inner, 0..3).prop_map(Value::Object),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_value_reads_back_in_a_job_file(value in value()) {
        for form in ["@", "jsondecode(jsonencode(@))", "yamldecode(yamlencode(@))"] {
            let text = format!("v = {}", form.replace('@', &value.to_json().to_string()));
            let body = evaluate(&text).unwrap_or_else(|error| panic!("{error}"));
            prop_assert_eq!(&body.attribute("v").unwrap().value, &value, "{}", form);
        }
    }

    #[test]
    fn a_list_reads_back_in_an_agent_file(items in prop::collection::vec(scalar(), 0..4)) {
        let value = Value::from_iter(items);
        let printed = value.to_json();
        for text in [format!("v = {printed}"), format!("{{\"v\": {printed}}}")] {
            let body = hcl1::read(&Source::new("a", text)).unwrap_or_else(|error| panic!("{error}"));
            prop_assert_eq!(&body.attribute("v").unwrap().value, &value);
        }
    }
}
