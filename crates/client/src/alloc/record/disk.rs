//! What an allocation records of the disk that it inherits.

use decamp_model::{AllocId, DiskCopy, TaskEventKind};
use decamp_protocol::Intent;

use super::Record;
use crate::alloc::task::Now;
use crate::disk::Fetched;

/// A cause may quote a path of any length.
const LONGEST_CAUSE: usize = 400;

impl Record {
    /// The allocation whose disk is to be copied now.
    pub(in crate::alloc) fn wanted_disk(&self) -> Option<AllocId> {
        let is_due = self.order.intent == Intent::Prepare && self.disk != DiskCopy::Done;
        self.order.disk_from.filter(|_| is_due)
    }

    /// Tells the tasks when the servers begin to ask for a copy, and when they give it up.
    pub(super) fn review_disk(&mut self, now: Now) {
        // After a restore they may ask again, and a copy would replace what the tasks have written.
        let has_written = self.tasks.iter().any(|task| task.run > 0 || task.supplies.begun);
        if self.order.disk_from.is_some() && has_written {
            self.disk = DiskCopy::Done;
        }
        let wanted = self.wanted_disk();
        match (std::mem::replace(&mut self.awaited_disk, wanted), wanted) {
            (before, Some(from)) if before != wanted => {
                let message = format!("Copying the disk of allocation {from}");
                self.tell_all(TaskEventKind::TaskSetup, &message, now);
            }
            (Some(from), None) if self.order.intent != Intent::Stop => {
                self.disk = DiskCopy::Pending;
                let message = format!("The disk of allocation {from} is lost; starting without it");
                self.tell_all(TaskEventKind::TaskSetup, &message, now);
            }
            _ => {}
        }
    }

    pub(in crate::alloc) fn copy_ended(&mut self, outcome: Result<Fetched, String>, now: Now) {
        let Some(from) = self.awaited_disk else { return };
        let message = match outcome {
            Ok(Fetched::Whole { bytes }) => {
                format!("Copied the disk of allocation {from} ({bytes} bytes)")
            }
            Ok(Fetched::Gone) => {
                format!("The disk of allocation {from} is gone from its node; starting without it")
            }
            Err(cause) => return self.copy_failed(from, abridge(cause), now),
        };
        (self.disk, self.awaited_disk) = (DiskCopy::Done, None);
        self.tell_all(TaskEventKind::TaskSetup, &message, now);
    }

    fn copy_failed(&mut self, from: AllocId, cause: String, now: Now) {
        if !matches!(&self.disk, DiskCopy::Failed(known) if *known == cause) {
            let message = format!("Cannot copy the disk of allocation {from}, will retry: {cause}");
            self.tell_all(TaskEventKind::SetupFailure, &message, now);
            self.disk = DiskCopy::Failed(cause);
        }
    }

    fn tell_all(&mut self, kind: TaskEventKind, message: &str, now: Now) {
        self.tasks.iter_mut().for_each(|task| task.note(kind, message, now));
    }
}

/// Drops the middle of a long one.
fn abridge(mut cause: String) -> String {
    if cause.len() > LONGEST_CAUSE {
        let cuts = [LONGEST_CAUSE / 2, cause.len() - LONGEST_CAUSE / 2];
        let [start, end] = cuts.map(|at| cause.floor_char_boundary(at));
        cause.replace_range(start..end, "…");
    }
    cause
}
