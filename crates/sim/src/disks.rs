//! A model of ephemeral disks: what they hold, and how a node copies one for its heir.

use std::collections::BTreeSet;

use decamp_model::{AllocId, DiskCopy, Duration, NodeId, Timestamp};

use crate::clock::Timer;
use crate::world::World;

const COPYING: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Disk {
    /// The allocations whose data it holds.
    pub writers: BTreeSet<AllocId>,
    pub copy: DiskCopy,
    /// The disk that its node is told to fetch.
    pub source: Option<AllocId>,
    attempt_ends: Option<Timestamp>,
}

impl World {
    /// Begins and ends the node's attempts to fetch disks. Each is all or nothing.
    pub fn copy_disks(&mut self, node: NodeId) {
        let now = self.clock.now();
        let disks = self.clients[&node].disks.iter().filter(|(_, it)| it.copy != DiskCopy::Done);
        let due = disks.filter_map(|(&heir, it)| Some((heir, it.source?, it.attempt_ends)));
        for (heir, source, attempt_ends) in due.collect::<Vec<_>>() {
            let is_over = attempt_ends.is_some_and(|end| end <= now);
            let outcome = is_over.then(|| self.fetch(node, source));
            let client = self.clients.get_mut(&node);
            let Some(disk) = client.and_then(|it| it.disks.get_mut(&heir)) else { continue };
            match outcome {
                Some(Ok(writers)) => {
                    (disk.writers, disk.copy) = (writers, DiskCopy::Done);
                    self.checker.copied(source);
                    continue;
                }
                Some(Err(cause)) => {
                    (disk.copy, disk.attempt_ends) = (DiskCopy::Failed(cause.to_owned()), None);
                }
                None => {}
            }
            let end = disk.attempt_ends.get_or_insert_with(|| now + self.dice.about(COPYING));
            self.clock.at(*end, Timer::Work(node));
        }
    }

    fn fetch(&mut self, to: NodeId, source: AllocId) -> Result<BTreeSet<AllocId>, &'static str> {
        let mut clients = self.clients.iter();
        let found = clients.find_map(|(&id, it)| Some((id, it, it.disks.get(&source)?)));
        let (from, holder, disk) = found.ok_or("the disk is gone")?;
        let is_parted = !holder.is_on || holder.is_cut_off || self.clients[&to].is_cut_off;
        if from != to && is_parted {
            Err("its node cannot be reached")
        } else if !self.cured && (self.copies_fail || self.dice.mishap(4)) {
            Err("the stream broke")
        } else {
            Ok(disk.writers.clone())
        }
    }
}
