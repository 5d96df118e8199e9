//! Invariant: the key of every sealed variable is in the keyring.

use std::sync::Arc;

use decamp_model::{Index, Name};

use crate::txn::Txn;
use crate::variables::*;
use crate::{Key, Refusal};

const MOST_KEYS: usize = 1000;

impl Txn<'_> {
    pub(super) fn change_variable(
        &mut self,
        key: VariableKey,
        change: VariableChange,
    ) -> Result<(), Refusal> {
        let mut variable = match (self.state.variable(&key), &change) {
            (Some(old), _) => Variable::clone(old),
            (None, VariableChange::Put { .. } | VariableChange::Acquire { .. }) => {
                self.state.namespace(&key.namespace).ok_or(Refusal::NoSuchNamespace)?;
                Variable {
                    key,
                    items: None,
                    lock: None,
                    create_index: self.index,
                    modify_index: 0,
                    created_at: self.now,
                    modified_at: self.now,
                }
            }
            (None, VariableChange::Delete { expected }) => return check_index(0, *expected),
            (None, _) => return Err(Refusal::NoSuchVariable),
        };
        match change {
            VariableChange::Put { items, expected, holder } => {
                // One who names a lock that has lapsed must not write as if it were still held.
                if variable.lock.as_ref().map(|lock| &lock.terms.id) != holder.as_ref() {
                    return Err(Refusal::LockNotHeld);
                }
                check_index(variable.modify_index, expected)?;
                variable.items = Some(self.openable(items)?);
            }
            VariableChange::Delete { expected } => {
                check_admits(&variable, None)?;
                check_index(variable.modify_index, expected)?;
                self.state.variables.all.remove(&variable.key);
                self.touch_variable(variable.key);
                return Ok(());
            }
            VariableChange::Reseal { items, nonce } => {
                if !variable.items.as_ref().is_some_and(|old| old.bytes.starts_with(&nonce)) {
                    return Err(Refusal::VariableChanged);
                }
                variable.items = Some(self.openable(items)?);
                self.state.variables.insert(Arc::new(variable));
                return Ok(());
            }
            VariableChange::Acquire { terms, items } => {
                check_admits(&variable, Some(&terms.id))?;
                variable.items = items.map(|it| self.openable(it)).transpose()?.or(variable.items);
                variable.lock = Some(Lock { terms, renewed_at: self.now });
            }
            VariableChange::Renew(id) => {
                let lock = variable.lock.as_mut().filter(|lock| lock.terms.id == id);
                lock.ok_or(Refusal::LockNotHeld)?.renewed_at = self.now;
                self.state.variables.insert(Arc::new(variable));
                return Ok(());
            }
            VariableChange::Release(id) => {
                variable.lock.take_if(|lock| lock.terms.id == id).ok_or(Refusal::LockNotHeld)?;
            }
            VariableChange::Lapse(seen) => {
                variable.lock.take_if(|lock| *lock == seen).ok_or(Refusal::Stale)?;
            }
        }
        (variable.modify_index, variable.modified_at) = (self.index, self.now);
        self.touch_variable(variable.key.clone());
        self.state.variables.insert(Arc::new(variable));
        Ok(())
    }

    fn touch_variable(&mut self, key: VariableKey) {
        self.touch(Key::Variables);
        self.touch(Key::Variable(key));
    }

    /// A removal or a restore may have overtaken the write.
    fn openable(&self, items: Sealed) -> Result<Sealed, Refusal> {
        self.state.root_key(items.key).map(|_| items).ok_or(Refusal::KeyringChanged)
    }

    pub(super) fn change_keyring(&mut self, change: KeyringChange) -> Result<(), Refusal> {
        match change {
            KeyringChange::Begin(..) if !self.state.variables.keys.is_empty() => return Ok(()),
            KeyringChange::Begin(id, material) | KeyringChange::Rotate(id, material) => {
                self.add_key(id, material)?;
            }
            KeyringChange::Remove(id) => {
                if self.state.root_key(id).ok_or(Refusal::NoSuchRootKey)?.active {
                    return Err(Refusal::RootKeyActive);
                }
                let mut sealed = self.state.variables(None, "").filter_map(|it| it.items.as_ref());
                if sealed.any(|items| items.key == id) {
                    return Err(Refusal::RootKeyInUse);
                }
                drop(sealed);
                self.state.variables.keys.remove(&id);
            }
        }
        self.touch(Key::Keyring);
        Ok(())
    }

    fn add_key(&mut self, id: RootKeyId, material: KeyMaterial) -> Result<(), Refusal> {
        if self.state.root_key(id).is_some() {
            return Err(Refusal::KeyringChanged);
        }
        if self.state.variables.keys.len() >= MOST_KEYS {
            return Err(Refusal::KeyringFull(MOST_KEYS as u32));
        }
        let (create_index, modify_index, created_at) = (self.index, self.index, self.now);
        let retired = (self.state.active_root_key()).map(|old| RootKey {
            active: false,
            modify_index,
            ..RootKey::clone(old)
        });
        let new = RootKey { id, material, active: true, create_index, modify_index, created_at };
        for key in retired.into_iter().chain([new]) {
            self.state.variables.keys.insert(key.id, Arc::new(key));
        }
        Ok(())
    }
}

fn check_index(actual: Index, expected: Option<Index>) -> Result<(), Refusal> {
    if expected.is_none_or(|it| it == actual) { Ok(()) } else { Err(Refusal::VariableChanged) }
}

fn check_admits(variable: &Variable, holder: Option<&Name>) -> Result<(), Refusal> {
    match &variable.lock {
        Some(lock) if Some(&lock.terms.id) != holder => Err(Refusal::LockNotHeld),
        _ => Ok(()),
    }
}
