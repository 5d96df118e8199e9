//! What really happens to disks: one writer, stages in order, and nothing left behind.

use std::collections::{BTreeMap, BTreeSet};

use decamp_model::{AccessMode, AllocId, Allocation, ClaimVerb, Name, NodeId, Usage};
use decamp_state::{Command, Decision, State};

use super::drains::kind;
use super::{Change, Checker, Clients};
use crate::storage::{Operation, PLUGIN, Provider};
use crate::{Verdict, ensure};

fn is_live(state: &State, alloc: AllocId) -> bool {
    state.alloc(alloc).is_some_and(|alloc| alloc.is_live())
}

fn runs(clients: &Clients, node: NodeId, alloc: AllocId) -> bool {
    clients[&node].runs.get(&alloc).is_some_and(|run| run.has_processes())
}

/// The attachments whose release may skip the node's stages: nothing live used them at a time when
/// their node was lost, or an operator had vouched for it.
#[derive(Default)]
pub(super) struct WriteOffs(BTreeSet<(Name, NodeId)>);

impl WriteOffs {
    pub fn note(&mut self, state: &State) {
        let earlier = std::mem::take(&mut self.0);
        for volume in state.volumes(..) {
            for (&node, it) in &volume.attachments {
                let place = (volume.spec.key.id.clone(), node);
                let is_away = it.forced || state.node(node).is_none_or(|node| !node.is_ready());
                let is_unused = || !it.claims.keys().any(|&alloc| is_live(state, alloc));
                if earlier.contains(&place) || (is_away && is_unused()) {
                    self.0.insert(place);
                }
            }
        }
    }
}

impl Checker {
    /// `new` has reached the provider while `pending` goes on.
    pub fn overlap(&self, pending: &Operation, new: &Operation) -> Verdict {
        let (first, second) = (pending.claim.verb, new.claim.verb);
        ensure!(
            !first.is_for_controller() || first == second || pending.is_stray || new.is_stray,
            "{} of {} is sent before {} has a definite answer",
            second.rpc(),
            new.place.0,
            first.rpc()
        );
        Ok(())
    }

    /// The provider is about to finish the operation.
    pub fn operation(
        &self,
        operation: &Operation,
        state: &State,
        clients: &Clients,
        provider: &Provider,
    ) -> Verdict {
        let (place @ (id, node), claim) = (&operation.place, &operation.claim);
        let call = format!("{} of {id} on {}", claim.verb.rpc(), claim.provider_node);
        if let Some(objection) = provider.objection(operation) {
            let is_excused = claim.verb != ClaimVerb::Unstage && self.write_offs.0.contains(place);
            ensure!(is_excused, "{call} is out of order: it {objection}");
        }
        match claim.verb {
            ClaimVerb::Attach => {
                let others = || provider.attached.iter().filter(|other| *other != place);
                let is_shared = claim.usage.capability.access != AccessMode::SingleNodeWriter;
                let is_alone = others().all(|other| other.0 != *id);
                ensure!(is_shared || is_alone, "{call} leaves it attached to two nodes");
                let (held, most) =
                    (others().filter(|it| it.1 == *node).count(), provider.traits.max_volumes);
                ensure!(most == 0 || (held as u64) < most, "{call} is one volume too many");
            }
            ClaimVerb::Unpublish(alloc) => {
                ensure!(!is_live(state, alloc), "{call} is for a live allocation");
            }
            ClaimVerb::Unstage | ClaimVerb::Detach => {
                let mut users =
                    provider.mounts.get(place).into_iter().flat_map(|it| it.published.keys());
                let is_used = users.any(|&it| is_live(state, it) && runs(clients, *node, it));
                ensure!(!is_used, "{call} is under a live user");
            }
            ClaimVerb::Stage | ClaimVerb::Publish(_) => {}
        }
        Ok(())
    }

