//! Variables, their locks, and the keyring.

use std::collections::BTreeMap;

use decamp_model::Index;
use decamp_state::variables::{LockTerms, RootKey, Variable, VariableKey};
use serde::Serialize;

use crate::encode::{Text, or_null};

/// An entry of a list.
pub fn stub(variable: &Variable) -> impl Serialize {
    object! {
        Namespace: &variable.key.namespace,
        Path: &variable.key.path,
        CreateIndex: variable.create_index,
        ModifyIndex: variable.modify_index,
        CreateTime: variable.created_at,
        ModifyTime: variable.modified_at;
        Lock: variable.lock.as_ref().map(|it| lock(&it.terms)),
    }
}

fn lock(terms: &LockTerms) -> impl Serialize {
    object! { ID: &terms.id, TTL: Text(terms.ttl), LockDelay: Text(terms.delay) }
}

pub fn full(variable: &Variable, items: &BTreeMap<String, String>) -> impl Serialize {
    object! { ..stub(variable), ; Items: or_null(items) }
}

/// What a conflict shows of a variable that is missing or locked.
pub fn blank(key: &VariableKey) -> impl Serialize {
    object! {
        Namespace: &key.namespace,
        Path: &key.path,
        CreateIndex: 0,
        ModifyIndex: 0,
        CreateTime: 0,
        ModifyTime: 0,
    }
}

pub fn root_key(key: &RootKey) -> impl Serialize {
    object! {
        KeyID: key.id,
        Algorithm: "aes256-gcm",
        State: if key.active { "active" } else { "inactive" },
        CreateIndex: key.create_index,
        ModifyIndex: key.modify_index,
        CreateTime: key.created_at,
        PublishTime: 0,
    }
}

pub fn rotated(key: &RootKey, index: Index) -> impl Serialize {
    object! { Key: root_key(key), Index: index }
}
