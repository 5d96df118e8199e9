//! Changes of membership.
//!
//! A change of voters takes two entries. Between them a write needs a majority of both the old and
//! the new voters, so no cluster may be left there.

use std::collections::BTreeSet;
use std::sync::Arc;

use openraft::ChangeMembers;
use openraft::async_runtime::WatchReceiver;
use openraft::errors::{ClientWriteError, RaftError};
use tokio::time::sleep;

use crate::node::Node;
use crate::{Error, Member, ServerId};

pub(crate) type Change = ChangeMembers<ServerId, Member>;

/// Runs on a task, so that a caller who gives up does not leave it halfway.
pub(crate) async fn change(node: &Arc<Node>, change: Change) -> Result<(), Error> {
    let changer = node.clone();
    let changing = tokio::spawn(async move {
        let _one_at_a_time = changer.changing.lock().await;
        commit(&changer, change).await
    });
    changing.await.unwrap_or_else(|_| Err(node.stopped()))
}

/// Completes a change whose leader was lost between its two entries. openraft does not.
pub(crate) async fn finish_interrupted(node: Arc<Node>) {
    while node.status_when(|status| status.is_leader).await.is_ok() {
        let term = node.status.borrow().term;
        if let Err(error) = finish(&node).await {
            tracing::debug!(%error, "cannot complete a change of voters yet");
            sleep(node.timers.heartbeat).await;
        } else if node.status_when(|now| !now.is_leader || now.term != term).await.is_err() {
            return;
        }
    }
}

async fn finish(node: &Node) -> Result<(), Error> {
    let _one_at_a_time = node.changing.lock().await;
    let halfway =
        node.metrics.borrow_watched().membership_config.membership().get_joint_config().len() > 1;
    if halfway { commit(node, Change::AddVoterIds(BTreeSet::new())).await } else { Ok(()) }
}

async fn commit(node: &Node, change: Change) -> Result<(), Error> {
    let index = match node.while_leading(node.core.change_membership(change, false)).await? {
        Ok(written) => written.log_id.index,
        Err(RaftError::APIError(ClientWriteError::ChangeMembershipError(cause))) => {
            return Err(Error::Refused(format!("cannot change the membership: {cause}")));
        }
        Err(RaftError::APIError(_)) => return Err(Error::Unknown),
        Err(RaftError::Fatal(_)) => return Err(node.stopped()),
    };
    let applied = node.core.wait(None).applied_index_at_least(Some(index), "membership").await;
    applied.map_err(|_| node.stopped())?;
    node.refresh_status();
    Ok(())
}
