//! What is really attached, staged and published.
//!
//! The provider attaches a disk wherever it is told to, so only the cluster keeps it from a second
//! writer. Its one defence is that of the CSI specification: it begins no operation while another
//! of the same service is pending for the same volume and node.

use std::collections::{BTreeMap, BTreeSet};

use decamp_model::{
    AllocId, ClaimCall, ClaimVerb, ControllerAbilities, FaultKind, Name, NodeId, PluginAnswer,
    PluginInstance, PluginNode, Usage,
};

use super::trouble::Course;
use super::{CallId, Trouble, fault};

/// What the plugin can do.
#[derive(Clone, Copy)]
pub(crate) struct Traits {
    pub controller: bool,
    /// Without this, every node can reach every disk.
    pub attaches: bool,
    pub stages: bool,
    pub max_volumes: u64,
}

#[derive(Default)]
pub(crate) struct Provider {
    pub traits: Traits,
    pub trouble: Trouble,
    pub attached: BTreeSet<Place>,
    pub mounts: BTreeMap<Place, Mount>,
    pub pending: BTreeMap<CallId, Operation>,
}

/// A volume's id, and a node.
pub(crate) type Place = (Name, NodeId);

#[derive(Default)]
pub(crate) struct Mount {
    staged: bool,
    pub published: BTreeMap<AllocId, Usage>,
    /// The disk was detached under it, so nothing can be written through it any more.
    pub is_dead: bool,
}

pub(crate) struct Operation {
    pub place: Place,
    pub claim: ClaimCall,
    /// Its leader had been deposed when it began.
    pub is_stray: bool,
    pub course: Course,
}

impl Default for Traits {
    fn default() -> Self {
        Self { controller: true, attaches: true, stages: true, max_volumes: 0 }
    }
}

impl Traits {
    /// What `node` learns by asking an instance.
    pub fn probe(self, declared: PluginInstance, node: &str, answers: bool) -> PluginInstance {
        let Self { controller, attaches, stages, max_volumes } = self;
        let abilities = ControllerAbilities { attach_detach: attaches, ..Default::default() };
        let info = || PluginNode { id: node.to_owned(), max_volumes, stages, ..Default::default() };
        PluginInstance {
            healthy: answers,
            has_controller: answers && controller,
            controller: (answers && controller && declared.role.serves_controller())
                .then_some(abilities),
            node: (answers && declared.role.serves_node()).then(info),
            ..declared
        }
    }

    pub fn has(self, verb: ClaimVerb) -> bool {
        self.stages || !matches!(verb, ClaimVerb::Stage | ClaimVerb::Unstage)
    }
}

impl Provider {
    /// The pending operation that keeps `new` from beginning.
    pub fn in_the_way_of(&self, new: &Operation) -> Option<&Operation> {
        let service = |it: &Operation| it.claim.verb.is_for_controller();
        self.pending.values().find(|old| old.place == new.place && service(old) == service(new))
    }

    /// Why the operation is out of order, if it is.
    pub fn objection(&self, operation: &Operation) -> Option<&'static str> {
        let mount = self.mounts.get(&operation.place);
        let is = |test: fn(&Mount) -> bool| mount.is_some_and(test);
        let is_reachable = !self.traits.attaches || self.attached.contains(&operation.place);
        Some(match operation.claim.verb {
            ClaimVerb::Stage | ClaimVerb::Publish(_) if !is_reachable => "is not attached",
            ClaimVerb::Stage | ClaimVerb::Publish(_) if is(|it| it.is_dead) => "has a dead mount",
            ClaimVerb::Publish(_) if self.traits.stages && !is(|it| it.staged) => "is not staged",
            ClaimVerb::Unstage if is(|it| !it.published.is_empty()) => "is still published",
            ClaimVerb::Detach if mount.is_some() => "is still mounted",
            _ => return None,
        })
    }

    pub fn carry_out(&mut self, operation: Operation) -> PluginAnswer {
        let objection = self.objection(&operation);
        let Operation { place, claim, course, .. } = operation;
        if let Some(objection) = objection.filter(|_| claim.verb != ClaimVerb::Detach) {
            return fault(FaultKind::Transient, objection);
        }
        if course.takes_effect {
            let mount = self.mounts.entry(place.clone()).or_default();
            match claim.verb {
                ClaimVerb::Attach => drop(self.attached.insert(place)),
                ClaimVerb::Stage => mount.staged = true,
                ClaimVerb::Publish(alloc) => drop(mount.published.insert(alloc, claim.usage)),
                ClaimVerb::Unpublish(alloc) => drop(mount.published.remove(&alloc)),
                ClaimVerb::Unstage => mount.staged = false,
                ClaimVerb::Detach => mount.is_dead |= self.attached.remove(&place),
            }
            self.mounts.retain(|_, mount| mount.staged || !mount.published.is_empty());
        }
        course.answer
    }

    /// The machine is off. Its disks stay attached, and what a controller has begun goes on.
    pub fn lose_mounts(&mut self, node: NodeId) {
        self.mounts.retain(|place, _| place.1 != node);
        self.pending.retain(|_, it| it.place.1 != node || it.claim.verb.is_for_controller());
    }
}
