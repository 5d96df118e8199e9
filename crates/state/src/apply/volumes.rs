//! Registering volumes, and storing how far their attachments have come.
//!
//! Invariant: an allocation is told that a volume is mounted exactly while its claim is published
//! in its node's present boot.

use std::collections::BTreeMap;

use decamp_model::{
    AllocId, Allocation, AttachStage, Attachment, Claim, ClaimStage, HeldVolume, Index, NodeId,
    Volume, VolumeKey, VolumeSpec,
};

use crate::txn::Txn;
use crate::{Key, Refusal};

impl Txn<'_> {
    pub(super) fn register_volume(&mut self, spec: VolumeSpec) -> Result<(), Refusal> {
        self.state.namespace(&spec.key.namespace).ok_or(Refusal::NoSuchNamespace)?;
        let same_disk = |other: &VolumeSpec| {
            (&other.plugin, &other.external_id) == (&spec.plugin, &spec.external_id)
        };
        // Claims are kept by volume, so two names for one disk could give it two writers.
        if let Some(twin) =
            self.state.volumes(..).find(|it| it.spec.key != spec.key && same_disk(&it.spec))
        {
            return Err(Refusal::DiskTaken(twin.spec.key.clone()));
        }
        let mut volume = match self.state.volume(&spec.key) {
            Some(old) if !same_disk(&old.spec) => return Err(Refusal::DiskChanged),
            Some(old) => Volume { spec, ..Volume::clone(old) },
            None => Volume {
                spec,
                attachments: BTreeMap::new(),
                create_index: self.index,
                modify_index: self.index,
                created_at: self.now,
                modified_at: self.now,
            },
        };
        // New secrets or options may be the very thing that a failing call needs.
        for failure in volume.attachments.values_mut().filter_map(|it| it.failure.as_mut()) {
            failure.retry_at = self.now;
        }
        self.put_volume(volume);
        Ok(())
    }

    /// `force` forgets claims that are being released. It never takes a volume from an allocation.
    pub(super) fn deregister_volume(
        &mut self,
        key: &VolumeKey,
        force: bool,
    ) -> Result<(), Refusal> {
        let volume = self.state.volume(key).ok_or(Refusal::NoSuchVolume)?;
        let claimant = volume.claims().map(|(_, alloc, _)| alloc).next().filter(|_| !force);
        if let Some(alloc) = self.state.users_of(key).map(|alloc| alloc.id).next().or(claimant) {
            return Err(Refusal::VolumeInUse(alloc));
        }
        self.remove_volume(key);
        Ok(())
    }

    pub(super) fn force_detach(&mut self, key: &VolumeKey, node: NodeId) -> Result<(), Refusal> {
        let mut volume = Volume::clone(self.state.volume(key).ok_or(Refusal::NoSuchVolume)?);
        let Some(attachment) = volume.attachments.get_mut(&node) else { return Ok(()) };
        let is_live = |id: &&AllocId| self.state.alloc(**id).is_some_and(|alloc| alloc.is_live());
        if let Some(&alloc) = attachment.claims.keys().find(is_live) {
            return Err(Refusal::VolumeInUse(alloc));
        }
        (attachment.forced, attachment.failure) = (true, None);
        self.put_volume(volume);
        Ok(())
    }

    /// Carries out the claim watcher's decision.
    pub(super) fn set_attachment(
        &mut self,
        key: &VolumeKey,
        epoch: Index,
        (node, node_epoch): (NodeId, Option<Index>),
        attachment: Option<Attachment>,
    ) -> Result<(), Refusal> {
        let is_same_node = self.state.node(node).map(|node| node.epoch) == node_epoch;
        let volume = self.state.volume(key).filter(|it| is_same_node && it.modify_index == epoch);
        // An allocation's end can overtake its grant, and its node's drain may then be complete.
        let is_overtaken = |volume: &Volume| {
            let old = volume.attachments.get(&node);
            let claimants = attachment.iter().flat_map(|new| new.claims.keys());
            let mut granted =
                claimants.filter(|id| old.is_none_or(|it| !it.claims.contains_key(id)));
            granted.any(|&id| self.state.alloc(id).is_none_or(|alloc| !alloc.is_wanted()))
        };
        if volume.is_none_or(|volume| is_overtaken(volume)) {
            self.touch(Key::Volume(key.clone()));
            return Err(Refusal::Stale);
        }
        self.replace_attachment(key, node, attachment);
        Ok(())
    }

    fn replace_attachment(&mut self, key: &VolumeKey, node: NodeId, new: Option<Attachment>) {
        let Some(mut volume) = self.state.volume(key).map(|it| Volume::clone(it)) else { return };
        match new {
            Some(attachment) => volume.attachments.insert(node, attachment),
            None => volume.attachments.remove(&node),
        };
        self.put_volume(volume);
        self.tell_users(node);
    }

    /// Brings what the node's allocations know of their volumes up to date.
    pub(super) fn tell_users(&mut self, node: NodeId) {
        let Some(profile) = self.state.node(node).map(|node| node.profile.clone()) else { return };
        let users = self.state.allocs_on(node).filter(|it| it.is_live() && !it.volumes.is_empty());
        for old in users.cloned().collect::<Vec<_>>() {
            let mut volumes = old.volumes.clone();
            for used in &mut volumes {
                let attachment =
                    self.state.volume(&used.volume).and_then(|it| it.attachments.get(&node));
                used.mounted = attachment.is_some_and(|it| {
                    let is_published =
                        it.claims.get(&old.id).is_some_and(|it| it.stage == ClaimStage::Published);
                    is_published && it.stage == AttachStage::Staged && it.boot_id == profile.boot_id
                });
                let failure =
                    attachment.and_then(|it| it.failure.as_ref()).filter(|_| !used.mounted);
                used.error = failure.map(|failure| failure.message.clone());
            }
            if volumes != old.volumes {
                self.put_alloc(Allocation { volumes, ..Allocation::clone(&old) });
            }
        }
    }

    /// After a restore the state may be wrong about a node's mounts either way. A claim that the
    /// node does not hold, and a mount that no claim explains, are both put up for release.
    pub(super) fn report_mounts(&mut self, id: NodeId, held: &[HeldVolume]) -> Result<(), Refusal> {
        let mut node = self.copy_of_node(id)?;
        let mut attachments: BTreeMap<_, _> = self
            .state
            .attachments_on(id)
            .map(|(it, on)| (it.spec.key.clone(), on.clone()))
            .collect();
        for (key, attachment) in &mut attachments {
            let allocs =
                held.iter().find(|held| held.volume == *key).map_or(&[][..], |it| &it.allocs);
            let unheld = attachment.claims.iter_mut().filter(|(alloc, _)| !allocs.contains(alloc));
            unheld.for_each(|(_, claim)| claim.stage = ClaimStage::Unpublishing);
        }
        for held in held {
            let attachment = (attachments.entry(held.volume.clone()))
                .or_insert_with(|| adopted(held, &node.profile.boot_id));
            // One that is only staged needs a claim to stand for it until it is detached.
            let stand_in = attachment.claims.is_empty().then_some(&AllocId::MIN);
            for &alloc in held.allocs.iter().chain(stand_in.filter(|_| held.allocs.is_empty())) {
                let claim = Claim { stage: ClaimStage::Unpublishing, usage: held.usage.clone() };
                attachment.claims.entry(alloc).or_insert(claim);
            }
            (attachment.stage, attachment.unstaged) = (AttachStage::Staged, false);
        }
        for (key, attachment) in attachments {
            self.replace_attachment(&key, id, Some(attachment));
        }
        node.mounts_epoch = self.state.epoch();
        self.put_node(node);
        Ok(())
    }
}

fn adopted(held: &HeldVolume, boot_id: &str) -> Attachment {
    Attachment {
        stage: AttachStage::Staged,
        provider_node: held.provider_node.clone(),
        usage: held.usage.clone(),
        by_controller: held.by_controller,
        publish_context: BTreeMap::new(),
        boot_id: boot_id.to_owned(),
        claims: BTreeMap::new(),
        unstaged: false,
        fenced: false,
        forced: false,
        failure: None,
    }
}
