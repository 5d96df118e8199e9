//! Variables, and the keys that seal them. The state never sees a variable's items.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use decamp_model::{Duration, Index, Name, Timestamp};
use imbl::{OrdMap, OrdSet};
use serde::{Deserialize, Serialize};

use crate::State;

pub type RootKeyId = uuid::Uuid;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct VariableKey {
    pub namespace: Name,
    pub path: Name,
}

impl VariableKey {
    pub fn new(namespace: impl Into<Name>, path: impl Into<Name>) -> Self {
        Self { namespace: namespace.into(), path: path.into() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variable {
    pub key: VariableKey,
    /// Nothing if it was made only to be locked.
    pub items: Option<Sealed>,
    pub lock: Option<Lock>,
    pub create_index: Index,
    pub modify_index: Index,
    pub created_at: Timestamp,
    pub modified_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sealed {
    pub key: RootKeyId,
    /// The nonce, the ciphertext and the tag.
    pub bytes: Bytes,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lock {
    pub terms: LockTerms,
    pub renewed_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LockTerms {
    pub id: Name,
    pub ttl: Duration,
    /// How long after its `ttl` the lock still keeps others out, so that its holder can stop.
    pub delay: Duration,
}

impl Lock {
    /// Nobody can renew while there is no leader, so the count starts again with each tenure.
    pub fn lapses_at(&self, leading_since: Timestamp) -> Timestamp {
        self.renewed_at.max(leading_since) + self.terms.ttl + self.terms.delay
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RootKey {
    pub id: RootKeyId,
    pub material: KeyMaterial,
    /// It seals what is written now. Only the newest does.
    pub active: bool,
    pub create_index: Index,
    pub modify_index: Index,
    pub created_at: Timestamp,
}

/// It cannot be printed.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct KeyMaterial(pub Bytes);

impl fmt::Debug for KeyMaterial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<redacted>")
    }
}

/// What can be done to one variable. `expected` is its `ModifyIndex`, or 0 for none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum VariableChange {
    Put {
        items: Sealed,
        expected: Option<Index>,
        /// The id of its lock, if it has one.
        holder: Option<Name>,
    },
    Delete {
        expected: Option<Index>,
    },
    /// The same items under another key. Refused if they have changed, and wakes no watcher.
    Reseal {
        items: Sealed,
        /// How the sealed bytes that it replaces begin. An index would also change with the lock.
        nonce: Bytes,
    },
    /// Without `items`, it keeps those that it has.
    Acquire {
        terms: LockTerms,
        items: Option<Sealed>,
    },
    Renew(Name),
    Release(Name),
    /// Releases the lock, unless it has been renewed since.
    Lapse(Lock),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum KeyringChange {
    /// Changes nothing if there is a key already.
    Begin(RootKeyId, KeyMaterial),
    Rotate(RootKeyId, KeyMaterial),
    Remove(RootKeyId),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Variables {
    pub all: OrdMap<VariableKey, Arc<Variable>>,
    pub locked: OrdSet<VariableKey>,
    pub keys: OrdMap<RootKeyId, Arc<RootKey>>,
}

impl Variables {
    pub fn insert(&mut self, variable: Arc<Variable>) {
        match variable.lock {
            Some(_) => self.locked.insert(variable.key.clone()),
            None => self.locked.remove(&variable.key),
        };
        self.all.insert(variable.key.clone(), variable);
    }
}

impl State {
    pub fn variable(&self, key: &VariableKey) -> Option<&Arc<Variable>> {
        self.variables.all.get(key)
    }

    /// Those whose path begins with `prefix`, in one namespace or in all, in order.
    pub fn variables<'a>(
        &'a self,
        namespace: Option<&'a str>,
        prefix: &'a str,
    ) -> impl Iterator<Item = &'a Arc<Variable>> {
        let fits = move |key: &VariableKey| key.path.starts_with(prefix);
        (self.variables.all.range(VariableKey::new(namespace.unwrap_or(""), prefix)..))
            .take_while(move |(key, _)| namespace.is_none_or(|it| key.namespace == it && fits(key)))
            .filter_map(move |(key, variable)| fits(key).then_some(variable))
    }

    pub fn locks(&self) -> impl Iterator<Item = (&VariableKey, &Lock)> {
        self.variables
            .locked
            .iter()
            .filter_map(|key| Some((key, self.variable(key)?.lock.as_ref()?)))
    }

    pub fn root_key(&self, id: RootKeyId) -> Option<&Arc<RootKey>> {
        self.variables.keys.get(&id)
    }

    pub fn root_keys(&self) -> impl Iterator<Item = &Arc<RootKey>> {
        self.variables.keys.values()
    }

    pub fn active_root_key(&self) -> Option<&Arc<RootKey>> {
        self.root_keys().find(|key| key.active)
    }
}
