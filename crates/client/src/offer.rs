//! The cores and the addresses that jobs can ask of this machine.

use std::collections::BTreeMap;

use decamp_host::Error;
use decamp_model::{HostNetwork, Name, parse_cpuset};

use crate::Config;

/// Only those on which the agent itself may run: a task could not be pinned to any other.
pub fn reservable_cores(config: &Config) -> Result<Vec<u16>, Error> {
    let allowed = parse_cpuset(&decamp_host::allowed_cores()?);
    let mut cores = allowed.map_err(|_| Error::Malformed("/proc/self/status"))?;
    cores.retain(|core| {
        config.reservable_cores.as_ref().is_none_or(|listed| listed.contains(core))
            && !config.reserved_cores.contains(core)
    });
    Ok(cores)
}

pub fn host_networks(config: &Config) -> Result<BTreeMap<Name, HostNetwork>, Error> {
    let mut networks = config.host_networks.clone();
    for network in networks.values_mut() {
        let interface = Some(network.interface.as_str()).filter(|name| !name.is_empty());
        let found = decamp_host::address_in(interface, network.cidr.parse().ok())?;
        network.ip = found.map(|ip| ip.to_string()).unwrap_or_default();
    }
    Ok(networks)
}
