//! Counts why nodes were passed over, under the keys that Nomad's tools print, and sums it up in
//! a sentence.

use std::collections::BTreeMap;
use std::sync::Arc;

use decamp_model::job::{Group, Job};
use decamp_model::{Breakdown, Footprint, Node, PlacementMetrics};

use super::room::Lack;

/// `distinct_property` gives a reason for each value, and there may be a value for each node.
const MOST_REASONS: usize = 32;

#[derive(Default)]
pub(crate) struct Tally {
    metrics: PlacementMetrics,
    breakdown: Breakdown,
    /// The most of each resource that was free on a node that lacked that resource.
    most_free: Footprint,
}

impl Tally {
    pub fn evaluated(&self) -> u32 {
        self.metrics.evaluated
    }

    pub fn has_evaluated(&self) -> bool {
        self.evaluated() > 0
    }

    pub fn exhausted(&self) -> u32 {
        self.metrics.exhausted.values().sum()
    }

    pub(super) fn evaluate(&mut self, node: &Node) {
        self.metrics.evaluated += 1;
        *self.metrics.available.entry(node.profile.datacenter.clone()).or_default() += 1;
    }

    pub(super) fn filter(&mut self, node: &Node, constraint: &str) {
        count_class(&mut self.breakdown.filtered, node);
        let filtered = &mut self.metrics.filtered;
        let has_space = filtered.len() < MOST_REASONS || filtered.contains_key(constraint);
        count(filtered, if has_space { constraint } else { "other constraints" });
    }

    pub(super) fn exhaust(&mut self, node: &Node, lack: Lack<'_>, free: Footprint) {
        count_class(&mut self.breakdown.exhausted, node);
        let mut free_of_it = Footprint::default();
        let dimension = match lack {
            Lack::Cpu => {
                free_of_it.cpu_mhz = free.cpu_mhz;
                "cpu"
            }
            Lack::Memory => {
                free_of_it.memory_mb = free.memory_mb;
                "memory"
            }
            Lack::Disk => {
                free_of_it.disk_mb = free.disk_mb;
                "disk"
            }
            Lack::StaticPort(port) => {
                &format!("network: reserved port collision {}={}", port.label, port.value)
            }
            Lack::Cores => "cores",
            Lack::DynamicPorts => "network: dynamic port selection failed",
        };
        self.most_free = self.most_free.zip(free_of_it, u64::max);
        count(&mut self.metrics.exhausted, dimension);
    }

    /// The metrics of a search that found no node for `group`.
    pub fn explain(&self, job: &Job, group: &Group) -> Arc<PlacementMetrics> {
        let needed = Footprint::of(group);
        let (free, metrics) = (self.most_free, &self.metrics);
        let lacks = |needed, free, unit, what| {
            format!(
                "needs {needed} {unit} of {what}; the most free on any eligible node is {free} {unit}"
            )
        };
        let exhausted = metrics.exhausted.iter().map(|(dimension, &n)| match dimension.as_str() {
            "cores" => format!("too few cores are free to reserve on {}", nodes(n)),
            "cpu" if needed.cpu_mhz <= free.cpu_mhz => {
                format!("too little cpu is free for its cores on {}", nodes(n))
            }
            "cpu" => lacks(needed.cpu_mhz, free.cpu_mhz, "MHz", "cpu"),
            "memory" => lacks(needed.memory_mb, free.memory_mb, "MB", "memory"),
            "disk" => lacks(needed.disk_mb, free.disk_mb, "MB", "disk"),
            other => format!("{} on {}", other.trim_start_matches("network: "), nodes(n)),
        });
        let filtered = (metrics.filtered.iter())
            .map(|(constraint, &n)| format!("\"{constraint}\" rules out {}", nodes(n)));
        let mut detail = exhausted.chain(filtered).collect::<Vec<_>>().join("; ");
        if detail.is_empty() {
            detail += "no node in the job's datacenters and pool is ready and eligible";
        }
        let lacking = |what: &str, amount: u32| {
            if metrics.exhausted.contains_key(what) { amount.into() } else { 0 }
        };
        let tasks = group.tasks.iter().filter(|_| !metrics.exhausted.is_empty()).map(|task| {
            let cpu_mhz = lacking("cpu", task.resources.cpu);
            let memory_mb = lacking("memory", task.resources.memory_mb);
            (task.name.as_str().into(), Footprint { cpu_mhz, memory_mb, disk_mb: 0 })
        });
        let (pool, tasks) = (job.node_pool.as_str().into(), tasks.collect());
        let breakdown = Some(Box::new(Breakdown { pool, tasks, ..self.breakdown.clone() }));
        Arc::new(PlacementMetrics { detail, breakdown, ..metrics.clone() })
    }
}

fn count(counts: &mut BTreeMap<String, u32>, key: &str) {
    match counts.get_mut(key) {
        Some(count) => *count += 1,
        None => drop(counts.insert(key.to_owned(), 1)),
    }
}

fn count_class(counts: &mut BTreeMap<String, u32>, node: &Node) {
    if !node.profile.class.is_empty() {
        count(counts, &node.profile.class);
    }
}

fn nodes(count: u32) -> String {
    format!("{count} node{}", if count == 1 { "" } else { "s" })
}
