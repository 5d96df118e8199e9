//! The reader against what rmp-serde writes, and against bytes that nobody wrote.

use std::collections::BTreeMap;

use bytes::Bytes;
use decamp_pack::{from_slice, to_vec};
use proptest::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Shape {
    Unit,
    Numbers(i8, i32, i64, u16, u64),
    Text(Option<String>),
    Record { flag: bool, ratio: f64, blob: Bytes },
    List(Vec<Shape>),
    Map(BTreeMap<u32, Shape>),
}

fn shapes() -> impl Strategy<Value = Shape> {
    let leaf = prop_oneof![
        Just(Shape::Unit),
        (any::<(i8, i32, i64, u16, u64)>(), 0..64)
            .prop_map(|((a, b, c, d, e), shift)| Shape::Numbers(a, b, c >> shift, d, e >> shift)),
        proptest::option::of(".{0,300}").prop_map(Shape::Text),
        (any::<bool>(), -1e30..1e30, proptest::collection::vec(any::<u8>(), 0..300))
            .prop_map(|(flag, ratio, blob)| Shape::Record { flag, ratio, blob: blob.into() }),
    ];
    leaf.prop_recursive(3, 64, 20, |inner| {
        prop_oneof![
            proptest::collection::vec(inner.clone(), 0..20).prop_map(Shape::List),
            proptest::collection::btree_map(any::<u32>(), inner, 0..20).prop_map(Shape::Map),
        ]
    })
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Older {
    kept: u8,
}

#[derive(Serialize)]
struct Newer {
    added: Shape,
    kept: u8,
}

proptest! {
    #[test]
    fn what_is_written_is_read_back_and_no_prefix_of_it_is(shape in shapes(), cut: prop::sample::Index) {
        let bytes = to_vec(&shape).unwrap();
        prop_assert_eq!(from_slice::<Shape>(&bytes).unwrap(), shape);
        prop_assert!(from_slice::<Shape>(&bytes[..cut.index(bytes.len())]).is_err());
    }

    #[test]
    fn an_unknown_field_is_skipped(added in shapes()) {
        let bytes = to_vec(&Newer { added, kept: 7 }).unwrap();
        prop_assert_eq!(from_slice::<Older>(&bytes).unwrap(), Older { kept: 7 });
    }

    #[test]
    fn damage_is_read_as_rmp_serde_reads_it_or_refused(shape in shapes(), at: prop::sample::Index, byte: u8) {
        let mut bytes = to_vec(&shape).unwrap();
        *at.get_mut(&mut bytes) = byte;
        if let (Ok(ours), Ok(theirs)) = (from_slice::<Shape>(&bytes), rmp_serde::from_slice::<Shape>(&bytes)) {
            prop_assert_eq!(to_vec(&ours).unwrap(), to_vec(&theirs).unwrap());
        }
    }
}

#[test]
fn a_value_of_any_shape_is_read_back() {
    let value = json!({"a": [null, true, -40_000, u64::MAX, 0.5], "b": "x".repeat(70_000)});
    assert_eq!(from_slice::<Value>(&to_vec(&value).unwrap()).unwrap(), value);
}

#[test]
fn deep_nesting_and_a_false_length_are_refused() {
    let error = from_slice::<Value>(&vec![0x91; 1_000_000]).unwrap_err();
    assert!(error.to_string().contains("nests"), "{error}");
    let error = from_slice::<Vec<u64>>(&[0xdd, 0xff, 0xff, 0xff, 0xff, 1]).unwrap_err();
    assert!(error.to_string().contains("too soon"), "{error}");
}
