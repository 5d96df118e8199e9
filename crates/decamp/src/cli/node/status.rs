//! `node status`

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use decamp_api::allocations::Allocation;
use decamp_api::nodes::{Deadline, HostStats, Node, NodeStatus};
use decamp_api::{Client, QueryOptions};

use crate::cli::connection::Connection;
use crate::cli::format::{self, Detail};
use crate::cli::listing::{self, Listing};
use crate::cli::lookup::NodeChoice;
use crate::cli::output::{self, Table, say};
use crate::cli::{alloc, volume};

/// A node that has just died is what people look at most, and it must not hold up the rest.
const STATS_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    node: NodeChoice,
    /// Print JSON, as the API returns it
    #[arg(long)]
    json: bool,
    /// Show only the node's basic facts
    #[arg(long)]
    short: bool,
    /// Show the load on each processor and disk too
    #[arg(long, conflicts_with = "short")]
    stats: bool,
    /// List only the ids
    #[arg(long)]
    quiet: bool,
    /// List how many allocations each node runs too
    #[arg(long)]
    allocs: bool,
    /// List each node's operating system too
    #[arg(long)]
    os: bool,
    #[command(flatten)]
    detail: Detail,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    connection: Connection,
}

impl Args {
    pub fn new(node: NodeChoice, json: bool, detail: Detail, connection: Connection) -> Self {
        Self {
            node,
            json,
            short: false,
            stats: false,
            quiet: false,
            allocs: false,
            os: false,
            detail,
            listing: Listing::default(),
            connection,
        }
    }
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let client = args.connection.client()?;
    if args.node.is_given() {
        ensure!(!args.quiet, "-quiet is only for a list");
        args.listing.refuse()?;
        show(&client, &args.node.find(&client).await?.id, &args).await?;
    } else {
        ensure!(!args.stats, "-stats needs a node, or -self");
        list(&client, &args).await?;
    }
    Ok(ExitCode::SUCCESS)
}

