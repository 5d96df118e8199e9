//! Three servers on an in-memory network, under a paused clock.

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use decamp_raft::{Channel, Error, ProposeError, Raft, Transport};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};

use crate::support::{List, config, leader, until, write};

#[derive(Default)]
struct Net {
    listening: Mutex<HashMap<String, Raft>>,
    cut_off: Mutex<HashSet<String>>,
}

struct Host(Arc<Net>, String);

struct Pipe {
    net: Arc<Net>,
    ends: [String; 2],
    out: mpsc::UnboundedSender<Bytes>,
    incoming: mpsc::UnboundedReceiver<Bytes>,
}

impl Transport for Host {
    fn connect<'a>(&'a self, address: &'a str) -> BoxFuture<'a, io::Result<Box<dyn Channel>>> {
        Box::pin(async move {
            let Self(net, from) = self;
            let raft = net
                .listening
                .lock()
                .get(address)
                .cloned()
                .ok_or(io::ErrorKind::ConnectionRefused)?;
            let ends = [from.clone(), address.to_owned()];
            let pipe = |out, incoming| {
                Box::new(Pipe { net: net.clone(), ends: ends.clone(), out, incoming })
            };
            let (there, back) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
            let far = pipe(back.0, there.1);
            tokio::spawn(async move { raft.serve_channel(far).await });
            Ok(pipe(there.0, back.1) as Box<dyn Channel>)
        })
    }
}

impl Channel for Pipe {
    fn send(&mut self, frame: Bytes) -> BoxFuture<'_, io::Result<()>> {
        Box::pin(async move {
            if self.ends.iter().any(|end| self.net.cut_off.lock().contains(end)) {
                std::future::pending::<()>().await;
            }
            self.out.send(frame).map_err(|_| io::ErrorKind::BrokenPipe.into())
        })
    }

    fn recv(&mut self) -> BoxFuture<'_, io::Result<Option<Bytes>>> {
        Box::pin(async move { Ok(self.incoming.recv().await) })
    }
}

struct Cluster {
    net: Arc<Net>,
    /// The first leads, to begin with.
    rafts: [Raft; 3],
    lists: Vec<Arc<List>>,
    _dir: TempDir,
}

impl Cluster {
    /// Every server bootstraps, as they do when each sees the others at the same moment.
    async fn start() -> Self {
        let (net, dir) = (Arc::new(Net::default()), TempDir::new().unwrap());
        let (mut rafts, mut lists) = (Vec::new(), Vec::new());
        for name in ["a", "b", "c"] {
            let (list, host) =
                (Arc::new(List::default()), Arc::new(Host(net.clone(), name.to_owned())));
            let raft =
                Raft::open_with(config(&dir.path().join(name), name, 1000), list.clone(), host);
            rafts.push(raft.await.unwrap());
            lists.push(list);
        }
        for raft in &rafts {
            raft.bootstrap(rafts.iter().map(Raft::member).collect()).await.unwrap();
        }
        net.listening.lock().extend(rafts.iter().map(|raft| (raft.member().address, raft.clone())));
        let first = leader(&rafts.iter().collect::<Vec<_>>()).await;
        rafts.swap(0, first);
        Self { net, rafts: rafts.try_into().ok().unwrap(), lists, _dir: dir }
    }

    fn cut_off(&self, raft: &Raft) {
        self.net.cut_off.lock().insert(raft.member().address);
    }

    fn heal(&self) {
        self.net.cut_off.lock().clear();
    }
}

#[tokio::test(start_paused = true)]
async fn a_cut_off_leader_gives_up_and_its_unacknowledged_write_is_dropped() {
    let cluster = Cluster::start().await;
    let [old, b, c] = &cluster.rafts;
    let mut written = write(old, 3, 8).await;
    cluster.cut_off(old);
    let cut_at = Instant::now();
    let (proposed, read) = tokio::join!(old.propose("lost".into()), old.read_barrier());
    assert_eq!((proposed, read), (Err(ProposeError::Unknown), Err(Error::NotLeader)));
    assert!(cut_at.elapsed() < Duration::from_millis(1100));
    assert_eq!(old.status().borrow().leader, None);
    assert_eq!(old.propose("refused".into()).await, Err(ProposeError::NotLeader));

    let new = [b, c][leader(&[b, c]).await];
    written.extend(write(new, 3, 9).await);
    cluster.heal();
    until("all hold the same", || cluster.lists.iter().all(|list| list.entries() == written)).await;
    assert_ne!(leader(&[old, b, c]).await, 0);
}

#[tokio::test(start_paused = true)]
async fn a_cut_off_follower_names_no_leader_and_disturbs_nobody() {
    let cluster = Cluster::start().await;
    let [first, away, c] = &cluster.rafts;
    let mut status = first.status();
    status.mark_unchanged();
    cluster.cut_off(away);
    sleep(Duration::from_secs(30)).await;
    write(first, 3, 8).await;
    assert_eq!(away.status().borrow().leader, None);
    assert!(away.last_contact().unwrap().elapsed() >= Duration::from_secs(30));
    let progress = first.progress().into_iter().find(|peer| peer.id == away.id()).unwrap();
    assert!(
        progress.lag >= 3 && progress.last_answer.unwrap().elapsed() >= Duration::from_secs(30)
    );
    assert!(matches!(first.transfer_leadership(Some(away.id())).await, Err(Error::Refused(_))));

    cluster.heal();
    assert_eq!(leader(&[first, away, c]).await, 0);
    assert!(!status.has_changed().unwrap());
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_hangs_up_is_replaced_before_its_lease_ends() {
    let cluster = Cluster::start().await;
    let [old, b, c] = &cluster.rafts;
    write(old, 3, 8).await;
    cluster.net.listening.lock().remove(&old.member().address);
    old.shutdown().await;
    let died_at = Instant::now();
    let new = [b, c][leader(&[b, c]).await];
    assert_eq!(new.propose("next".into()).await.unwrap(), "4");
    assert!(died_at.elapsed() < Duration::from_millis(200), "{:?}", died_at.elapsed());
}

#[tokio::test(start_paused = true)]
async fn a_handover_that_fails_leaves_a_working_cluster() {
    let cluster = Cluster::start().await;
    let [old, successor, c] = &cluster.rafts;
    write(old, 3, 8).await;
    cluster.cut_off(successor);
    assert!(matches!(old.transfer_leadership(Some(successor.id())).await, Err(Error::Refused(_))));
    let new = [old, c][leader(&[old, c]).await];
    assert_eq!(new.propose("next".into()).await.unwrap(), "4");
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_removes_itself_is_succeeded() {
    let cluster = Cluster::start().await;
    let [old, b, c] = &cluster.rafts;
    old.remove(old.id()).await.unwrap();
    let new = [b, c][leader(&[b, c]).await];
    assert_eq!(new.propose("next".into()).await.unwrap(), "1");
    assert!(!old.status().borrow().is_leader);
}
