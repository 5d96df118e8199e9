use std::sync::Arc;

use decamp_model::{DEFAULT_NAMESPACE, JobKey, JobStatus, Name, Namespace, VolumeKey};

use crate::txn::Txn;
use crate::{Key, Refusal};

impl Txn<'_> {
    pub(super) fn put_namespace(&mut self, mut namespace: Namespace) {
        let old = self.state.namespace(&namespace.name);
        namespace.create_index = old.map_or(self.index, |old| old.create_index);
        namespace.modify_index = self.index;
        self.state.namespaces.insert(namespace.name.clone(), Arc::new(namespace));
        self.touch(Key::Namespaces);
    }

    pub(super) fn delete_namespace(&mut self, name: &Name) -> Result<(), Refusal> {
        self.state.namespace(name).ok_or(Refusal::NoSuchNamespace)?;
        if name == DEFAULT_NAMESPACE {
            return Err(Refusal::DefaultNamespace);
        }
        let jobs = self.state.jobs(JobKey::new(name.clone(), "")..);
        let in_use = jobs
            .take_while(|job| job.key.namespace == *name)
            .find(|job| job.status != JobStatus::Dead)
            .map(|job| job.key.id.clone());
        if let Some(job) = in_use {
            return Err(Refusal::NamespaceInUse { namespace: name.clone(), job });
        }
        let first = self.state.volumes(VolumeKey::new(name.clone(), "")..).next();
        if let Some(volume) = first.filter(|volume| volume.spec.key.namespace == *name) {
            return Err(Refusal::NamespaceHasVolume(volume.spec.key.clone()));
        }
        if let Some(variable) = self.state.variables(Some(name), "").next() {
            let path = variable.key.path.clone();
            return Err(Refusal::NamespaceHasVariable { namespace: name.clone(), path });
        }
        self.state.namespaces.remove(name);
        self.touch(Key::Namespaces);
        Ok(())
    }
}
