//! Files that a crash has torn, or a disk has damaged.

use std::fs;
use std::path::Path;

use decamp_raft::Error;
use tempfile::TempDir;

use crate::support::{alone, until, write};

const LOG: &str = "0000000001.log";

fn copy_of(dir: &Path) -> TempDir {
    let copy = TempDir::new().unwrap();
    for file in fs::read_dir(dir).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), copy.path().join(file.file_name())).unwrap();
    }
    copy
}

async fn stopped_after(count: usize, size: usize) -> (TempDir, Vec<String>) {
    let dir = TempDir::new().unwrap();
    let (raft, _) = alone(dir.path(), 1000).await.unwrap();
    let written = write(&raft, count, size).await;
    raft.shutdown().await;
    (dir, written)
}

/// Changes or removes a file in a copy of `dir`, and expects a refusal that names it and leaves it be.
async fn assert_refused(dir: &Path, name: &str, content: Option<&[u8]>) {
    let copy = copy_of(dir);
    let path = copy.path().join(name);
    content.map_or_else(|| fs::remove_file(&path), |content| fs::write(&path, content)).unwrap();
    let error =
        alone(copy.path(), 1000).await.err().unwrap_or_else(|| panic!("a bad {name} was accepted"));
    assert!(matches!(error, Error::Damaged { .. } | Error::Format { .. }), "{error}");
    assert!(error.to_string().starts_with(path.to_str().unwrap()), "{name}: {error}");
    assert!(fs::read(&path).ok().as_deref() == content);
}

fn flipped(content: &[u8], at: usize) -> Vec<u8> {
    let mut content = content.to_vec();
    content[at] ^= 0x10;
    content
}

#[tokio::test]
async fn a_torn_last_record_is_dropped_and_the_log_goes_on() {
    let dir = TempDir::new().unwrap();
    let (raft, _) = alone(dir.path(), 1000).await.unwrap();
    let written = write(&raft, 3, 8).await;
    let before = copy_of(dir.path());
    raft.propose("in flight".into()).await.unwrap();
    raft.shutdown().await;

    let whole = fs::read(dir.path().join(LOG)).unwrap();
    let start = fs::read(before.path().join(LOG)).unwrap().len();
    let mut tears: Vec<_> =
        (start..whole.len()).step_by(5).map(|end| whole[..end].to_vec()).collect();
    // The file's size may reach the disk without some or all of its pages.
    for lost in [start..whole.len(), start..start + 12, start + 30..whole.len()] {
        let mut torn = whole.clone();
        torn[lost].fill(0);
        tears.push(torn);
    }
    for torn in tears {
        let crashed = copy_of(before.path());
        fs::write(crashed.path().join(LOG), torn).unwrap();
        let (raft, list) = alone(crashed.path(), 1000).await.unwrap();
        assert_eq!(list.entries(), written);
        raft.propose("after".into()).await.unwrap();
        raft.shutdown().await;
        assert_eq!(alone(crashed.path(), 1000).await.unwrap().1.entries()[3..], ["after"]);
    }
}

#[tokio::test]
async fn any_changed_byte_of_the_log_or_the_id_is_refused() {
    let (dir, _) = stopped_after(2, 8).await;
    for name in [LOG, "server-id"] {
        let content = fs::read(dir.path().join(name)).unwrap();
        for at in 0..content.len() {
            assert_refused(dir.path(), name, Some(&flipped(&content, at))).await;
        }
        assert_refused(dir.path(), name, Some(&content[..content.len() / 2])).await;
        assert_refused(dir.path(), name, None).await;
    }
}

#[tokio::test]
async fn without_the_progress_file_nothing_is_lost_and_damage_still_shows() {
    let (dir, written) = stopped_after(5, 8).await;
    fs::write(dir.path().join("progress"), [0; 40]).unwrap();
    let content = fs::read(dir.path().join(LOG)).unwrap();
    for at in 0..content.len() / 2 {
        assert_refused(dir.path(), LOG, Some(&flipped(&content, at))).await;
    }
    assert_eq!(alone(dir.path(), 1000).await.unwrap().1.entries(), written);
}

#[tokio::test]
async fn a_missing_or_short_segment_is_refused() {
    let (dir, _) = stopped_after(17, 1 << 20).await;
    assert_refused(dir.path(), "0000000002.log", None).await;
    assert_refused(dir.path(), "0000000003.log", None).await;
    let first = fs::read(dir.path().join(LOG)).unwrap();
    assert_refused(dir.path(), LOG, Some(&first[..first.len() - 1])).await;
    fs::remove_file(dir.path().join(LOG)).unwrap();
    assert!(matches!(alone(dir.path(), 1000).await, Err(Error::Damaged { .. })));
}

#[tokio::test]
async fn a_damaged_or_missing_snapshot_is_refused() {
    let dir = TempDir::new().unwrap();
    let (raft, _) = alone(dir.path(), 8).await.unwrap();
    write(&raft, 10, 8).await;
    let purged =
        || fs::read(dir.path().join(LOG)).unwrap().windows(5).any(|bytes| bytes == b"Purge");
    until("the log is compacted", purged).await;
    raft.shutdown().await;

    let content = fs::read(dir.path().join("snapshot")).unwrap();
    for at in (0..content.len()).step_by(3) {
        assert_refused(dir.path(), "snapshot", Some(&flipped(&content, at))).await;
        assert_refused(dir.path(), "snapshot", Some(&content[..at])).await;
    }
    assert_refused(dir.path(), "snapshot", None).await;
}
