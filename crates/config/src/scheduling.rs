//! The settings that bear on placement: the scheduler's defaults, cores and host networks.

use std::collections::{BTreeMap, BTreeSet};

use decamp_host::Address;
use decamp_model::{HostNetwork, Name, Preemptors, SchedulerConfig, parse_cpuset};

use crate::Error;
use crate::resolve::{interface_name, port_ranges};
use crate::settings::Settings;

pub fn defaults(s: &Settings) -> Result<SchedulerConfig, Error> {
    let path = |key: &str| format!("server.default_scheduler_config.{key}");
    let preempts = |kind| s.bool(&path(&format!("preemption_config.{kind}_scheduler_enabled")));
    let usual = Preemptors::default();
    let algorithm = s.parsed(&path("scheduler_algorithm"), |name| Ok(name.parse()?))?;
    Ok(SchedulerConfig {
        algorithm: algorithm.unwrap_or_default(),
        oversubscribes_memory: s.is_on(&path("memory_oversubscription_enabled"))?,
        rejects_jobs: s.is_on(&path("reject_job_registration"))?,
        preemptors: Preemptors {
            system: preempts("system")?.unwrap_or(usual.system),
            sysbatch: preempts("sysbatch")?.unwrap_or(usual.sysbatch),
            service: preempts("service")?.unwrap_or(usual.service),
            batch: preempts("batch")?.unwrap_or(usual.batch),
        },
        ..SchedulerConfig::default()
    })
}

pub fn cores(s: &Settings, path: &str) -> Result<Option<Vec<u16>>, Error> {
    s.parsed(path, |list| Ok(parse_cpuset(list)?))
}

pub fn host_networks(s: &Settings) -> Result<BTreeMap<Name, HostNetwork>, Error> {
    const PREFIX: &str = "client.host_network.";
    let blocks = s.paths_under(PREFIX).filter_map(|path| Some(path.rsplit_once('.')?.0));
    let read = |block: &str| {
        let cidr = s.parsed(&format!("{block}.cidr"), |text| {
            Ok(text.parse::<Address>().map(|_| text.to_owned())?)
        })?;
        let interface = s.parsed(&format!("{block}.interface"), interface_name)?;
        let ports = format!("{block}.reserved_ports");
        if cidr.is_none() && interface.is_none() {
            return Err(s.invalid(&ports, "a host network needs a cidr or an interface"));
        }
        let network = HostNetwork {
            cidr: cidr.unwrap_or_default(),
            interface: interface.unwrap_or_default(),
            reserved_ports: s.parsed(&ports, port_ranges)?.unwrap_or_default(),
            ip: String::new(),
        };
        Ok((block.strip_prefix(PREFIX).unwrap_or(block).into(), network))
    };
    blocks.collect::<BTreeSet<_>>().into_iter().map(read).collect()
}
