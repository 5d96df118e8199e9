//! Whether an allocation fits on a node, and which ports it gets there.

use decamp_model::job::{Group, Port};
use decamp_model::{AllocId, Allocation, AssignedPort, Footprint, Node};
use decamp_state::State;

use crate::draft::Draft;

/// What is free on one node, after the step so far.
pub(super) struct Room<'a> {
    state: &'a State,
    node: &'a Node,
    used: Footprint,
    claimed_ports: &'a [u16],
    /// A predecessor on this node. What it holds is as good as free, since its successor starts
    /// only after it has ended.
    making_way: Option<AllocId>,
}

/// Why an allocation does not fit.
pub(super) enum Lack<'a> {
    Cpu,
    Memory,
    Disk,
    StaticPort(&'a Port),
    DynamicPorts,
}

impl<'a> Room<'a> {
    pub fn on(node: &'a Node, draft: &'a Draft<'_>, previous: Option<&Allocation>) -> Self {
        let claim = draft.claim_on(node.id);
        let making_way = previous.filter(|previous| previous.node == node.id && previous.is_live());
        let used = draft.state.usage(node.id) + claim.map(|it| it.footprint).unwrap_or_default()
            - making_way.map(|previous| previous.footprint).unwrap_or_default();
        Self {
            state: draft.state,
            node,
            used,
            claimed_ports: claim.map_or(&[], |claim| &claim.ports),
            making_way: making_way.map(|previous| previous.id),
        }
    }

    pub fn free(&self) -> Footprint {
        self.node.profile.capacity() - self.used
    }

    /// From 0 for an empty node to 1 for a full one.
    pub fn fullness_with(&self, added: Footprint) -> f64 {
        let (used, all) = (self.used + added, self.node.profile.capacity());
        let share = |used: u64, all: u64| used as f64 / all.max(1) as f64;
        f64::midpoint(share(used.cpu_mhz, all.cpu_mhz), share(used.memory_mb, all.memory_mb))
    }

    pub fn lack(&self, footprint: Footprint) -> Option<Lack<'static>> {
        match footprint - self.free() {
            Footprint { cpu_mhz: 1.., .. } => Some(Lack::Cpu),
            Footprint { memory_mb: 1.., .. } => Some(Lack::Memory),
            Footprint { disk_mb: 1.., .. } => Some(Lack::Disk),
            _ => None,
        }
    }

    /// The ports that the allocation gets, if it fits. `hash` picks among the dynamic ones.
    pub fn reserve<'g>(
        &self,
        footprint: Footprint,
        group: &'g Group,
        hash: u64,
    ) -> Result<Vec<AssignedPort>, Lack<'g>> {
        self.lack(footprint).map_or(Ok(()), Err)?;
        let mut assigned = Vec::new();
        for port in group.networks.iter().flat_map(|network| &network.reserved_ports) {
            if !port.ignore_collision && !self.is_free(port.value) {
                return Err(Lack::StaticPort(port));
            }
            assigned.push(self.assign(port, port.value));
        }

        let range = &self.node.profile.network.dynamic_ports;
        let (first, last) = (*range.start(), *range.end());
        let offset = (hash ^ self.state.index().wrapping_mul(7919)) % range.len().max(1) as u64;
        let start = first + offset as u16;
        let mut candidates = (start..=last).chain(first..start).filter(|&port| self.is_free(port));
        for port in group.networks.iter().flat_map(|network| &network.dynamic_ports) {
            let value = candidates.find(|&value| assigned.iter().all(|other| other.value != value));
            assigned.push(self.assign(port, value.ok_or(Lack::DynamicPorts)?));
        }
        Ok(assigned)
    }

    fn is_free(&self, port: u16) -> bool {
        !self.node.profile.network.reserved_ports.iter().any(|range| range.contains(&port))
            && !self.claimed_ports.contains(&port)
            && self.state.port_holders(self.node.id, port).all(|id| Some(id) == self.making_way)
    }

    fn assign(&self, port: &Port, value: u16) -> AssignedPort {
        let ip = self.node.profile.network.ip.as_str().into();
        AssignedPort { label: port.label.as_str().into(), ip, value, to: port.to }
    }
}
