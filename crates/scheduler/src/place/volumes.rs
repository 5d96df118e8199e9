//! Whether a node can give an allocation its volumes.

use std::collections::BTreeSet;

use decamp_model::job::{Group, VolumeRequest};
use decamp_model::{
    Allocation, Name, Node, PluginInstance, Topology, Usage, Volume, VolumeKey, VolumeUse,
};

use decamp_state::State;

use crate::draft::{Draft, Newcomer};

/// The volumes of one newcomer, looked up once for all nodes. An error is the text by which a
/// failed placement names its cause.
pub(super) struct Needs<'a> {
    host: Vec<(Name, bool)>,
    csi: Result<Vec<(&'a Volume, VolumeUse)>, String>,
}

impl<'a> Needs<'a> {
    pub fn of(draft: &Draft<'a>, group: &Group, newcomer: &Newcomer<'_>) -> Self {
        let (csi, host): (Vec<_>, Vec<_>) = group.volumes.iter().partition(|(_, it)| it.is_csi());
        let host = host.into_iter().map(|(_, it)| (it.source_for(newcomer.slot), it.read_only));
        let csi = csi.into_iter().map(|(label, request)| look_up(draft, label, request, newcomer));
        Self { host: host.collect(), csi: csi.collect() }
    }

    pub fn uses(self) -> Vec<VolumeUse> {
        self.csi.into_iter().flatten().map(|(_, used)| used).collect()
    }

    pub fn unmet(&self, draft: &Draft<'_>, node: &Node) -> Option<String> {
        let offers = |(name, only_reads): &(Name, bool)| {
            node.profile.host_volumes.get(name).is_some_and(|it| *only_reads || !it.read_only)
        };
        if !self.host.iter().all(offers) {
            return Some("missing compatible host volumes".to_owned());
        }
        match &self.csi {
            Ok(all) => all.iter().find_map(|(volume, _)| self.unmet_for(draft, node, volume)),
            Err(reason) => Some(reason.clone()),
        }
    }

    fn unmet_for(&self, draft: &Draft<'_>, node: &Node, volume: &Volume) -> Option<String> {
        let plugin = &volume.spec.plugin;
        let Some((_, instance)) = draft.state.node_plugin(plugin, node.id) else {
            return Some(format!("CSI plugin {plugin} is missing or unhealthy"));
        };
        if instance.has_controller && draft.state.controllers(plugin).next().is_none() {
            return Some(format!("CSI plugin {plugin} has no healthy controller"));
        }
        let info = instance.node.as_ref()?;
        let is_here =
            |topology: &Topology| topology.iter().all(|(k, v)| info.topology.get(k) == Some(v));
        if !volume.spec.topologies.is_empty() && !volume.spec.topologies.iter().any(is_here) {
            return Some("did not meet topology requirement".to_owned());
        }
        let is_full = info.max_volumes > 0 && self.count_on(draft, node, plugin) > info.max_volumes;
        is_full.then(|| format!("CSI plugin {plugin} has the maximum number of volumes"))
    }

    /// How many of the plugin's volumes the node would have with this allocation.
    fn count_on(&self, draft: &Draft<'_>, node: &Node, plugin: &Name) -> u64 {
        let live =
            draft.state.allocs_on(node.id).filter(|it| it.is_live()).flat_map(|it| &it.volumes);
        let arriving =
            draft.step.placements.iter().filter(|it| it.node == node.id).flat_map(|it| &it.volumes);
        let own = self.csi.iter().flatten().map(|(_, used)| used);
        let used = live.chain(arriving).chain(own).map(|it| (&it.plugin, &it.volume));
        let attached = draft.state.attachments_on(node.id).filter(|(_, it)| !it.fenced);
        let all = used.chain(attached.map(|(volume, _)| (&volume.spec.plugin, &volume.spec.key)));
        all.filter(|&(of, _)| of == plugin).collect::<BTreeSet<_>>().len() as u64
    }
}

/// Whether [`is_owed_plugin`] could hold for any node.
pub(super) fn serves_plugin(group: &Group) -> bool {
    group.tasks.iter().any(|task| PluginInstance::declared_by(task).is_some())
}

/// Whether the group serves a node plugin that this node lacks, and needs for its claims.
pub(crate) fn is_owed_plugin(state: &State, node: &Node, group: &Group) -> bool {
    let mut served = group.tasks.iter().filter_map(PluginInstance::declared_by);
    served.any(|plugin| plugin.role.serves_node() && state.lacks_plugin(node.id, &plugin.id))
}

fn look_up<'a>(
    draft: &Draft<'a>,
    label: &str,
    request: &VolumeRequest,
    newcomer: &Newcomer<'_>,
) -> Result<(&'a Volume, VolumeUse), String> {
    let id = request.source_for(newcomer.slot);
    let key = VolumeKey::new(draft.step.job.namespace.clone(), id.clone());
    let volume = draft.state.volume(&key).ok_or_else(|| format!("missing CSI Volume {id}"))?;
    let usage = Usage::of(request, &volume.spec)
        .filter(|usage| volume.spec.capabilities.contains(&usage.capability))
        .ok_or_else(|| {
            format!(
                "CSI volume {id} lacks the capability {} {}",
                request.access_mode, request.attachment_mode
            )
        })?;
    if is_taken(draft, volume, &usage, newcomer.previous) {
        return Err(format!("CSI volume {id} has exhausted its available writer claims"));
    }
    let (label, plugin) = (label.into(), volume.spec.plugin.clone());
    Ok((volume, VolumeUse { label, volume: key, plugin, usage, mounted: false, error: None }))
}

/// What the same job is giving up is no obstacle: the newcomer waits for the claim.
fn is_taken(
    draft: &Draft<'_>,
    volume: &Volume,
    usage: &Usage,
    previous: Option<&Allocation>,
) -> bool {
    let (key, job) = (&volume.spec.key, &draft.step.job);
    let clashes =
        |uses: &[VolumeUse]| uses.iter().any(|it| it.volume == *key && !it.usage.goes_with(usage));
    let stays = |alloc: &Allocation| {
        alloc.job != *job || (draft.is_wanted(alloc) && previous.is_none_or(|it| it.id != alloc.id))
    };
    let is_anothers = |alloc| draft.state.alloc(alloc).is_some_and(|alloc| alloc.job != *job);
    draft.state.users_of(key).any(|alloc| stays(alloc) && clashes(&alloc.volumes))
        || draft.step.placements.iter().any(|placement| clashes(&placement.volumes))
        || volume
            .claims()
            .any(|(_, alloc, claim)| !claim.usage.goes_with(usage) && is_anothers(alloc))
}
