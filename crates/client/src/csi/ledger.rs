//! What the node has staged or published.
//!
//! Invariant: a mount is on disk here before the plugin is asked for it, and until the plugin has
//! removed it. So the servers can find every mount again after a restore.

use std::io;
use std::path::PathBuf;

use decamp_model::{ClaimCall, ClaimVerb, HeldVolume};
use parking_lot::Mutex;

use crate::Error;
use crate::store::Journal;

pub struct Ledger {
    /// Locked from reading `held` until replacing it.
    journal: Mutex<Journal>,
    held: Mutex<Vec<HeldVolume>>,
}

impl Ledger {
    pub fn open(path: PathBuf) -> Result<Self, Error> {
        let journal = Journal::new(path);
        Ok(Self { held: Mutex::new(journal.load()?.unwrap_or_default()), journal: journal.into() })
    }

    pub fn held(&self) -> Vec<HeldVolume> {
        self.held.lock().clone()
    }

    /// Records the call as having taken effect. Blocks.
    pub fn enter(&self, call: &ClaimCall) -> io::Result<()> {
        let journal = self.journal.lock();
        let old = self.held();
        let new = after(old.clone(), call);
        if new != old {
            journal.save(&new)?;
            // A release that a power loss undoes is merely repeated.
            if matches!(call.verb, ClaimVerb::Stage | ClaimVerb::Publish(_)) {
                journal.sync()?;
            }
            *self.held.lock() = new;
        }
        Ok(())
    }
}

fn after(mut held: Vec<HeldVolume>, call: &ClaimCall) -> Vec<HeldVolume> {
    let is_it = |it: &HeldVolume| it.volume == call.volume;
    if matches!(call.verb, ClaimVerb::Stage | ClaimVerb::Publish(_)) && !held.iter().any(is_it) {
        held.push(HeldVolume {
            volume: call.volume.clone(),
            provider_node: call.provider_node.clone(),
            by_controller: call.by_controller,
            usage: call.usage.clone(),
            allocs: Vec::new(),
        });
    }
    match (call.verb, held.iter_mut().find(|it| is_it(it))) {
        (ClaimVerb::Publish(id), Some(it)) if !it.allocs.contains(&id) => it.allocs.push(id),
        (ClaimVerb::Unpublish(id), Some(it)) => it.allocs.retain(|&other| other != id),
        (ClaimVerb::Unstage, _) => held.retain(|it| !is_it(it)),
        _ => {}
    }
    held
}

#[cfg(test)]
mod tests {
    use decamp_model::ClaimVerb::{Publish, Stage, Unpublish, Unstage};
    use decamp_model::{AllocId, VolumeKey};

    use super::*;

    #[test]
    fn every_stage_may_be_repeated_and_survives_a_restart() {
        let home = tempfile::tempdir().unwrap();
        let open = || Ledger::open(home.path().join("ledger")).unwrap();
        let (a, b) = (AllocId::MIN, AllocId::MAX);
        for (verb, allocs) in [
            (Stage, Some(vec![])),
            (Publish(a), Some(vec![a])),
            (Publish(b), Some(vec![a, b])),
            (Unpublish(a), Some(vec![b])),
            (Unpublish(b), Some(vec![])),
            (Unstage, None),
        ] {
            let call = ClaimCall {
                verb,
                volume: VolumeKey::new("default", "db"),
                generation: 1,
                external_id: "disk".into(),
                provider_node: "machine".into(),
                by_controller: true,
                usage: Default::default(),
                context: Default::default(),
                publish_context: Default::default(),
                secrets: Default::default(),
            };
            (0..2).for_each(|_| open().enter(&call).unwrap());
            let held: Vec<_> = open().held().into_iter().map(|it| it.allocs).collect();
            assert_eq!(held, Vec::from_iter(allocs));
        }
    }
}
