//! Stops that an operator wants made without any `shutdown_delay`.

use decamp_model::{AllocId, JobKey};

use crate::Refusal;
use crate::txn::Txn;

impl Txn<'_> {
    pub(super) fn stop_alloc_at_once(&mut self, id: AllocId) -> Result<(), Refusal> {
        self.stop_alloc_by_hand(id)?;
        self.edit_alloc(id, |alloc| alloc.hurried = true);
        Ok(())
    }

    pub(super) fn stop_job_at_once(&mut self, key: &JobKey, purge: bool) {
        let live: Vec<_> =
            self.state.allocs_of(key).filter(|a| a.is_live()).map(|a| a.id).collect();
        for id in live {
            self.edit_alloc(id, |alloc| alloc.hurried = true);
        }
        self.stop_job(key, purge);
    }
}
