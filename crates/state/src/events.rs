//! What each command did to the records that other tools follow.
//!
//! An event shares its record with the state, so noting one costs a pointer. Nothing is encoded,
//! merged or compared in depth until somebody reads it.

use std::sync::Arc;

use decamp_model::{
    Allocation, Deployment, Evaluation, Index, JobRecord, JobStatus, JobVersion, Maintenance, Node,
    Volume,
};

use crate::State;

/// The events of one command, oldest first. A record that it wrote twice may be there twice.
#[derive(Debug)]
pub struct EventBatch {
    pub index: Index,
    pub events: Vec<Event>,
}

#[derive(Clone, Debug)]
pub struct Event {
    pub cause: Cause,
    /// As the change left it or, if it is gone, as it last was.
    pub subject: Subject,
}

#[derive(Clone, Debug)]
pub enum Subject {
    Job(Arc<JobVersion>, JobStatus),
    Alloc(Arc<Allocation>),
    Eval(Arc<Evaluation>),
    Deployment(Arc<Deployment>),
    Node(Arc<Node>),
    /// One of an allocation's services, by its position.
    Service(Arc<Allocation>, usize),
    Volume(Arc<Volume>),
    Maintenance(Arc<Maintenance>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Created,
    Stopped,
    Removed,
    Drain,
    Eligibility,
    Promotion,
    Health,
    /// Any other change.
    Updated,
}

/// A record before and after a write.
type Change<'a, T> = [Option<&'a Arc<T>>; 2];

#[derive(Default)]
pub(crate) struct Events(pub Vec<Event>);

impl Events {
    fn push(&mut self, cause: Cause, subject: Subject) {
        self.0.push(Event { cause, subject });
    }

    /// Notes a record's coming or going, or a change for which `cause` gives the reason.
    fn note<T>(
        &mut self,
        change: Change<'_, T>,
        subject: fn(Arc<T>) -> Subject,
        cause: impl FnOnce(&T, &T) -> Cause,
    ) {
        match change {
            [None, Some(new)] => self.push(Cause::Created, subject(new.clone())),
            [Some(old), Some(new)] => self.push(cause(old, new), subject(new.clone())),
            [Some(old), None] => self.push(Cause::Removed, subject(old.clone())),
            [None, None] => {}
        }
    }

    pub fn job(&mut self, state: &State, [old, new]: Change<'_, JobRecord>) {
        let Some(job) = new.or(old) else { return };
        let Some(version) = state.spec(job.spec) else { return };
        let cause = match (old, new) {
            (_, None) => Cause::Removed,
            (Some(old), _) if old.spec == job.spec && old.status == job.status => return,
            (Some(old), _) if old.spec == job.spec => Cause::Updated,
            _ if version.job.stop => Cause::Stopped,
            _ => Cause::Created,
        };
        self.push(cause, Subject::Job(version.clone(), job.status));
    }

    pub fn alloc(&mut self, change @ [old, new]: Change<'_, Allocation>) {
        // Garbage collection is no news, here or for evaluations and deployments.
        if new.is_some() {
            self.note(change, Subject::Alloc, |old, new| match old.stop == new.stop {
                true => Cause::Updated,
                false => Cause::Stopped,
            });
        }
        for (cause, alloc, other) in [(Cause::Removed, old, new), (Cause::Created, new, old)] {
            let Some(alloc) = alloc else { continue };
            for (at, service) in alloc.services.iter().enumerate() {
                if !other.is_some_and(|other| other.services.contains(service)) {
                    self.push(cause, Subject::Service(alloc.clone(), at));
                }
            }
        }
    }

    pub fn eval(&mut self, change: Change<'_, Evaluation>) {
        if change[1].is_some() {
            self.note(change, Subject::Eval, |_, _| Cause::Updated);
        }
    }

    pub fn deployment(&mut self, change: Change<'_, Deployment>) {
        if change[1].is_none() {
            return;
        }
        self.note(change, Subject::Deployment, |old, new| {
            let mut groups = old.groups.values().zip(new.groups.values());
            if groups.clone().any(|(a, b)| a.promoted != b.promoted) {
                Cause::Promotion
            } else if old.status == new.status
                && groups.any(|(a, b)| (a.healthy, a.unhealthy) != (b.healthy, b.unhealthy))
            {
                Cause::Health
            } else {
                Cause::Updated
            }
        });
        self.merge_deployment();
    }

    /// A step counts each placement into its deployment. Only the last of those copies is kept.
    fn merge_deployment(&mut self) {
        let key = |event: &Event| match &event.subject {
            Subject::Deployment(deployment) => Some((deployment.id, event.cause)),
            _ => None,
        };
        let Some((newest, earlier)) = self.0.split_last() else { return };
        let previous = earlier.iter().rposition(|event| key(event).is_some());
        if let Some(at) = previous.filter(|&at| key(&earlier[at]) == key(newest)) {
            self.0.remove(at);
        }
    }

    pub fn node(&mut self, change: Change<'_, Node>) {
        self.note(change, Subject::Node, |old, new| {
            if old.last_drain != new.last_drain {
                Cause::Drain
            } else if !Arc::ptr_eq(&old.profile, &new.profile) {
                Cause::Created
            } else if old.is_eligible() != new.is_eligible() {
                Cause::Eligibility
            } else {
                Cause::Updated
            }
        });
    }

    pub fn volume(&mut self, change: Change<'_, Volume>) {
        self.note(change, Subject::Volume, |old, new| match old.spec == new.spec {
            true => Cause::Updated,
            false => Cause::Created,
        });
    }

    pub fn run(&mut self, change: Change<'_, Maintenance>) {
        if change[1].is_some() {
            self.note(change, Subject::Maintenance, |_, _| Cause::Updated);
        }
    }
}
