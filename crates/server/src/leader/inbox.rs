//! What has happened since the deciders last looked. It merges, so it stays small however long a
//! pass takes, and adding to it never waits for one.

use std::collections::BTreeSet;

use decamp_control::HealthTable;
use decamp_model::{AllocId, LiveHealth, NodeId};
use decamp_state::{Changes, Key};
use parking_lot::Mutex;
use tokio::sync::Notify;

#[derive(Default)]
pub(crate) struct Inbox {
    contents: Mutex<Contents>,
    bell: Notify,
}

#[derive(Default)]
pub(super) struct Contents {
    pub changes: Changes,
    pub health: HealthTable,
    pub health_changes: BTreeSet<AllocId>,
}

impl Inbox {
    pub fn health(&self) -> HealthTable {
        self.contents.lock().health.clone()
    }

    pub(super) fn add_changes(&self, changes: impl IntoIterator<Item = Key>) {
        self.contents.lock().changes.extend(changes);
        self.bell.notify_one();
    }

    pub(super) fn set_health(
        &self,
        node: NodeId,
        all: impl Iterator<Item = (AllocId, LiveHealth)>,
    ) {
        let mut contents = self.contents.lock();
        for (alloc, health) in all {
            if contents.health.set(node, alloc, health) {
                contents.health_changes.insert(alloc);
                self.bell.notify_one();
            }
        }
    }

    pub(super) fn forget_health(&self, node: NodeId) {
        let mut contents = self.contents.lock();
        let forgotten = contents.health.forget(node);
        contents.health_changes.extend(forgotten);
        self.bell.notify_one();
    }

    pub(super) fn take(&self) -> Contents {
        let mut contents = self.contents.lock();
        let health = contents.health.clone();
        std::mem::replace(&mut contents, Contents { health, ..Contents::default() })
    }

    pub(super) async fn filled(&self) {
        self.bell.notified().await;
    }
}
