//! Replaces the state with an operator's snapshot, which arrives through the log in pieces.
//!
//! Invariant: the epoch and the index end up above any that a node has seen, in this cluster or in
//! the snapshot's. Neither state knows how far the snapshot's cluster got, or whether the snapshot
//! has been restored before. So the clock is the bound: no cluster takes a command a microsecond.

use bytes::Bytes;
use decamp_model::{Timestamp, UploadId};
use imbl::Vector;

use crate::txn::Txn;
use crate::{Head, Key, Refusal, Restore, State};

/// Leaves room to count on below 2^53, past which readers of JSON round.
const HIGHEST_START: u64 = 1 << 52;

/// The pieces of a snapshot that have arrived. The next upload, or the next tenure, drops them.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Upload {
    pub id: UploadId,
    pub pieces: Vector<Bytes>,
}

impl Txn<'_> {
    pub(super) fn restore(&mut self, id: UploadId, step: Restore) -> Result<(), Refusal> {
        match (step, self.state.upload.as_mut().filter(|upload| upload.id == id)) {
            (Restore::Begin, _) => self.state.upload = Some(Upload { id, pieces: Vector::new() }),
            (_, None) => return Err(Refusal::UploadDropped),
            (Restore::Piece(piece), Some(upload)) => upload.pieces.push_back(piece),
            (Restore::Finish, Some(upload)) => {
                let pieces: Vec<&[u8]> = upload.pieces.iter().map(AsRef::as_ref).collect();
                let saved = State::read_from(&mut pieces.concat().as_slice());
                self.replace_state(saved.map_err(|e| Refusal::BadSnapshot(e.to_string()))?)?;
            }
        }
        Ok(())
    }

    fn replace_state(&mut self, mut saved: State) -> Result<(), Refusal> {
        let (ours, theirs) = (self.state.head, saved.head);
        let bad = |cause: &str| Err(Refusal::BadSnapshot(cause.to_owned()));
        if theirs.cluster.is_none() {
            return bad("it holds no cluster");
        }
        if theirs.level > ours.level {
            return bad("it is in a newer format than some servers read; upgrade them all first");
        }
        if theirs.index.max(theirs.epoch) >= 2 * HIGHEST_START {
            return bad("its index is out of range");
        }

        let above = |ours: u64, theirs: u64| ours.max(theirs).max(microseconds(self.now)) + 1;
        self.index = above(ours.index, theirs.index);
        self.receipt.index = self.index;
        saved.head = Head {
            cluster: theirs.cluster,
            level: ours.level,
            epoch: above(ours.epoch, theirs.epoch),
            index: self.index,
            time: ours.time.max(theirs.time),
            awaits_tenure: true,
        };
        let replaced = self.state.replaced_clusters.iter().copied().chain(ours.cluster);
        saved.replaced_clusters.extend(replaced);
        saved.upload = None;
        *self.state = saved;
        self.touch(Key::Everything);
        Ok(())
    }
}

fn microseconds(time: Timestamp) -> u64 {
    u64::try_from(time.as_nanos() / 1000).unwrap_or(0).min(HIGHEST_START)
}
