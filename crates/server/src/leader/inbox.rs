//! What has happened since the deciders last looked. It merges, so it stays small however long a
//! pass takes, and adding to it never waits for one.

use std::collections::{BTreeMap, BTreeSet};

use decamp_control::{Agenda, HealthTable};
use decamp_model::{AllocId, LiveHealth, NodeId, Verdict};
use decamp_state::{Changes, Key, State};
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
    /// Each serves as soon as the state has this verdict.
    promised: BTreeMap<(NodeId, AllocId), Verdict>,
}

impl Inbox {
    pub fn health(&self) -> HealthTable {
        self.contents.lock().health.clone()
    }

    pub(super) fn add_changes(&self, changes: impl IntoIterator<Item = Key>) {
        let mut heeded = changes.into_iter().filter(Agenda::heeds).peekable();
        if heeded.peek().is_some() {
            self.contents.lock().changes.extend(heeded);
            self.bell.notify_one();
        }
    }

    pub(super) fn set_health(
        &self,
        node: NodeId,
        all: impl Iterator<Item = (AllocId, LiveHealth)>,
    ) {
        let mut contents = self.contents.lock();
        for (alloc, health) in all {
            contents.promised.remove(&(node, alloc));
            if contents.health.set(node, alloc, health) {
                contents.health_changes.insert(alloc);
                self.bell.notify_one();
            }
        }
    }

    /// For allocations that serve, and whose verdicts are on their way into the log. The deciders
    /// then hear of both in one pass.
    pub(super) fn promise_serving(
        &self,
        node: NodeId,
        all: impl Iterator<Item = (AllocId, Verdict)>,
    ) {
        self.contents.lock().promised.extend(all.map(|(alloc, verdict)| ((node, alloc), verdict)));
    }

    pub(super) fn forget_health(&self, node: NodeId) {
        let mut contents = self.contents.lock();
        let of_node = (node, AllocId::MIN)..=(node, AllocId::MAX);
        contents.promised.extract_if(of_node, |_, _| true).for_each(drop);
        let forgotten = contents.health.forget(node);
        contents.health_changes.extend(forgotten);
        self.bell.notify_one();
    }

    pub(super) fn take(&self, committed: &State) -> Contents {
        let mut contents = self.contents.lock();
        let Contents { health, health_changes, promised, .. } = &mut *contents;
        promised.retain(|&(node, id), verdict| {
            let is_due = committed.alloc(id).is_some_and(|alloc| alloc.verdict == Some(*verdict));
            if is_due && health.set(node, id, LiveHealth::Serving) {
                health_changes.insert(id);
            }
            !is_due
        });
        let (health, promised) = (health.clone(), std::mem::take(promised));
        std::mem::replace(&mut contents, Contents { health, promised, ..Contents::default() })
    }

    pub(super) async fn filled(&self) {
        self.bell.notified().await;
    }
}
