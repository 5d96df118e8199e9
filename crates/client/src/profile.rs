//! What the node says about itself.

use std::collections::BTreeMap;
use std::path::Path;

use decamp_drivers::{Signal, raw_exec};
use decamp_host::Settings;
use decamp_model::{DriverInfo, Footprint, NodeNetwork, NodeProfile};

use crate::clock::wall;
use crate::{Config, Error};

/// The release whose behaviour Decamp offers. Jobs and tools test `nomad.version`.
const NOMAD_VERSION: &str = "1.11.3";

pub fn detect(config: &Config, alloc_dir: &Path) -> Result<NodeProfile, Error> {
    let settings = Settings {
        network_interface: config.network_interface.clone(),
        cpu_total_compute: config.cpu_mhz,
        memory_total_mb: config.memory_mb,
        disk_total_mb: config.disk_mb,
    };
    let host = decamp_host::fingerprint(alloc_dir, &settings)?;
    let driver = raw_exec::fingerprint(config.raw_exec);

    let mut attributes = host.attributes;
    let own = [
        ("nomad.version", NOMAD_VERSION),
        ("nomad.advertise.address", &config.http_address),
        ("nomad.service_discovery", "true"),
        ("decamp.version", &config.version),
        ("os.signals", &Signal::names().join(",")),
    ];
    attributes.extend(own.map(|(name, value)| (name.to_owned(), value.to_owned())));
    if driver.detected {
        attributes.insert(format!("driver.{}", raw_exec::NAME), "1".into());
    }
    let driver = DriverInfo {
        detected: driver.detected,
        healthy: driver.healthy,
        description: driver.description,
        attributes: driver.attributes,
        updated_at: wall(),
    };

    Ok(NodeProfile {
        name: if config.name.is_empty() { &host.hostname } else { &config.name }.into(),
        datacenter: config.datacenter.as_str().into(),
        class: config.class.as_str().into(),
        pool: config.pool.as_str().into(),
        http_address: config.http_address.clone(),
        boot_id: host.boot_id,
        attributes,
        meta: config.meta.clone(),
        drivers: BTreeMap::from([(raw_exec::NAME.to_owned(), driver)]),
        cores: host.cores.try_into().unwrap_or(u32::MAX),
        total: Footprint {
            cpu_mhz: host.cpu_mhz,
            memory_mb: host.memory_mb,
            disk_mb: host.disk_mb,
        },
        reserved: config.reserved,
        network: NodeNetwork {
            device: host.interface.name,
            ip: host.interface.ip.to_string(),
            dynamic_ports: config.dynamic_ports.clone(),
            reserved_ports: config.reserved_ports.clone(),
        },
    })
}

/// The part of the agent's environment that tasks get.
pub fn inherited_environment(denylist: &[String]) -> BTreeMap<String, String> {
    std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
        .filter(|(name, _)| !denylist.iter().any(|pattern| matches(pattern, name)))
        .collect()
}

fn matches(pattern: &str, name: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == name, |prefix| name.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tasks_inherit_all_but_the_denied_variables() {
        let inherits = |denied: &str| inherited_environment(&[denied.into()]).contains_key("PATH");
        assert_eq!(["PATH", "PA*", "PA"].map(inherits), [false, false, true]);
    }
}
