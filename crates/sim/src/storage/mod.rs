//! The way of a call to a storage plugin: from the leader's watcher, through a node, to the provider.

mod calls;
mod provider;
mod trouble;
mod watcher;

use decamp_model::{FaultKind, PluginAnswer, PluginFault};

pub(crate) use self::calls::{CallId, Calls};
pub(crate) use self::provider::{Operation, Provider, Traits};
pub(crate) use self::trouble::{Symptom, Trouble};
pub(crate) use self::watcher::Watcher;

/// The id of the one plugin, which all volumes and all plugin jobs name.
pub(crate) const PLUGIN: &str = "disk";

fn fault(kind: FaultKind, message: &str) -> PluginAnswer {
    Err(PluginFault { kind, message: message.to_owned() })
}
