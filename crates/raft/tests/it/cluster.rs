//! Servers that talk over loopback.

use std::sync::Arc;

use decamp_link::Pool;
use decamp_raft::{Error, ProposeError, Raft};
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

use crate::support::{List, config, leader, until, write};

struct Server {
    raft: Raft,
    list: Arc<List>,
    listening: JoinHandle<()>,
    dir: TempDir,
}

impl Server {
    async fn start(dir: TempDir, address: &str) -> Self {
        let listener = TcpListener::bind(address).await.unwrap();
        let config = config(dir.path(), &listener.local_addr().unwrap().to_string(), 20);
        let list = Arc::new(List::default());
        let raft = Raft::open(config, list.clone(), Pool::new()).await.unwrap();
        let served = raft.clone();
        let listening = tokio::spawn(decamp_link::serve(listener, move |_, stream, _| {
            let raft = served.clone();
            tokio::spawn(async move { raft.serve(stream).await });
        }));
        Self { raft, list, listening, dir }
    }

    async fn fresh() -> Self {
        Self::start(TempDir::new().unwrap(), "127.0.0.1:0").await
    }

    async fn stop(self) -> (TempDir, String) {
        self.listening.abort();
        let _ = self.listening.await;
        self.raft.shutdown().await;
        (self.dir, self.raft.member().address)
    }
}

/// Moves the leader to the front.
async fn elect(servers: &mut [Server]) {
    let at = leader(&servers.iter().map(|server| &server.raft).collect::<Vec<_>>()).await;
    servers.swap(0, at);
}

async fn three() -> Vec<Server> {
    let mut servers = vec![Server::fresh().await, Server::fresh().await, Server::fresh().await];
    let members = servers.iter().map(|server| server.raft.member()).collect();
    servers[0].raft.bootstrap(members).await.unwrap();
    elect(&mut servers).await;
    servers
}

async fn all_hold(servers: &[Server], entries: &[String]) {
    until("all hold the entries", || servers.iter().all(|server| server.list.entries() == entries))
        .await;
}

#[tokio::test]
async fn a_dead_leader_is_replaced_and_catches_up_from_a_snapshot() {
    let mut servers = three().await;
    let mut written = write(&servers[0].raft, 5, 8).await;
    assert_eq!(servers[1].raft.propose("no".into()).await, Err(ProposeError::NotLeader));
    assert_eq!(servers[1].raft.read_barrier().await, Err(Error::NotLeader));
    let (dir, address) = servers.remove(0).stop().await;

    elect(&mut servers).await;
    servers[0].raft.read_barrier().await.unwrap();
    assert_eq!(servers[0].list.entries(), written);
    written.extend(write(&servers[0].raft, 100, 20_000).await);

    servers.push(Server::start(dir, &address).await);
    all_hold(&servers, &written).await;
    assert!(*servers[2].list.restores.lock() > 0);

    // With nobody to ask, a restarted follower still has all that it knew to be committed.
    let (dir, _) = servers.pop().unwrap().stop().await;
    let isolated = Server::start(dir, "127.0.0.1:0").await;
    assert!(isolated.list.entries() == written);
    assert_eq!(isolated.raft.status().borrow().leader, None);
}

#[tokio::test]
async fn one_server_grows_to_two_hands_over_and_leaves() {
    let mut servers = vec![Server::fresh().await, Server::fresh().await];
    let (first, second) = (servers[0].raft.clone(), servers[1].raft.clone());
    first.bootstrap(vec![first.member()]).await.unwrap();
    let mut written = write(&first, 50, 8).await;
    assert_eq!(first.promote(second.id()).await, Err(Error::NoSuchMember(second.id())));
    assert!(matches!(first.remove(first.id()).await, Err(Error::Refused(_))));

    first.add_learner(second.member()).await.unwrap();
    until("the learner has caught up", || first.progress()[0].lag == 0).await;
    assert!(matches!(first.transfer_leadership(Some(second.id())).await, Err(Error::Refused(_))));
    first.promote(second.id()).await.unwrap();
    assert!(first.status().borrow().server(second.id()).unwrap().voter);

    first.transfer_leadership(None).await.unwrap();
    elect(&mut servers).await;
    assert_eq!(servers[0].raft.id(), second.id());
    written.extend(write(&second, 3, 8).await);
    all_hold(&servers, &written).await;

    second.remove(first.id()).await.unwrap();
    servers.pop().unwrap().stop().await;
    assert_eq!(second.status().borrow().members.len(), 1);
    assert_eq!(second.propose("alone".into()).await.unwrap(), "54");
}

#[tokio::test]
async fn a_wiped_server_is_a_stranger_until_it_is_added() {
    let mut servers = three().await;
    let old = servers[2].raft.id();
    let (_, address) = servers.pop().unwrap().stop().await;
    servers.push(Server::start(TempDir::new().unwrap(), &address).await);
    let (leader, wiped) = (&servers[0].raft, &servers[2].raft);
    let written = write(leader, 30, 8).await;
    tokio::time::sleep(std::time::Duration::from_millis(300)).await;
    assert!(wiped.id() != old && !wiped.is_initialized() && wiped.last_contact().is_none());

    leader.remove(old).await.unwrap();
    leader.add_learner(wiped.member()).await.unwrap();
    all_hold(&servers, &written).await;
}

#[tokio::test]
async fn a_change_of_voters_that_loses_its_leader_halfway_is_completed() {
    let mut servers = three().await;
    let (dir, address) = servers.pop().unwrap().stop().await;
    let (leader, unwanted) = (servers[0].raft.clone(), servers[1].raft.id());
    assert_eq!(leader.remove(unwanted).await, Err(Error::Unknown));

    let back = Server::start(dir, &address).await;

    until("it is removed", || leader.status().borrow().server(unwanted).is_none()).await;
    let mut rest = vec![servers.swap_remove(0), back];
    elect(&mut rest).await;
    all_hold(&rest, &write(&rest[0].raft, 3, 8).await).await;
}

#[tokio::test]
async fn a_member_that_moves_is_reached_at_its_new_address() {
    let mut servers = three().await;
    let (dir, _) = servers.pop().unwrap().stop().await;
    servers.push(Server::start(dir, "127.0.0.1:0").await);
    servers[0].raft.update_member(servers[2].raft.member()).await.unwrap();
    let written = write(&servers[0].raft, 3, 8).await;
    all_hold(&servers, &written).await;
}
