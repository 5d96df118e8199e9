//! Makes a stopped server the only voter of a new cluster that has all of its log.
//!
//! It gets a new id, so the other servers of the old cluster, should they return, can neither
//! ask for its vote nor overwrite its log.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use openraft::entry::RaftEntry;
use openraft::storage::RaftLogStorage;
use openraft::vote::RaftLeaderId;
use uuid::Uuid;

use super::segment::Record;
use super::{ID_FILE, Storage, blocking, format};
use crate::consensus::{Entry, LogId, Vote};
use crate::error::Failure;
use crate::{CLUSTER_KEY, Error, Member, ServerId};

/// Returns the server's new id. It is safe to repeat, also after an interruption.
pub async fn make_sole_voter(dir: &Path) -> Result<ServerId, Error> {
    let id_path = dir.join(ID_FILE);
    if !id_path.try_exists().map_err(Error::disk("read", &id_path))? {
        return Err(Error::Refused(format!("{} holds no server's state", dir.display())));
    }
    let failure = Failure::default();
    let Storage { mut log, snapshots, .. } = super::open(dir.to_owned(), failure.clone()).await?;
    let rewritten = async {
        let failed = |cause: std::io::Error| {
            failure.get().unwrap_or_else(|| Error::Stopped(cause.to_string()))
        };
        let logged = log.get_log_state().await.map_err(failed)?.last_log_id;
        let covered = snapshots.current().and_then(|file| file.meta.last_log_id);
        let last = logged.max(covered).ok_or_else(|| {
            Error::Refused("this server has never been in a cluster; choose another".to_owned())
        })?;
        let voted = openraft::RaftLogReader::read_vote(&mut log).await.map_err(failed)?;
        let term = voted.map_or(0, |vote| vote.leader_id.term).max(last.leader_id.term) + 1;

        let id = ServerId(Uuid::new_v4());
        blocking(move || format::create(&id_path, &format::small(&id)?)).await?;
        // The server fills in its name and address when it starts.
        let meta = BTreeMap::from([(CLUSTER_KEY.to_owned(), id.to_string())]);
        let members = BTreeMap::from([(id, Member { id, meta, ..Member::default() })]);
        let membership = openraft::Membership::new(vec![BTreeSet::from([id])], members)
            .map_err(|cause| Error::Refused(cause.to_string()))?;
        let vote = Vote::new(term, id);
        let at = LogId::new(vote.leader_id.to_committed(), last.index + 1);

        let behind_snapshot = covered.filter(|_| covered > logged).map(Record::Purge);
        let records = [Record::Vote(vote), Record::Entry(Entry::new_membership(at, membership))];
        for record in behind_snapshot.into_iter().chain(records) {
            log.write_and_sync(record).await.map_err(failed)?;
        }
        Ok(id)
    };
    let outcome = rewritten.await;
    log.close().await;
    outcome
}
