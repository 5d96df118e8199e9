//! `decamp simulate`: many nodes in one process, to rehearse a drain or to size a server.
//!
//! Each has its own connection and speaks the real protocol. Only the running of tasks is left out.

mod machine;
mod session;

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result};
use decamp_model::job::Job;
use decamp_model::{DriverInfo, Footprint, NodeNetwork, NodeProfile};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use self::session::{Fleet, Node};
use crate::cli::flags;
use crate::cli::output::say;

const DISK_MB: u64 = 100_000;

#[derive(clap::Args)]
#[command(after_help = "SIGUSR1 makes every check fail, and the next makes them all pass again.")]
pub struct Args {
    /// The servers' RPC addresses, separated by commas
    #[arg(long, value_delimiter = ',', default_value = "127.0.0.1:4647")]
    servers: Vec<String>,
    /// How many nodes to simulate
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    nodes: u32,
    /// The CPU of each, in MHz
    #[arg(long, default_value_t = 8000, value_name = "MHZ")]
    cpu: u64,
    /// The memory of each, in MB
    #[arg(long, default_value_t = 16_000, value_name = "MB")]
    memory: u64,
    /// The nodes are called NAME-0, NAME-1 and so on
    #[arg(long, default_value = "sim")]
    name: String,
    #[arg(long, default_value = "dc1")]
    datacenter: String,
    #[arg(long, default_value = Job::DEFAULT_REGION)]
    region: String,
    /// Node metadata. The nodes take turns at values that commas separate, as in rack=a,b,c
    #[arg(long, value_name = "KEY=VALUE", value_parser = flags::key_value)]
    meta: Vec<(String, String)>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    crate::agent::allow_many_connections();
    crate::cli::block_on(async {
        let mut flips = signal(SignalKind::user_defined1()).context("cannot catch SIGUSR1")?;
        let (sickness, is_sick) = watch::channel(false);
        let fleet = Arc::new(Fleet::new(args.servers.clone(), args.region.clone(), is_sick));
        for number in 0..args.nodes {
            tokio::spawn(Node::new(args.profile(number)).run(fleet.clone()));
        }
        let mut connected = fleet.connected.subscribe();
        let mut is_whole = false;
        loop {
            tokio::select! {
                _ = flips.recv() => {
                    sickness.send_modify(|is_sick| *is_sick = !*is_sick);
                    say!("Every check {}", if *sickness.borrow() { "fails" } else { "passes" });
                }
                _ = connected.wait_for(|&count| (count == args.nodes) != is_whole) => {
                    is_whole = !is_whole;
                    say!("{} {} nodes are connected", if is_whole { "All" } else { "Not all" }, args.nodes);
                }
            }
        }
    })
}

impl Args {
    fn profile(&self, number: u32) -> NodeProfile {
        let name = format!("{}-{number}", self.name);
        let meta = self.meta.iter().filter_map(|(key, values)| {
            let turn = number as usize % values.split(',').count();
            Some((key.clone(), values.split(',').nth(turn)?.to_owned()))
        });
        let attributes = [
            ("driver.raw_exec", "1"),
            ("kernel.name", "linux"),
            ("nomad.service_discovery", "true"),
            ("unique.hostname", &name),
        ];
        let driver = DriverInfo {
            detected: true,
            healthy: true,
            description: "Simulated".to_owned(),
            attributes: BTreeMap::new(),
            updated_at: SystemTime::now().into(),
        };
        NodeProfile {
            name: name.as_str().into(),
            datacenter: self.datacenter.as_str().into(),
            pool: Job::DEFAULT_NODE_POOL.into(),
            attributes: attributes.map(|(key, value)| (key.to_owned(), value.to_owned())).into(),
            meta: meta.collect(),
            drivers: [("raw_exec".to_owned(), driver)].into(),
            cores: 1,
            total: Footprint { cpu_mhz: self.cpu, memory_mb: self.memory, disk_mb: DISK_MB },
            network: NodeNetwork { ip: "127.0.0.1".to_owned(), ..NodeNetwork::default() },
            ..NodeProfile::default()
        }
    }
}