    /// Judges by the tasks that run and the mounts that work, on nodes that are heard or not.
    pub fn disks(&self, clients: &Clients, provider: &Provider) -> Verdict {
        let mut writers = BTreeMap::<&Name, (NodeId, &Usage)>::new();
        let is_shared = |it: &Usage| it.capability.access == AccessMode::MultiNodeMultiWriter;
        for ((id, node), mount) in provider.mounts.iter().filter(|(_, mount)| !mount.is_dead) {
            for (&alloc, usage) in mount.published.iter().filter(|(_, usage)| !usage.read_only) {
                if runs(clients, *node, alloc)
                    && let Some((other, theirs)) = writers.insert(id, (*node, usage))
                {
                    let [here, there] = [node, &other].map(|node| &clients[node].profile.name);
                    let may_share = is_shared(usage) && is_shared(theirs);
                    ensure!(may_share, "volume {id} has two writers, on {here} and {there}");
                }
            }
        }
        Ok(())
    }
}

pub(super) fn check_start(alloc: &Allocation, provider: &Provider) -> Verdict {
    for id in alloc.volumes.iter().map(|used| &used.volume.id) {
        let mount = provider.mounts.get(&(id.clone(), alloc.node)).filter(|mount| !mount.is_dead);
        let is_mounted = mount.is_some_and(|mount| mount.published.contains_key(&alloc.id));
        ensure!(is_mounted, "{} starts without volume {id}", alloc.name());
    }
    Ok(())
}

/// Where disks are attached or have a mount that works.
fn in_reach(provider: &Provider) -> impl Iterator<Item = &(Name, NodeId)> {
    let mounted = provider.mounts.iter().filter(|(_, mount)| !mount.is_dead);
    provider.attached.iter().chain(mounted.map(|(place, _)| place))
}

pub(super) fn check_finished_drain(
    change: &Change<'_>,
    command: &Command,
    provider: &Provider,
) -> Verdict {
    let Command::Decide { decision: Decision::FinishDrain { node, .. }, .. } = command else {
        return Ok(());
    };
    let state = change.before;
    let Some(node) = state.node(*node).filter(|node| node.is_ready()) else { return Ok(()) };
    let spares_system = node.drain.as_ref().is_some_and(|drain| drain.spec.ignore_system_jobs);
    let claimed = state.attachments_on(node.id).filter(|(_, attachment)| !attachment.fenced);
    let held = in_reach(provider).filter(|place| place.1 == node.id).map(|place| &place.0);
    for id in held.chain(claimed.map(|(volume, _)| &volume.spec.key.id)) {
        let spared =
            state.allocs_on(node.id).filter(|it| spares_system && kind(state, it).is_system());
        let stays = spared.flat_map(|it| &it.volumes).any(|used| used.volume.id == *id);
        ensure!(stays, "rule 5: the drain of {} is complete, and {id} is held", node.profile.name);
    }
    Ok(())
}

pub(super) fn check_at_rest(state: &State, provider: &Provider) -> Verdict {
    let (plugin, mut used) = (Name::from(PLUGIN), BTreeSet::new());
    for volume in state.volumes(..) {
        let id = &volume.spec.key.id;
        for (&node, it) in &volume.attachments {
            let is_used = it.claims.keys().all(|&alloc| is_live(state, alloc));
            let cannot_tidy_up = it.fenced && state.node_plugin(&plugin, node).is_none();
            ensure!(is_used || cannot_tidy_up, "{id} is not released on {}", it.provider_node);
            used.extend(is_used.then(|| (id.clone(), node)));
        }
    }
    for place in in_reach(provider) {
        ensure!(used.contains(place), "volume {} is attached or mounted with no claim", place.0);
    }
    for ((id, node), mount) in &provider.mounts {
        let is_fenced =
            || state.attachments_on(*node).any(|(of, it)| it.fenced && of.spec.key.id == *id);
        let is_used = !mount.is_dead && mount.published.keys().all(|&alloc| is_live(state, alloc));
        ensure!(is_used || is_fenced(), "a mount of volume {id} was left behind");
    }
    Ok(())
}
