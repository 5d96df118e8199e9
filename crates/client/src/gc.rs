//! Deletes the files of allocations that have ended.

use std::io;
use std::sync::Arc;

use decamp_host::DiskStats;
use decamp_model::{AllocId, Duration, Timestamp};

use crate::GcConfig;
use crate::node::Node;
use crate::table::Entry;

const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);

pub async fn run(node: Arc<Node>) {
    let interval = node.config.gc.interval.max(SHORTEST_INTERVAL).to_std();
    loop {
        // Either way, it is time to look.
        tokio::time::timeout(interval, node.garbage.notified()).await.ok();
        sweep(&node).await;
    }
}

/// One allocation whose files cannot be deleted holds up no other.
async fn sweep(node: &Arc<Node>) {
    let complain = |id: AllocId, outcome: io::Result<()>| {
        if let Err(error) = outcome {
            tracing::warn!(alloc = %id, "cannot delete its files: {error}");
        }
    };
    for id in select(node, |entry| entry.removed) {
        complain(id, forget(node, id).await);
    }
    for id in select(node, |entry| entry.settled && entry.is_garbage()) {
        let kept = node.table.lock().entries.values().filter(|entry| entry.has_files).count();
        let disk = decamp_host::disk_usage(&node.config.alloc_dir).unwrap_or_default();
        if !is_crowded(&node.config.gc, kept, &disk) {
            break;
        }
        complain(id, collect(node, id).await);
    }
    node.store.remove_unused_specs();
}

fn is_crowded(config: &GcConfig, kept: usize, disk: &DiskStats) -> bool {
    kept > config.max_allocs
        || disk.used_percent > config.disk_usage_threshold
        || disk.inodes_used_percent > config.inode_usage_threshold
}

/// Among the allocations that have ended, oldest first.
pub fn select(node: &Node, wanted: impl Fn(&Entry) -> bool) -> Vec<AllocId> {
    let table = node.table.lock();
    let chosen = table.entries.iter().filter(|(_, entry)| entry.has_ended() && wanted(entry));
    let mut chosen: Vec<(Option<Timestamp>, _)> =
        chosen.map(|(&id, entry)| (entry.ended_at(), id)).collect();
    chosen.sort_unstable();
    chosen.into_iter().map(|(_, id)| id).collect()
}

/// Deletes the directory of an allocation that has ended. The record of its end stays.
pub async fn collect(node: &Node, id: AllocId) -> io::Result<()> {
    let (dir, sockets) = (node.dir(id), node.csi.paths.clone());
    node.chores.run(move || dir.remove().and_then(|()| sockets.forget(id))).await?;
    if let Some(entry) = node.table.lock().entries.get_mut(&id) {
        entry.has_files = false;
        entry.shrink();
    }
    Ok(())
}

async fn forget(node: &Arc<Node>, id: AllocId) -> io::Result<()> {
    collect(node, id).await?;
    let shared = node.clone();
    node.chores.run(move || shared.store.forget(id)).await?;
    node.table.lock().entries.remove(&id);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_one_limit_calls_for_collection() {
        let crowded = |kept, used_percent, inodes_used_percent| {
            let disk = DiskStats { used_percent, inodes_used_percent, ..DiskStats::default() };
            is_crowded(&GcConfig::default(), kept, &disk)
        };
        assert!(!crowded(50, 80.0, 70.0));
        assert!(crowded(51, 0.0, 0.0) && crowded(1, 81.0, 0.0) && crowded(1, 0.0, 71.0));
    }
}
