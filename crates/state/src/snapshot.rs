//! The state as a stream of records. Indexes are not stored; reading rebuilds them.

use std::io::{self, Read, Write};
use std::sync::Arc;

use decamp_model::{
    Allocation, Deployment, Evaluation, Index, JobRecord, JobVersion, Namespace, Node,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{FORMAT, Head, Key, State};

#[derive(Serialize, Deserialize)]
enum Record {
    Head(Head),
    Namespace(Arc<Namespace>),
    Node(Arc<Node>),
    Spec(Arc<JobVersion>),
    Job(Arc<JobRecord>),
    Alloc(Arc<Allocation>),
    Eval(Arc<Evaluation>),
    Deployment(Arc<Deployment>),
    Stamp(Key, Index),
    /// Tells a whole snapshot from one that was cut between two records.
    End,
}

impl State {
    pub fn write_to(&self, to: &mut dyn Write) -> io::Result<()> {
        let records = [Record::Head(self.head)]
            .into_iter()
            .chain(self.namespaces.values().cloned().map(Record::Namespace))
            .chain(self.nodes.values().cloned().map(Record::Node))
            .chain(self.specs.values().cloned().map(Record::Spec))
            .chain(self.jobs.values().cloned().map(Record::Job))
            .chain(self.allocs.values().cloned().map(Record::Alloc))
            .chain(self.evals.values().cloned().map(Record::Eval))
            .chain(self.deployments.values().cloned().map(Record::Deployment))
            .chain(self.stamps.iter().map(|(key, index)| Record::Stamp(key.clone(), *index)))
            .chain([Record::End]);

        let mut buffer = rmp_serde::to_vec(&self.level()).map_err(io::Error::other)?;
        for record in records {
            rmp_serde::encode::write_named(&mut buffer, &record).map_err(io::Error::other)?;
            to.write_all(&buffer)?;
            buffer.clear();
        }
        Ok(())
    }

    pub fn read_from(from: &mut dyn Read) -> io::Result<Self> {
        read_format(from)?;
        let mut state = Self::default();
        loop {
            match read_item(from)? {
                Record::Head(head) => state.head = head,
                Record::Namespace(it) => drop(state.namespaces.insert(it.name.clone(), it)),
                Record::Node(node) => drop(state.nodes.insert(node.id, node)),
                Record::Spec(version) => drop(state.specs.insert(version.id, version)),
                Record::Job(job) => {
                    state.indexes.job([None, Some(&job)]);
                    state.jobs.insert(job.key.clone(), job);
                }
                Record::Alloc(alloc) => {
                    state.indexes.alloc([None, Some(&alloc)]);
                    state.allocs.insert(alloc.id, alloc);
                }
                Record::Eval(eval) => {
                    state.indexes.eval([None, Some(&eval)]);
                    state.evals.insert(eval.id, eval);
                }
                Record::Deployment(deployment) => {
                    state.indexes.deployment([None, Some(&deployment)]);
                    state.deployments.insert(deployment.id, deployment);
                }
                Record::Stamp(key, index) => drop(state.stamps.insert(key, index)),
                Record::End => return Ok(state),
            }
        }
    }
}

pub(crate) fn read_format(from: &mut dyn Read) -> io::Result<()> {
    match read_item::<u32>(from)? {
        1..=FORMAT => Ok(()),
        other => Err(io::Error::new(
            io::ErrorKind::InvalidData,
            format!(
                "the cluster's state is in format {other}, and this version of Decamp reads \
                 formats up to {FORMAT}; run a newer version"
            ),
        )),
    }
}

/// One reader type for entries and snapshots, so that the decoders are compiled once.
pub(crate) fn read_item<T: DeserializeOwned>(from: &mut dyn Read) -> io::Result<T> {
    rmp_serde::from_read(from).map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
}