async fn list(client: &Client, args: &Args) -> Result<()> {
    let mut query = args.listing.query();
    if args.os {
        query = query.param("os", "true");
    }
    let meta = if args.json {
        let reply = client.get_json(&["nodes"], &query).await?;
        output::json(&reply.value);
        reply.meta
    } else {
        let reply = client.nodes().list(&query).await?;
        if args.quiet {
            reply.value.iter().for_each(|node| output::line(&node.id));
        } else if reply.value.is_empty() {
            say!("No nodes registered");
        } else {
            let mut table = super::table(&reply.value, args.detail);
            if args.os {
                let nodes = client.get_json(&["nodes"], &query).await?.value;
                let os = |id: &str| {
                    let node = nodes.as_array()?.iter().find(|node| node["ID"] == id)?;
                    node["Attributes"]["os.name"].as_str()
                };
                table.column("OS", reply.value.iter().map(|it| os(&it.id).unwrap_or_default()));
            }
            if args.allocs {
                let running = QueryOptions::new().namespace("*").param("task_states", "false");
                let running = running.filter(r#"ClientStatus == "running""#);
                let mut counts = BTreeMap::<_, usize>::new();
                for alloc in client.allocations().list(&running).await?.value {
                    *counts.entry(alloc.node_id).or_default() += 1;
                }
                let counts = reply.value.iter().map(|it| counts.get(&it.id).unwrap_or(&0));
                table.column("Running Allocs", counts);
            }
            table.print();
        }
        reply.meta
    };
    listing::mention_next_page(&meta);
    Ok(())
}

async fn show(client: &Client, id: &str, args: &Args) -> Result<()> {
    let now = QueryOptions::new();
    if args.json {
        output::json(&client.get_json(&["node", id], &now).await?.value);
        return Ok(());
    }
    let node = client.nodes().info(id, &now).await?.value;
    output::fields(overview(&node));
    if args.short {
        return Ok(());
    }
    if args.detail.verbose {
        show_drivers(&node);
    }
    show_volumes(client, &node).await;
    show_events(&node, args.detail);
    let allocs = client.nodes().allocations(id, &now).await?.value;
    show_allocated(&node, &allocs);
    if node.status == NodeStatus::Ready {
        match client.clone().with_timeout(STATS_TIMEOUT).nodes().stats(id, &now).await {
            Ok(stats) => {
                show_load(&node, &stats);
                if args.stats {
                    show_devices(&stats);
                }
            }
            Err(error) => output::complain(&format!("\nCannot read the host's load: {error}")),
        }
    }
    alloc::print_section(&allocs, args.detail);
    if args.detail.verbose {
        for (title, facts) in [("Attributes", node.attributes), ("Meta", node.meta)] {
            output::heading(title);
            output::fields(facts);
        }
    }
    Ok(())
}

fn overview(node: &Node) -> Vec<(&'static str, String)> {
    let mut drain = node.drain.is_some().to_string();
    if let Some(terms) = &node.drain {
        drain += &match terms.deadline {
            Deadline::Force => "; force drain".to_owned(),
            Deadline::Never => "; no deadline".to_owned(),
            _ => format!("; {} deadline", format::time(terms.force_deadline)),
        };
        if terms.ignore_system_jobs {
            drain += "; ignoring system jobs";
        }
    }
    let detected = node.drivers.iter().filter(|(_, driver)| driver.detected);
    let drivers = detected.map(|(name, driver)| with_health(name, driver.healthy));
    let mut fields = vec![
        ("ID", node.id.clone()),
        ("Name", node.name.clone()),
        ("Node Pool", node.node_pool.clone()),
        ("Class", node.node_class.clone()),
        ("DC", node.datacenter.clone()),
        ("Drain", drain),
        ("Eligibility", node.eligibility.to_string()),
        ("Status", node.status.to_string()),
        ("Driver Status", Vec::from_iter(drivers).join(",")),
    ];
    for (title, plugins) in
        [("CSI Controllers", &node.controller_plugins), ("CSI Drivers", &node.node_plugins)]
    {
        let names = Vec::from_iter(plugins.iter().map(|(id, it)| with_health(id, it.healthy)));
        fields.extend((!names.is_empty()).then(|| (title, names.join(","))));
    }
    if let Some(last) = &node.last_drain {
        let state = last.outcome.as_ref().map_or(last.status.as_str(), |outcome| outcome.as_str());
        let why =
            last.meta.get("message").map(|message| format!("; {message}")).unwrap_or_default();
        fields.push(("Last Drain", format!("{state} at {}{why}", format::time(last.updated_at))));
    }
    fields
}

fn with_health(name: &str, is_healthy: bool) -> String {
    if is_healthy { name.to_owned() } else { format!("{name} (unhealthy)") }
}

async fn show_volumes(client: &Client, node: &Node) {
    if !node.host_volumes.is_empty() {
        output::heading("Host Volumes");
        let mut table = Table::new(&["Name", "Read Only", "Path"]);
        node.host_volumes.iter().for_each(|(name, it)| table.row(&[name, &it.read_only, &it.path]));
        table.print();
    }
    let query = QueryOptions::new().namespace("*").param("node_id", &node.id);
    match client.volumes().list(&query).await {
        Ok(reply) if reply.value.is_empty() => {}
        Ok(reply) => {
            output::heading("CSI Volumes");
            volume::table(&reply.value).print();
        }
        Err(error) => output::complain(&format!("\nCannot list its CSI volumes: {error}")),
    }
}

fn show_drivers(node: &Node) {
    output::heading("Drivers");
    let mut table = Table::new(&["Driver", "Detected", "Healthy", "Message", "Time"]);
    for (name, driver) in &node.drivers {
        let time = format::time(driver.update_time);
        table.row(&[name, &driver.detected, &driver.healthy, &driver.health_description, &time]);
    }
    table.print();
}

fn show_events(node: &Node, detail: Detail) {
    output::heading("Node Events");
    let mut table = Table::new(&["Time", "Subsystem", "Message"]);
    for event in node.events.iter().rev() {
        let mut message = event.message.clone();
        if detail.verbose {
            message.extend(event.details.iter().map(|(key, value)| format!("; {key}: {value}")));
        }
        table.row(&[&format::time(event.timestamp), &event.subsystem, &message]);
    }
    table.print();
}

fn show_allocated(node: &Node, allocs: &[Allocation]) {
    let alive = Vec::from_iter(allocs.iter().filter(|alloc| !alloc.client_status.is_terminal()));
    let given = alive.iter().filter_map(|alloc| alloc.resources.as_ref());
    let tasks = given.clone().flat_map(|resources| resources.tasks.values());
    let cpu: u64 = tasks.clone().map(|task| task.cpu_mhz).sum();
    let memory = format::mebibytes(tasks.map(|task| task.memory_mb).sum());
    let disk = format::mebibytes(given.map(|resources| resources.shared.disk_mb).sum());
    let (all, kept) = (&node.resources, &node.reserved);

    output::heading("Allocated Resources");
    let mut table = Table::new(&["CPU", "Memory", "Disk", "Alloc Count"]);
    table.row(&[
        &format!("{cpu}/{} MHz", all.cpu_mhz.saturating_sub(kept.cpu_mhz)),
        &format!("{memory}/{}", format::mebibytes(all.memory_mb.saturating_sub(kept.memory_mb))),
        &format!("{disk}/{}", format::mebibytes(all.disk_mb.saturating_sub(kept.disk_mb))),
        &alive.len(),
    ]);
    table.print();
}

fn show_devices(stats: &HostStats) {
    let percent = |share: f64| format!("{share:.1}%");
    output::heading("CPU Stats");
    let mut table = Table::new(&["CPU", "User", "System", "Idle"]);
    for cpu in &stats.cpus {
        table.row(&[&cpu.name, &percent(cpu.user), &percent(cpu.system), &percent(cpu.idle)]);
    }
    table.print();

    output::heading("Disk Stats");
    let mut table = Table::new(&["Device", "Mount Point", "Size", "Available", "Used", "Inodes"]);
    for disk in &stats.disks {
        let [size, available] = [disk.size, disk.available].map(format::bytes);
        let [used, inodes] = [disk.used_percent, disk.inodes_used_percent].map(percent);
        table.row(&[&disk.device, &disk.mountpoint, &size, &available, &used, &inodes]);
    }
    table.print();
}

fn show_load(node: &Node, stats: &HostStats) {
    let share = |used, all| format!("{}/{}", format::bytes(used), format::bytes(all));
    output::heading("Host Resource Utilization");
    let mut table = Table::new(&["CPU", "Memory", "Disk", "Uptime"]);
    table.row(&[
        &format!("{:.0}/{} MHz", stats.cpu_used_mhz, node.resources.cpu_mhz),
        &share(stats.memory.used, stats.memory.total),
        &share(stats.allocation_disk.used, stats.allocation_disk.size),
        &format::rough(stats.uptime),
    ]);
    table.print();
}
