//! Runs the claim watcher: one task for each volume that is not at rest. So the calls for a volume
//! are made one at a time, and a plugin that hangs holds up no other volume and no decider.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use decamp_control::volumes::{self, Errand, Next};
use decamp_link::{read_frame, write_frame};
use decamp_model::{FaultKind, NodeId, PluginAnswer, PluginCall, PluginFault, VolumeKey};
use decamp_protocol::ToNode;
use decamp_state::{Changes, Decision, Key};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::timeout;

use super::Tenure;
use crate::{Shared, WriteError};

/// Longer than a node waits for its plugin, so that the node's answer comes first.
const CALL_WAIT: Duration = Duration::from_secs(150);

/// The volumes that have changed since the watcher last looked.
#[derive(Default)]
pub(super) struct Stirred {
    volumes: Mutex<BTreeSet<VolumeKey>>,
    bell: Notify,
}

impl Stirred {
    pub fn hear_of(&self, changes: &Changes) {
        let from_volumes = changes.range(Key::Volume(VolumeKey::default())..);
        for key in
            from_volumes.map_while(|key| if let Key::Volume(it) = key { Some(it) } else { None })
        {
            self.volumes.lock().insert(key.clone());
            self.bell.notify_one();
        }
    }
}

impl Tenure {
    pub(super) async fn watch_claims(&self, shared: &Shared) -> Result<(), WriteError> {
        let all =
            shared.replica.state().volumes(..).map(|it| it.spec.key.clone()).collect::<Vec<_>>();
        self.stirred.volumes.lock().extend(all);
        let (mut tasks, mut tended) = (FuturesUnordered::new(), HashSet::new());
        loop {
            // One that is being tended stays stirred, and is looked at again when its task ends.
            self.stirred.volumes.lock().retain(|key| {
                let is_new = tended.insert(key.clone());
                if is_new {
                    tasks.push(self.tend(shared, key.clone()));
                }
                !is_new
            });
            tokio::select! {
                Some(settled) = tasks.next() => drop(tended.remove(&settled?)),
                () = self.stirred.bell.notified() => {}
            }
        }
    }

    /// Returns the key once the volume is at rest.
    async fn tend(&self, shared: &Shared, key: VolumeKey) -> Result<VolumeKey, WriteError> {
        let plugin = shared.replica.state().volume(&key).map(|volume| volume.spec.plugin.clone());
        let keys = [Key::Volume(key.clone()), Key::Plugin(plugin.unwrap_or_default()), Key::Nodes];
        let watch = shared.replica.watch(&keys);
        loop {
            let state = shared.replica.state();
            let now = shared.now(&state);
            let next = volumes::next(&state, &key, self.term, now);
            drop(state);
            let decision = match next {
                Next::Settled => return Ok(key),
                Next::Commit(decision) => Some(decision),
                Next::Call(errand) => self.run_errand(shared, &errand).await?,
                Next::Wait(until) => {
                    let pause = until.map_or(Duration::MAX, |at| (at - now).to_std());
                    _ = timeout(pause, watch.changed()).await;
                    None
                }
            };
            self.commit(shared, decision.into_iter().collect()).await?;
        }
    }

    async fn run_errand(
        &self,
        shared: &Shared,
        errand: &Errand,
    ) -> Result<Option<Decision>, WriteError> {
        // A deposed leader that still has a node's ear must not use it.
        shared.raft.read_barrier().await.map_err(|_| WriteError::NotLeader)?;
        let answer = self.call_plugin(errand.to, &errand.call).await;
        if let Err(fault) = &answer {
            tracing::warn!(node = %errand.about, call = errand.verb.rpc(), %fault, "a plugin call failed");
        }
        let state = shared.replica.state();
        Ok(volumes::conclude(&state, errand, &answer, shared.now(&state)))
    }

    pub async fn call_plugin(&self, node: NodeId, call: &PluginCall) -> PluginAnswer {
        let exchange = async {
            let mut stream = self
                .nodes
                .dial(node, ToNode::OpenPluginCall)
                .await
                .map_err(std::io::Error::other)?;
            write_frame(&mut stream, call).await?;
            let answer = timeout(CALL_WAIT, read_frame::<PluginAnswer>(&mut stream)).await??;
            answer.ok_or_else(|| std::io::Error::other("the node gave no answer"))
        };
        exchange.await.unwrap_or_else(|error| {
            Err(PluginFault { kind: FaultKind::Unknown, message: error.to_string() })
        })
    }
}
