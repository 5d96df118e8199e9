//! A cluster of one.

use std::sync::Arc;

use bytes::Bytes;
use decamp_link::Pool;
use decamp_raft::{Error, MAX_ENTRY, ProposeError, Raft};
use futures_util::future::join_all;
use tempfile::TempDir;

use crate::support::{List, alone, config, until, write};

#[tokio::test]
async fn a_restart_keeps_the_id_and_every_write() {
    let dir = TempDir::new().unwrap();
    let (raft, list) = alone(dir.path(), 10_000).await.unwrap();
    assert_eq!(raft.propose("first".into()).await.unwrap(), "1");
    let answers = join_all((0..500).map(|n| raft.propose(format!("{n:1000}").into()))).await;
    assert!(answers.iter().all(Result::is_ok));
    raft.read_barrier().await.unwrap();
    assert!(matches!(alone(dir.path(), 10_000).await, Err(Error::InUse(_))));
    assert_eq!(raft.bootstrap(vec![raft.member()]).await, Err(Error::AlreadyInitialized));
    raft.shutdown().await;
    assert!(matches!(raft.propose("late".into()).await, Err(ProposeError::Stopped(_))));
    assert!(raft.read_barrier().await.is_err());

    let again = Arc::new(List::default());
    let moved = Raft::open(config(dir.path(), "there:2", 10_000), again.clone(), Pool::new())
        .await
        .unwrap();
    assert_eq!((moved.id(), again.entries()), (raft.id(), list.entries()));
    assert_eq!(moved.status().borrow().leader.as_ref().unwrap().address, "there:2");
    assert_eq!(moved.propose("next".into()).await.unwrap(), "502");
}

#[tokio::test]
async fn nothing_is_written_before_a_bootstrap() {
    let dir = TempDir::new().unwrap();
    let config = config(&dir.path().join("server/raft"), "here:1", 100);
    let raft = Raft::open(config, Arc::new(List::default()), Pool::new()).await.unwrap();
    assert!(!raft.is_initialized());
    assert_eq!(raft.propose("early".into()).await, Err(ProposeError::NotLeader));
    assert_eq!(raft.read_barrier().await, Err(Error::NotLeader));
}

#[tokio::test]
async fn snapshots_replace_old_segments() {
    let dir = TempDir::new().unwrap();
    let (raft, _) = alone(dir.path(), 25).await.unwrap();
    let written = write(&raft, 30, 512 * 1024).await;
    until("the first segment is gone", || !dir.path().join("0000000001.log").exists()).await;
    let term = raft.status().borrow().term;
    raft.shutdown().await;

    let (raft, list) = alone(dir.path(), 25).await.unwrap();
    assert!(list.entries() == written);
    assert_eq!((*list.restores.lock(), raft.status().borrow().term), (1, term + 1));
}

#[tokio::test]
async fn a_snapshot_that_cannot_be_saved_stops_nothing() {
    let dir = TempDir::new().unwrap();
    let (raft, _) = alone(dir.path(), 5).await.unwrap();
    let obstacle = dir.path().join("snapshot");
    std::fs::create_dir(&obstacle).unwrap();
    let written = write(&raft, 50, 8).await;
    raft.shutdown().await;

    std::fs::remove_dir(&obstacle).unwrap();
    assert_eq!(alone(dir.path(), 5).await.unwrap().1.entries(), written);
}

#[tokio::test]
async fn an_oversized_entry_is_refused_and_a_failed_apply_stops_the_server() {
    let dir = TempDir::new().unwrap();
    let (raft, _) = alone(dir.path(), 100).await.unwrap();
    let huge = Bytes::from(vec![0; MAX_ENTRY + 1]);
    assert_eq!(raft.propose(huge).await, Err(ProposeError::TooLarge(MAX_ENTRY + 1)));

    let refused = raft.propose(Bytes::from_static(b"\xff")).await.unwrap_err();
    assert!(matches!(&refused, ProposeError::Stopped(why) if why.contains("utf-8")), "{refused}");
    assert!(matches!(raft.failed().await, Error::Apply { .. }));
    until("it no longer leads", || !raft.status().borrow().is_leader).await;
}
