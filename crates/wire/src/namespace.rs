//! Namespaces.

use decamp_model::Namespace;
use serde::Serialize;

use crate::encode::or_null;

pub fn full(namespace: &Namespace) -> impl Serialize {
    object! {
        Name: &namespace.name,
        Description: &namespace.description,
        Quota: "",
        Meta: or_null(&namespace.meta),
        CreateIndex: namespace.create_index,
        ModifyIndex: namespace.modify_index,
    }
}
