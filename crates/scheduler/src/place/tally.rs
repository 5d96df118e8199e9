//! Counts why nodes were passed over, under the keys that Nomad's tools print, and sums it up in
//! a sentence.

use std::collections::BTreeMap;
use std::sync::Arc;

use decamp_model::{Breakdown, Footprint, Node, PlacementMetrics};

use super::room::Lack;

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

    /// For a node outside the job's datacenters or pool.
    pub(super) fn pass_over(&mut self, is_in_pool: bool) {
        self.breakdown.in_other_datacenters += u32::from(is_in_pool);
    }

    pub(super) fn filter(&mut self, node: &Node, constraint: &str) {
        count_class(&mut self.breakdown.filtered, node);
        count(&mut self.metrics.filtered, constraint);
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

    /// The metrics of a search that found no node for `needed`.
    pub fn explain(&self, needed: Footprint) -> Arc<PlacementMetrics> {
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
        let breakdown = Some(Box::new(self.breakdown.clone()));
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
