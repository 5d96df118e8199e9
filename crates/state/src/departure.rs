//! What has to leave a draining node.

use decamp_model::{AllocId, Allocation, Drain, DrainSpec, Name, NodeId, StopReason, Volume};

use crate::State;

impl State {
    /// Whether the allocation belongs to a job that runs on every node.
    pub fn is_system(&self, alloc: &Allocation) -> bool {
        self.spec(alloc.spec).is_some_and(|version| version.job.kind.is_system())
    }

    /// The allocations that must end before a drain of `node` is complete.
    pub fn departing(&self, node: NodeId, spec: DrainSpec) -> impl Iterator<Item = &Allocation> {
        self.allocs_on(node)
            .map(|alloc| &**alloc)
            .filter(move |it| it.is_live() && !self.stays(it, spec))
    }

    /// System jobs stay if the drain ignores them, and with them the node plugins that they use.
    pub fn stays(&self, alloc: &Allocation, spec: DrainSpec) -> bool {
        let is_spared =
            |it: &Allocation| spec.ignore_system_jobs && it.is_wanted() && self.is_system(it);
        let is_used = |plugin: &Name| {
            self.allocs_on(alloc.node)
                .any(|it| is_spared(it) && it.volumes.iter().any(|v| v.plugin == *plugin))
        };
        let serves_one = || alloc.plugins.iter().any(|it| it.role.serves_node() && is_used(&it.id));
        is_spared(alloc) || (alloc.is_wanted() && serves_one())
    }

    /// The claims that must be released before a drain of `node` is complete.
    pub fn departing_claims(
        &self,
        node: NodeId,
        spec: DrainSpec,
    ) -> impl Iterator<Item = (&Volume, AllocId)> {
        let binding = self.attachments_on(node).filter(|(_, attachment)| !attachment.fenced);
        let claims =
            binding.flat_map(|(volume, it)| it.claims.keys().map(move |&alloc| (volume, alloc)));
        claims.filter(move |&(_, id)| self.alloc(id).is_none_or(|alloc| !self.stays(alloc, spec)))
    }

    /// The allocations that have ended on `node`, and whose migrating disks have yet to leave it.
    pub fn departing_disks(&self, node: NodeId) -> impl Iterator<Item = &Allocation> {
        self.allocs_on(node).map(|alloc| &**alloc).filter(|alloc| {
            let group = || self.spec(alloc.spec)?.job.group(&alloc.group);
            let is_awaited =
                alloc.next.is_some() || matches!(alloc.stop, Some(StopReason::Drained { .. }));
            alloc.keeps_disk
                && !alloc.is_live()
                && is_awaited
                && !self.is_system(alloc)
                && group().is_some_and(|group| group.ephemeral_disk.migrate)
        })
    }

    /// The allocations that inherit a disk from `node`. One that has ended awaits a successor.
    pub fn heirs_of(&self, node: NodeId) -> impl Iterator<Item = &Allocation> {
        let rows = self.indexes.heirs.range((node, AllocId::MIN)..=(node, AllocId::MAX));
        rows.filter_map(|&(_, id)| Some(&**self.alloc(id)?))
    }

    pub fn heir_of(&self, source: &Allocation) -> Option<&Allocation> {
        let is_its =
            |heir: &&Allocation| heir.inherits.as_ref().is_some_and(|it| it.from == source.id);
        self.heirs_of(source.node).find(is_its)
    }

    /// Whether the node is draining, and has or may yet get a claim that `plugin` must release.
    pub fn drain_needs(&self, node: NodeId, plugin: &Name) -> bool {
        let drain =
            self.node(node).filter(|node| node.is_ready()).and_then(|node| node.drain.as_ref());
        drain.is_some_and(|drain| {
            self.departing_claims(node, drain.spec).any(|(volume, _)| volume.spec.plugin == *plugin)
                || self
                    .departing(node, drain.spec)
                    .flat_map(|it| &it.volumes)
                    .any(|it| it.plugin == *plugin)
        })
    }

    /// Whether the allocation is live on a node that is down or gone. That is seldom so of any, and
    /// then costs no look-up.
    pub fn is_stranded(&self, alloc: &Allocation) -> bool {
        alloc.is_live() && self.indexes.stranded.contains(&alloc.node)
    }

    pub(crate) fn index_stranded(&mut self, node: NodeId) {
        let is_away = self.node(node).is_none_or(|node| !node.is_ready());
        if is_away && self.allocs_on(node).any(|alloc| alloc.is_live()) {
            self.indexes.stranded.insert(node);
        } else if self.indexes.stranded.contains(&node) {
            self.indexes.stranded.remove(&node);
        }
    }

    /// Looks among the few nodes that are draining, before the many.
    pub fn drain_of(&self, node: NodeId) -> Option<&Drain> {
        let node = self.is_draining(node).then(|| self.node(node))??;
        node.drain.as_ref().filter(|_| node.is_ready())
    }

    pub fn is_draining(&self, node: NodeId) -> bool {
        self.indexes.draining.contains(&node)
    }

    pub fn draining_nodes(&self) -> impl Iterator<Item = NodeId> {
        self.indexes.draining.iter().copied()
    }
}
