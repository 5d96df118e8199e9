//! Reading volumes and plugins.

use std::ops::RangeBounds;
use std::sync::Arc;

use decamp_model::{
    AllocId, Allocation, Attachment, Name, NodeId, PluginInstance, Volume, VolumeKey,
};

use crate::State;

/// A task that serves a plugin, and its allocation.
pub type Instance<'a> = (&'a Allocation, &'a PluginInstance);

impl State {
    pub fn volume(&self, key: &VolumeKey) -> Option<&Arc<Volume>> {
        self.volumes.get(key)
    }

    /// By namespace, and then by id.
    pub fn volumes(
        &self,
        keys: impl RangeBounds<VolumeKey>,
    ) -> impl DoubleEndedIterator<Item = &Arc<Volume>> {
        self.volumes.range(keys).map(|(_, volume)| volume)
    }

    /// The live allocations that were placed with the volume, whether or not they have a claim yet.
    pub fn users_of<'a>(
        &'a self,
        key: &VolumeKey,
    ) -> impl Iterator<Item = &'a Arc<Allocation>> + use<'a> {
        let rows = (key.clone(), AllocId::MIN)..=(key.clone(), AllocId::MAX);
        self.indexes.volume_users.range(rows).filter_map(|&(_, id)| self.alloc(id))
    }

    pub fn attachments_on(&self, node: NodeId) -> impl Iterator<Item = (&Volume, &Attachment)> {
        let rows = self.indexes.attachments.range((node, VolumeKey::default())..);
        let volumes =
            rows.take_while(move |(on, _)| *on == node).filter_map(|(_, key)| self.volume(key));
        volumes.filter_map(move |volume| Some((&**volume, volume.attachments.get(&node)?)))
    }

    /// The ids of the plugins that have an instance, in order.
    pub fn plugin_ids(&self) -> impl Iterator<Item = &Name> {
        let mut last = None;
        self.indexes
            .plugins
            .iter()
            .map(|(id, ..)| id)
            .filter(move |&id| last.replace(id) != Some(id))
    }

    /// The plugin's instances in live allocations, on all nodes.
    pub fn instances_of<'a>(&'a self, plugin: &'a Name) -> impl Iterator<Item = Instance<'a>> {
        self.instances_in(plugin, NodeId::MIN, NodeId::MAX)
    }

    pub fn instances_on<'a>(
        &'a self,
        plugin: &'a Name,
        node: NodeId,
    ) -> impl Iterator<Item = Instance<'a>> {
        self.instances_in(plugin, node, node)
    }

    fn instances_in<'a>(
        &'a self,
        plugin: &'a Name,
        first: NodeId,
        last: NodeId,
    ) -> impl Iterator<Item = Instance<'a>> {
        let rows = (plugin.clone(), first, AllocId::MIN)..=(plugin.clone(), last, AllocId::MAX);
        let allocs = self.indexes.plugins.range(rows).filter_map(|&(.., id)| self.alloc(id));
        allocs.flat_map(move |alloc| {
            alloc.plugins.iter().filter(move |it| it.id == *plugin).map(move |it| (&**alloc, it))
        })
    }

    /// The instance to send the node's calls to.
    pub fn node_plugin<'a>(&'a self, plugin: &'a Name, node: NodeId) -> Option<Instance<'a>> {
        self.best(self.instances_on(plugin, node).filter(|(_, it)| it.node.is_some())).next()
    }

    /// The instances that can take controller calls, the best first.
    pub fn controllers<'a>(&'a self, plugin: &'a Name) -> impl Iterator<Item = Instance<'a>> {
        self.best(self.instances_of(plugin).filter(|(_, it)| it.controller.is_some()))
    }

    /// While two versions overlap, the one that stays is preferred, and then the newer.
    fn best<'a>(
        &self,
        instances: impl Iterator<Item = Instance<'a>>,
    ) -> impl Iterator<Item = Instance<'a>> {
        let is_up = |alloc: &Allocation| self.node(alloc.node).is_some_and(|node| node.is_ready());
        let mut usable: Vec<_> =
            instances.filter(|(alloc, it)| it.healthy && is_up(alloc)).collect();
        usable.sort_by_key(|(alloc, _)| (alloc.is_wanted(), alloc.create_index, alloc.id));
        usable.into_iter().rev()
    }

    /// Whether a ready node has claims, or allocations that wait for them, and no instance of their
    /// plugin. It is then owed one, eligible or not: nothing else can release them.
    pub fn lacks_plugin(&self, node: NodeId, plugin: &Name) -> bool {
        let is_there = |(alloc, it): Instance<'_>| alloc.is_wanted() && it.role.serves_node();
        let is_needed = || {
            let mut uses =
                self.allocs_on(node).filter(|it| it.is_live()).flat_map(|it| &it.volumes);
            self.attachments_on(node)
                .any(|(volume, it)| !it.fenced && volume.spec.plugin == *plugin)
                || uses.any(|it| it.plugin == *plugin)
        };
        self.node(node).is_some_and(|node| node.is_ready())
            && !self.instances_on(plugin, node).any(is_there)
            && is_needed()
    }

    /// Whether every ready node has said what it has mounted since the last restore.
    pub fn knows_all_mounts(&self) -> bool {
        self.epoch() == 0
            || self.nodes(..).all(|it| !it.is_ready() || it.mounts_epoch == self.epoch())
    }
}
