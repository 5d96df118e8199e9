//! This server's copy of the state, as Raft drives it.
//!
//! Invariant: a change is published before anyone is told of it, and the leader's tasks are told
//! before the write that made it returns.

use std::io::{self, Read};
use std::sync::Arc;

use bytes::Bytes;
use decamp_raft::{Machine, SnapshotWriter};
use decamp_state::{Changes, Command, Entry, FORMAT, Key, Restore, State};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::leader::Tenure;
use crate::watch::{Watch, Watches};

/// Reports and decisions up to this size take a millisecond or two, so readers wait for them. That
/// saves copying every path to a changed record, whenever nobody holds the state.
const IN_PLACE_BYTES: usize = 32 << 10;

#[derive(Default)]
pub(crate) struct Replica {
    state: Mutex<Arc<State>>,
    watches: Arc<Watches>,
    /// Present while this server acts as the leader.
    pub tenure: watch::Sender<Option<Arc<Tenure>>>,
}

impl Replica {
    pub fn state(&self) -> Arc<State> {
        self.state.lock().clone()
    }

    pub fn watch(&self, keys: &[Key]) -> Watch {
        self.watches.subscribe(keys)
    }

    pub fn tenure(&self) -> Option<Arc<Tenure>> {
        self.tenure.borrow().clone()
    }

    fn publish(&self, state: State, changes: Changes) {
        let old = std::mem::replace(&mut *self.state.lock(), Arc::new(state));
        self.announce(changes);
        drop(old); // Outside the lock, and after the wake-ups: this may free a great deal.
    }

    fn announce(&self, changes: Changes) {
        self.watches.wake(&changes);
        if let Some(tenure) = self.tenure() {
            tenure.hear_of(changes);
        }
    }
}

impl Machine for Replica {
    fn apply(&self, term: u64, bytes: &[u8]) -> io::Result<Bytes> {
        let entry = Entry::decode(bytes)?;
        let is_slow = |it: &Command| matches!(it, Command::Restore(_, Restore::Finish));
        let is_small = |it: &Command| matches!(it, Command::Report { .. } | Command::Decide { .. });
        let results = if bytes.len() <= IN_PLACE_BYTES && entry.commands.iter().all(is_small) {
            let applied = Arc::make_mut(&mut *self.state.lock()).apply(term, entry);
            self.announce(applied.changes);
            applied.results
        } else {
            let mut state = State::clone(&self.state());
            // Reading a whole snapshot must not keep heartbeats off this thread.
            let applied = match entry.commands.iter().any(is_slow) {
                true => tokio::task::block_in_place(|| state.apply(term, entry)),
                false => state.apply(term, entry),
            };
            if state.level() > FORMAT {
                return Err(io::Error::other(format!(
                    "the cluster is at state format {}, and this version supports {FORMAT}; upgrade it",
                    state.level()
                )));
            }
            self.publish(state, applied.changes);
            applied.results
        };
        decamp_pack::to_vec(&results).map(Bytes::from).map_err(io::Error::other)
    }

    fn snapshot(&self) -> SnapshotWriter {
        let state = self.state();
        Box::new(move |to| state.write_to(to))
    }

    fn restore(&self, from: &mut dyn Read) -> io::Result<()> {
        self.publish(State::read_from(from)?, [Key::Everything].into());
        Ok(())
    }
}
