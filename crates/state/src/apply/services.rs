//! An operator's changes to the service catalog.

use decamp_model::{AllocId, ServiceInstance};

use crate::txn::Txn;

impl Txn<'_> {
    /// The node's next report puts it back, if the node still offers it.
    pub(super) fn delete_service(&mut self, alloc: AllocId, service: &ServiceInstance) {
        self.edit_alloc(alloc, |alloc| alloc.services.retain(|it| it != service));
    }
}
