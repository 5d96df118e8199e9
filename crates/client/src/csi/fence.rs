//! Keeps out calls that were overtaken, so that a former leader detaches nothing.

use std::collections::HashMap;
use std::sync::Arc;

use decamp_model::{Index, VolumeKey};

/// Orders leaders. A restore raises the epoch, and terms and generations may then begin again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Authority {
    pub epoch: u64,
    pub term: u64,
}

/// Held for the length of a call about one volume.
pub type Turn = Arc<tokio::sync::Mutex<()>>;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Stale {
    #[error("the node has heard from a newer leader")]
    Leader,
    #[error("the node has had a newer call for this volume")]
    Generation,
}

#[derive(Default)]
pub struct Fence {
    newest: Authority,
    volumes: HashMap<VolumeKey, (Index, Turn)>,
}

impl Fence {
    pub fn raise(&mut self, leader: Authority) {
        if leader > self.newest {
            self.newest = leader;
            // The term now keeps out all that these did. A call in progress keeps its turn.
            self.volumes.retain(|_, (generation, turn)| {
                *generation = 0;
                Arc::strong_count(turn) > 1
            });
        }
    }

    pub fn admit(&mut self, leader: Authority) -> Result<(), Stale> {
        self.raise(leader);
        if leader < self.newest { Err(Stale::Leader) } else { Ok(()) }
    }

    pub fn admit_for(
        &mut self,
        leader: Authority,
        volume: &VolumeKey,
        generation: Index,
    ) -> Result<Turn, Stale> {
        self.admit(leader)?;
        let (newest, turn) = self.volumes.entry(volume.clone()).or_default();
        if generation < *newest {
            return Err(Stale::Generation);
        }
        *newest = generation;
        Ok(turn.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeat_is_admitted_and_an_overtaken_call_is_not() {
        let mut fence = Fence::default();
        let mut call = |epoch, term, volume, generation| {
            fence
                .admit_for(Authority { epoch, term }, &VolumeKey::new("", volume), generation)
                .err()
        };
        assert_eq!(
            [call(0, 5, "a", 9), call(0, 5, "a", 9), call(0, 5, "b", 1)],
            [None, None, None]
        );
        assert_eq!(call(0, 5, "a", 8), Some(Stale::Generation));
        assert_eq!(call(0, 4, "c", 99), Some(Stale::Leader));
        assert_eq!(call(1, 1, "a", 2), None, "after a restore");
        assert_eq!(call(0, 6, "a", 99), Some(Stale::Leader));
    }

    #[test]
    fn a_new_leader_waits_for_the_old_ones_call_on_that_volume_alone() {
        let mut fence = Fence::default();
        let mut turn = |term, volume| {
            fence.admit_for(Authority { epoch: 0, term }, &VolumeKey::new("", volume), 1).unwrap()
        };
        let _in_progress = turn(1, "a").try_lock_owned().unwrap();
        assert!(turn(2, "a").try_lock().is_err());
        assert!(turn(2, "b").try_lock().is_ok());
    }
}
