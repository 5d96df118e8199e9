//! Asking for a run.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use crate::nodes::Deadline;

/// A run to [start](super::Maintenance::start) or [plan](super::Maintenance::plan).
#[derive(Clone, Debug)]
#[must_use]
pub struct RunRequest {
    id: String,
    node_ids: Option<Vec<String>>,
    filter: Option<String>,
    max_parallel: u32,
    group_by: Option<String>,
    deadline: Deadline,
    ignore_system_jobs: bool,
    meta: BTreeMap<String, String>,
    job: Option<Value>,
    await_reboot: bool,
    return_deadline: Option<Duration>,
}

impl RunRequest {
    /// A run named `id` over the nodes with these whole ids.
    pub fn over(
        id: impl Into<String>,
        node_ids: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        Self { node_ids: Some(node_ids.into_iter().map(Into::into).collect()), ..Self::named(id) }
    }

    /// A run named `id` over the nodes that match a filter expression when it starts.
    pub fn matching(id: impl Into<String>, filter: impl Into<String>) -> Self {
        Self { filter: Some(filter.into()), ..Self::named(id) }
    }

    fn named(id: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            node_ids: None,
            filter: None,
            max_parallel: 1,
            group_by: None,
            deadline: Deadline::Never,
            ignore_system_jobs: false,
            meta: BTreeMap::new(),
            job: None,
            await_reboot: false,
            return_deadline: None,
        }
    }

    /// How many nodes may be out at once; one by default.
    pub fn max_parallel(mut self, count: u32) -> Self {
        self.max_parallel = count;
        self
    }

    /// Takes nodes out together only if they share a value of this, such as `${meta.rack}`.
    pub fn group_by(mut self, attribute: impl Into<String>) -> Self {
        self.group_by = Some(attribute.into());
        self
    }

    /// The deadline of each node's drain, counted from that drain's start; none by default.
    pub fn deadline(mut self, deadline: Deadline) -> Self {
        self.deadline = deadline;
        self
    }

    /// Leaves system jobs running.
    pub fn ignore_system_jobs(mut self, ignore: bool) -> Self {
        self.ignore_system_jobs = ignore;
        self
    }

    /// Records a fact with each drain. The key `strategy` picks how work moves.
    pub fn meta(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.meta.insert(key.into(), value.into());
        self
    }

    /// Runs this batch job, in the API's JSON, on each node once it is drained.
    pub fn job(mut self, job: Value) -> Self {
        self.job = Some(job);
        self
    }

    /// Takes a node back only once it has booted again.
    pub fn await_reboot(mut self, wait: bool) -> Self {
        self.await_reboot = wait;
        self
    }

    /// How long a node may take to return before it fails; 30 minutes by default.
    pub fn return_deadline(mut self, wait: Duration) -> Self {
        self.return_deadline = Some(wait);
        self
    }

    pub(super) fn body(&self) -> Value {
        json!({
            "ID": self.id,
            "NodeIDs": self.node_ids,
            "Filter": self.filter,
            "MaxParallel": self.max_parallel,
            "GroupBy": self.group_by,
            "DrainSpec": {
                "Deadline": self.deadline.nanos(),
                "IgnoreSystemJobs": self.ignore_system_jobs,
            },
            "Meta": self.meta,
            "Job": self.job,
            "AwaitReboot": self.await_reboot,
            "ReturnDeadline": self.return_deadline.map(|wait| Deadline::After(wait).nanos()),
        })
    }
}
