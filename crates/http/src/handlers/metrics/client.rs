//! A client's gauges: what it has given out, how busy the machine is, and what each task uses.

use decamp_client::{Client, HostStats, Inventory, LiveAlloc};
use decamp_model::ClientStatus;

use super::Telemetry;
use super::sheet::Sheet;
use crate::error::{Error, Result};

type Labels<'a> = [(&'static str, &'a str)];

pub(super) fn measure(
    sheet: &mut Sheet,
    client: &Client,
    inventory: &Inventory,
    telemetry: &Telemetry,
) -> Result<()> {
    let (profile, id) = (&inventory.profile, client.node_id().to_string());
    let labels = [
        ("node_id", id.as_str()),
        ("datacenter", &profile.datacenter),
        ("node_class", if profile.class.is_empty() { "none" } else { &profile.class }),
        ("node_pool", &profile.pool),
    ];
    sheet.put("decamp.client", &labels, &[("connected", u8::from(client.is_connected()).into())]);
    allocations(sheet, &labels, inventory);
    if telemetry.node_metrics {
        host(sheet, &labels, &client.host_stats().map_err(Error::internal)?);
    }
    if telemetry.allocation_metrics {
        inventory.live.iter().for_each(|alloc| tasks(sheet, alloc));
    }
    Ok(())
}

fn allocations(sheet: &mut Sheet, labels: &Labels<'_>, inventory: &Inventory) {
    let Inventory { profile, live, ended } = inventory;
    let count = |counts: fn(&&LiveAlloc) -> bool| live.iter().filter(counts).count() as f64;
    let counts = [
        ("running", count(|it| it.status == ClientStatus::Running)),
        ("pending", count(|it| it.status == ClientStatus::Pending && !it.is_blocked)),
        ("blocked", count(|it| it.is_blocked && !it.is_migrating)),
        ("migrating", count(|it| it.is_migrating)),
        ("terminal", *ended as f64),
    ];
    sheet.put("nomad.client.allocations", labels, &counts);

    let (tasks, room) = (live.iter().flat_map(|alloc| &alloc.tasks), profile.capacity());
    let resources: [(_, u64, _); 3] = [
        ("cpu", tasks.clone().map(|task| task.allocated.cpu_mhz).sum(), room.cpu_mhz),
        ("memory", tasks.map(|task| task.allocated.memory_mb).sum(), room.memory_mb),
        ("disk", live.iter().map(|alloc| alloc.disk_mb).sum(), room.disk_mb),
    ];
    for (name, given, all) in resources {
        sheet.put("nomad.client.allocated", labels, &[(name, given as f64)]);
        sheet.put("nomad.client.unallocated", labels, &[(name, all.saturating_sub(given) as f64)]);
    }
}

fn host(sheet: &mut Sheet, labels: &Labels<'_>, stats: &HostStats) {
    sheet.put("nomad.client", labels, &[("uptime", stats.uptime as f64)]);
    let it = &stats.memory;
    let bytes =
        [("total", it.total), ("available", it.available), ("used", it.used), ("free", it.free)];
    sheet.put("nomad.client.host.memory", labels, &bytes.map(|(name, n)| (name, n as f64)));
    for it in &stats.cpu {
        let values = [
            ("total_percent", it.total_percent),
            ("total_ticks", it.total_ticks),
            ("user", it.user),
            ("system", it.system),
            ("idle", it.idle),
        ];
        sheet.put("nomad.client.host.cpu", &[labels, &[("cpu", &it.cpu)]].concat(), &values);
    }
    // A device that is mounted twice would make two series with the same labels.
    let mut seen = std::collections::BTreeSet::new();
    for it in stats.disk_stats.iter().filter(|it| seen.insert(&it.device)) {
        let values = [
            ("size", it.size as f64),
            ("used", it.used as f64),
            ("available", it.available as f64),
            ("used_percent", it.used_percent),
            ("inodes_percent", it.inodes_used_percent),
        ];
        sheet.put("nomad.client.host.disk", &[labels, &[("disk", &it.device)]].concat(), &values);
    }
}

fn tasks(sheet: &mut Sheet, alloc: &LiveAlloc) {
    let id = alloc.id.to_string();
    for task in &alloc.tasks {
        let labels = [
            ("namespace", &*alloc.job.namespace),
            ("job", &alloc.job.id),
            ("task_group", &alloc.group),
            ("task", &task.name),
            ("alloc_id", &id),
        ];
        sheet.put("decamp.client.allocs", &labels, &[("restarts", task.restarts.into())]);
        let Some(usage) = task.usage else { continue };
        let values = [
            ("cpu.allocated", task.allocated.cpu_mhz as f64),
            ("cpu.total_percent", usage.user_percent + usage.system_percent),
            ("cpu.user", usage.user_percent),
            ("cpu.system", usage.system_percent),
            ("cpu.total_ticks", usage.mhz),
            ("memory.allocated", (task.allocated.memory_mb << 20) as f64),
            ("memory.rss", usage.resident_bytes as f64),
            ("memory.usage", usage.resident_bytes as f64),
        ];
        sheet.put("nomad.client.allocs", &labels, &values);
    }
}
