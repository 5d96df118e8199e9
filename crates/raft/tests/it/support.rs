//! A machine that lists what it applied, and ways to wait on a cluster.

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use decamp_link::Pool;
use decamp_raft::{Config, Error, Machine, Raft, SnapshotWriter};
use parking_lot::Mutex;

#[derive(Default)]
pub struct List {
    entries: Mutex<Vec<String>>,
    pub restores: Mutex<u32>,
}

impl List {
    pub fn entries(&self) -> Vec<String> {
        self.entries.lock().clone()
    }
}

impl Machine for List {
    /// Answers with the length of the list.
    fn apply(&self, _: u64, entry: &[u8]) -> io::Result<Bytes> {
        let entry = String::from_utf8(entry.to_vec()).map_err(io::Error::other)?;
        let mut entries = self.entries.lock();
        entries.push(entry);
        Ok(entries.len().to_string().into())
    }

    fn snapshot(&self) -> SnapshotWriter {
        let entries = self.entries();
        Box::new(move |out| out.write_all(&decamp_pack::to_vec(&entries)?))
    }

    fn restore(&self, from: &mut dyn Read) -> io::Result<()> {
        let mut bytes = Vec::new();
        from.read_to_end(&mut bytes)?;
        *self.entries.lock() = decamp_pack::from_slice(&bytes)?;
        *self.restores.lock() += 1;
        Ok(())
    }
}

pub fn config(dir: &Path, address: &str, snapshot_threshold: u64) -> Config {
    Config {
        dir: dir.to_owned(),
        name: "server".to_owned(),
        address: address.to_owned(),
        multiplier: 1,
        snapshot_threshold,
        trailing_logs: 2,
    }
}

/// Starts a cluster of one, or starts it again.
pub async fn alone(dir: &Path, snapshot_threshold: u64) -> Result<(Raft, Arc<List>), Error> {
    let list = Arc::new(List::default());
    let raft =
        Raft::open(config(dir, "here:1", snapshot_threshold), list.clone(), Pool::new()).await?;
    if !raft.is_initialized() {
        raft.bootstrap(vec![raft.member()]).await?;
    }
    Ok((raft, list))
}

/// Writes `count` entries of `size` bytes one after another, and returns them.
pub async fn write(raft: &Raft, count: usize, size: usize) -> Vec<String> {
    let entries: Vec<_> = (0..count).map(|n| format!("{n:04}") + &"x".repeat(size - 4)).collect();
    for entry in &entries {
        raft.propose(entry.clone().into()).await.unwrap();
    }
    entries
}

/// Polls for a condition. The limit only keeps a broken build from hanging.
pub async fn until(what: &str, mut holds: impl FnMut() -> bool) {
    for _ in 0..12_000 {
        if holds() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    panic!("gave up waiting until {what}");
}

/// The position of the leader, once all of `rafts` name it.
pub async fn leader(rafts: &[&Raft]) -> usize {
    let agreed = || {
        let at = rafts.iter().position(|raft| raft.status().borrow().is_leader)?;
        let named = |raft: &&Raft| raft.status().borrow().leader.as_ref().map(|leader| leader.id);
        rafts.iter().all(|raft| named(raft) == Some(rafts[at].id())).then_some(at)
    };
    let mut found = None;
    until("all agree on a leader", || {
        found = agreed();
        found.is_some()
    })
    .await;
    found.unwrap()
}
