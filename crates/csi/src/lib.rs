//! Speaks the Container Storage Interface, version 1, to a plugin on a Unix socket.
//!
//! Invariant: a fault is of any kind but `Unknown` only if no call of the plugin's can still take
//! effect. So failing to reach the plugin is `Unknown`: an earlier attempt may be at work.

mod claims;
mod grpc;
mod identity;
mod messages;
mod provider;

use std::path::PathBuf;
use std::time::Duration;

use decamp_model::{PluginAnswer, PluginInstance, PluginRequest};

pub use self::claims::Places;

/// How long a plugin has for a call about a volume.
const CALL_WAIT: Duration = Duration::from_secs(120);

/// One plugin instance. Every call connects anew, so the plugin may restart between two.
#[derive(Clone, Debug)]
pub struct Plugin {
    socket: PathBuf,
}

impl Plugin {
    /// The path may be of any length.
    pub fn at(socket: PathBuf) -> Self {
        Self { socket }
    }

    /// `known` is what [`Plugin::examine`] found. Only a node's stages of a claim need `places`.
    pub async fn carry_out(
        &self,
        known: &PluginInstance,
        request: &PluginRequest,
        places: &Places,
    ) -> PluginAnswer {
        let can = known.controller.unwrap_or_default();
        match request {
            PluginRequest::Claim(call) => self.claim(known, call, places).await,
            PluginRequest::Validate(volume) => self.validate(volume).await,
            PluginRequest::Create(volume) => self.create(can, volume).await,
            PluginRequest::Delete { external_id, secrets } => {
                self.delete(can, external_id, secrets).await
            }
            PluginRequest::ListVolumes(page) => self.list_volumes(can, page).await,
            PluginRequest::CreateSnapshot { external_id, name, parameters, secrets } => {
                self.create_snapshot(can, external_id, name, parameters, secrets).await
            }
            PluginRequest::DeleteSnapshot { id, secrets } => {
                self.delete_snapshot(can, id, secrets).await
            }
            PluginRequest::ListSnapshots(page, secrets) => {
                self.list_snapshots(can, page, secrets).await
            }
        }
    }
}
