//! The slower mode: every entry goes through three real Rafts, with real files, under tokio's
//! paused clock. Servers are cut off and restarted, also while an entry is on its way.
//!
//! They take one entry at a time, and the rest of the simulation stands still meanwhile. Raft's
//! own timers are not seeded, so in this mode a seed fixes the run only up to the first election.

mod net;

use std::io::{self, Read};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use decamp_raft::{Config, Machine, Raft, SnapshotWriter};
use decamp_state::{Entry, State};
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::runtime::Runtime;
use tokio::time::sleep;

use self::net::{Host, Net};
use crate::Verdict;
use crate::dice::Dice;

const NAMES: [&str; 3] = ["a", "b", "c"];
const LATENCY: Duration = Duration::from_millis(1);
const POLL: Duration = Duration::from_millis(20);
/// Only keeps a cluster that is stuck from hanging the run.
const MOST_POLLS: u32 = 30_000;

pub(crate) struct Servers {
    runtime: Runtime,
    cluster: Cluster,
}

/// What came of a proposal, once a leader has settled it.
pub(crate) struct Fate {
    /// The term in which it was logged, if it was.
    pub term: u64,
    pub acknowledged: bool,
    /// The state of the leader, which may be a new one.
    pub state: State,
}

struct Cluster {
    net: Arc<Net>,
    servers: Vec<(Raft, Arc<Replica>)>,
    dice: Dice,
    dir: TempDir,
}

#[derive(Default)]
struct Replica(Mutex<State>);

impl Machine for Replica {
    fn apply(&self, term: u64, entry: &[u8]) -> io::Result<Bytes> {
        self.0.lock().apply(term, Entry::decode(entry)?);
        Ok(Bytes::new())
    }

    fn snapshot(&self) -> SnapshotWriter {
        let state = self.0.lock().clone();
        Box::new(move |to| state.write_to(to))
    }

    fn restore(&self, from: &mut dyn Read) -> io::Result<()> {
        State::read_from(from).map(|state| *self.0.lock() = state)
    }
}

impl Servers {
    pub fn start(seed: u64) -> Verdict<Self> {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = builder.enable_time().start_paused(true).build().map_err(text)?;
        let (dice, dir) = (Dice::seeded(!seed), TempDir::new().map_err(text)?);
        let mut cluster = Cluster { net: Arc::default(), servers: Vec::new(), dice, dir };
        runtime.block_on(cluster.bootstrap())?;
        Ok(Self { runtime, cluster })
    }

    pub fn replicate(&mut self, entry: Vec<u8>) -> Verdict<Fate> {
        self.runtime.block_on(self.cluster.replicate(entry.into()))
    }

    /// Cuts the leader off, and returns the term of the next.
    pub fn elect(&mut self) -> Verdict<u64> {
        self.runtime.block_on(async {
            let old = self.cluster.leader().await?;
            self.cluster.cut_off(Some(old));
            Ok(self.cluster.term(self.cluster.leader().await?))
        })
    }

    /// Heals the network, after which every server must come to hold `state`.
    pub fn converge_on(&mut self, state: &State) -> Verdict {
        self.cluster.cut_off(None);
        self.runtime.block_on(async {
            for _ in 0..MOST_POLLS {
                if self.cluster.servers.iter().all(|(_, replica)| *replica.0.lock() == *state) {
                    return Ok(());
                }
                sleep(POLL).await;
            }
            Err("the servers never come to hold the same state".to_owned())
        })
    }
}

impl Drop for Servers {
    fn drop(&mut self) {
        self.cluster.net.listening.lock().clear();
        self.cluster.servers.iter().for_each(|(raft, _)| self.runtime.block_on(raft.shutdown()));
    }
}

impl Cluster {
    async fn bootstrap(&mut self) -> Verdict {
        for name in NAMES {
            self.servers.push(self.open(name).await?);
        }
        let members = self.servers.iter().map(|(raft, _)| raft.member()).collect();
        self.servers[0].0.bootstrap(members).await.map_err(text)
    }

    async fn open(&self, name: &str) -> Verdict<(Raft, Arc<Replica>)> {
        let config = Config {
            dir: self.dir.path().join(name),
            name: name.to_owned(),
            address: name.to_owned(),
            multiplier: 1,
            // So that a server which was away often needs a snapshot.
            snapshot_threshold: 16,
            trailing_logs: 2,
        };
        let (replica, host) = (Arc::new(Replica::default()), Host(self.net.clone(), name.into()));
        let raft = Raft::open_with(config, replica.clone(), Arc::new(host)).await.map_err(text)?;
        self.net.listening.lock().insert(name.to_owned(), raft.clone());
        Ok((raft, replica))
    }

    fn cut_off(&self, server: Option<usize>) {
        *self.net.cut_off.lock() = server.map(|server| NAMES[server].to_owned());
    }

    fn term(&self, server: usize) -> u64 {
        self.servers[server].0.status().borrow().term
    }

    /// Waits for a leader that a majority confirms, and that has applied all that is committed.
    async fn leader(&self) -> Verdict<usize> {
        for _ in 0..MOST_POLLS {
            for (server, (raft, _)) in self.servers.iter().enumerate() {
                let claims_to_lead = raft.status().borrow().is_leader;
                if claims_to_lead && raft.read_barrier().await.is_ok() {
                    return Ok(server);
                }
            }
            sleep(POLL).await;
        }
        Err("the servers never elect a leader".to_owned())
    }

    async fn replicate(&mut self, entry: Bytes) -> Verdict<Fate> {
        let mut leader = self.leader().await?;
        let (raft, term) = (self.servers[leader].0.clone(), self.term(leader));
        let (proposal, mishap) = tokio::join!(raft.propose(entry), self.strike());
        mishap?;
        // The log is settled only once a later entry is committed: one in doubt may yet be.
        loop {
            leader = self.leader().await?;
            if proposal.is_ok() || self.servers[leader].0.propose(nothing()?).await.is_ok() {
                break;
            }
        }
        let state = self.servers[leader].1.0.lock().clone();
        Ok(Fate { term, acknowledged: proposal.is_ok(), state })
    }

    /// Now and then, does something to a server at some point of an entry's way.
    async fn strike(&mut self) -> Verdict {
        if !self.dice.one_in(12) {
            return Ok(());
        }
        sleep(LATENCY * self.dice.roll(..4)).await;
        let server = self.dice.roll(..3) as usize;
        match self.dice.roll(..3) {
            0 => self.cut_off(Some(server)),
            1 => self.cut_off(None),
            _ => {
                self.net.listening.lock().remove(NAMES[server]);
                self.servers[server].0.shutdown().await;
                self.servers[server] = self.open(NAMES[server]).await?;
            }
        }
        Ok(())
    }
}

/// An entry that changes nothing.
fn nothing() -> Verdict<Bytes> {
    let ids = decamp_model::IdSource::seeded(0);
    Entry::encode(decamp_state::FORMAT, Default::default(), &ids, []).map(Bytes::from).map_err(text)
}

fn text(error: impl ToString) -> String {
    error.to_string()
}
