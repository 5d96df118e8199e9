//! What a server does while it leads. All of it starts afresh with each tenure, so a failover runs
//! the everyday code.

mod claims;
mod collect;
mod decide;
mod inbox;
mod locks;
mod maintain;
mod nodes;
mod orders;
mod requests;
mod session;

use std::sync::Arc;

use decamp_link::Stream;
use decamp_state::{Changes, Command, Decision, Key};
use tokio_util::sync::CancellationToken;

use self::claims::Stirred;
use self::inbox::Inbox;
use self::nodes::Nodes;
use self::orders::Parcels;
use crate::{Shared, WriteError};

/// One unbroken spell of leadership.
pub(crate) struct Tenure {
    pub term: u64,
    pub inbox: Inbox,
    pub nodes: Nodes,
    parcels: Parcels,
    stirred: Stirred,
    over: CancellationToken,
}

pub(crate) async fn lead_when_elected(shared: Arc<Shared>) {
    let mut status = shared.raft.status();
    while let Ok(term) = status.wait_for(|now| now.is_leader).await.map(|now| now.term) {
        let deposed = async { _ = status.wait_for(|now| !now.is_leader || now.term != term).await };
        let restored = shared.replica.watch(&[Key::Everything]);
        tokio::select! {
            Err(error) = lead(&shared, term) => {
                tracing::warn!(%error, "could not act as the leader");
                // Raft is about to say that the lead is lost; do not spin until it does.
                tokio::time::sleep(std::time::Duration::from_millis(50)).await;
            }
            // A fresh tenure has every node connect again, and get complete orders.
            () = restored.changed() => tracing::info!("the state was replaced by a snapshot"),
            () = deposed => tracing::info!(term, "no longer the leader"),
        }
        if let Some(tenure) = shared.replica.tenure.send_replace(None) {
            tenure.over.cancel();
        }
    }
}

async fn lead(shared: &Shared, term: u64) -> Result<(), WriteError> {
    // Once this is applied, so is all that any earlier tenure left in flight.
    shared.writer.write(&Command::Found).await?;
    let (config, stored) =
        (shared.settings.default_scheduler, shared.replica.state().scheduler_config());
    if stored.modify_index == 0 && stored != config {
        match shared.writer.write(&Command::SetScheduler { config, cas: Some(0) }).await {
            // An operator was quicker.
            Ok(_) | Err(WriteError::Refused(_)) => {}
            Err(error) => return Err(error),
        }
    }
    let tenure = Arc::new(Tenure {
        term,
        inbox: Inbox::default(),
        nodes: Nodes::new(shared.settings.heartbeats, &shared.replica.state()),
        parcels: Parcels::default(),
        stirred: Stirred::default(),
        over: CancellationToken::new(),
    });
    shared.replica.tenure.send_replace(Some(tenure.clone()));
    tenure.inbox.add_changes([Key::Everything]);
    tracing::info!(term, "leading the cluster");
    tokio::try_join!(
        tenure.decide(shared),
        tenure.watch_claims(shared),
        tenure.maintain(shared),
        tenure.release_lapsed_locks(shared),
        tenure.mark_silent_nodes(shared),
        tenure.collect_now_and_then(shared)
    )
    .map(drop)
}

impl Tenure {
    pub fn hear_of(&self, changes: Changes) {
        self.nodes.hear_of(&changes);
        self.stirred.hear_of(&changes);
        self.inbox.add_changes(changes);
    }

    pub async fn serve_node(&self, shared: &Shared, stream: Stream) {
        if let Some(Err(error)) =
            self.over.run_until_cancelled(session::serve(self, shared, stream)).await
        {
            tracing::debug!(%error, "a node's stream ended");
        }
    }

    async fn mark_silent_nodes(&self, shared: &Shared) -> Result<(), WriteError> {
        loop {
            let silent = self.nodes.next_silent().await;
            let state = shared.replica.state();
            let ready =
                silent.into_iter().filter_map(|id| state.node(id)).filter(|it| it.is_ready());
            let decisions = ready.map(|node| {
                tracing::warn!(node = %node.id, name = %node.profile.name, "missed its heartbeats");
                Decision::NodeDown { node: node.id, epoch: node.epoch }
            });
            for refused in self.commit(shared, decisions.collect()).await? {
                if let Decision::NodeDown { node, .. } = refused {
                    self.nodes.heard(node); // It changed meanwhile, so it gets one more interval.
                }
            }
        }
    }

    /// Returns the decisions that were stale. An error leaves it open which were applied.
    async fn commit(
        &self,
        shared: &Shared,
        decisions: Vec<Decision>,
    ) -> Result<Vec<Decision>, WriteError> {
        if self.over.is_cancelled() {
            return Err(WriteError::NotLeader); // The next tenure may have the same term.
        }
        let term = self.term;
        let commands: Vec<_> =
            decisions.into_iter().map(|decision| Command::Decide { term, decision }).collect();
        let outcomes = shared.writer.write_all(&commands).await?;
        let mut stale = Vec::new();
        for (command, outcome) in commands.into_iter().zip(outcomes) {
            match (command, outcome) {
                (Command::Decide { decision, .. }, Err(WriteError::Refused(_))) => {
                    stale.push(decision)
                }
                (_, outcome) => drop(outcome?),
            }
        }
        Ok(stale)
    }
}
