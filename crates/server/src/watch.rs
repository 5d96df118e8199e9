//! Wakes those who wait for a key, and nobody else.

use std::collections::HashMap;
use std::sync::Arc;

use decamp_state::{Changes, Key};
use parking_lot::Mutex;
use tokio::sync::Notify;

#[derive(Default)]
pub(crate) struct Watches(Mutex<Registry>);

#[derive(Default)]
struct Registry {
    by_key: HashMap<Key, HashMap<u64, Arc<Notify>>>,
    last_id: u64,
}

/// A subscription to some keys, which ends when it is dropped.
pub struct Watch {
    watches: Arc<Watches>,
    id: u64,
    keys: Vec<Key>,
    bell: Arc<Notify>,
}

impl Watches {
    pub fn subscribe(self: &Arc<Self>, keys: &[Key]) -> Watch {
        let (mut registry, bell) = (self.0.lock(), Arc::new(Notify::new()));
        registry.last_id += 1;
        let id = registry.last_id;
        for key in keys {
            registry.by_key.entry(key.clone()).or_default().insert(id, bell.clone());
        }
        Watch { watches: self.clone(), id, keys: keys.to_vec(), bell }
    }

    pub fn wake(&self, changes: &Changes) {
        let by_key = &self.0.lock().by_key;
        let ring = |bells: &HashMap<_, Arc<Notify>>| bells.values().for_each(|it| it.notify_one());
        if changes.contains(&Key::Everything) {
            by_key.values().for_each(ring);
        } else {
            changes.iter().filter_map(|key| by_key.get(key)).for_each(ring);
        }
    }
}

impl Watch {
    /// Returns once a key has changed since the subscription or the last return. Cancel-safe.
    pub async fn changed(&self) {
        self.bell.notified().await;
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let by_key = &mut self.watches.0.lock().by_key;
        for key in &self.keys {
            let is_last = by_key.get_mut(key).is_some_and(|bells| {
                bells.remove(&self.id);
                bells.is_empty()
            });
            if is_last {
                by_key.remove(key);
            }
        }
    }
}
