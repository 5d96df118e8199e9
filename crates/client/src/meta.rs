//! The metadata that an operator lays over the configured one, and that outlives a restart.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use crate::store::Journal;
use crate::{Client, Config, Error};

/// The servers store it with the node.
const MOST_BYTES: usize = 64 << 10;

/// A key without a value hides the configured one.
pub type MetaChanges = BTreeMap<String, Option<String>>;

#[derive(Clone, Debug)]
pub struct NodeMeta {
    /// From the agent's configuration.
    pub fixed: BTreeMap<String, String>,
    pub dynamic: MetaChanges,
    pub effective: BTreeMap<String, String>,
}

#[derive(Debug, thiserror::Error)]
pub enum MetaError {
    #[error("{0:?} is invalid; metadata keys must be valid dotted hcl identifiers")]
    Key(String),
    #[error("a node's dynamic metadata may hold at most {MOST_BYTES} bytes")]
    TooLarge,
    #[error("cannot store the metadata: {0}")]
    Io(#[from] io::Error),
}

fn journal(config: &Config) -> Journal {
    Journal::new(config.state_dir.join("meta"))
}

pub(crate) fn load(config: &Config) -> Result<MetaChanges, Error> {
    Ok(journal(config).load()?.unwrap_or_default())
}

pub(crate) fn effective(config: &Config, dynamic: &MetaChanges) -> BTreeMap<String, String> {
    let mut meta = config.meta.clone();
    for (key, value) in dynamic {
        match value {
            Some(value) => meta.insert(key.clone(), value.clone()),
            None => meta.remove(key),
        };
    }
    meta
}

fn is_key(key: &str) -> bool {
    key.split('.').all(|part| {
        part.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && part.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-'))
    })
}

impl Client {
    pub fn meta(&self) -> NodeMeta {
        let (config, dynamic) = (&self.node.config, self.dynamic_meta.lock().clone());
        NodeMeta { fixed: config.meta.clone(), effective: effective(config, &dynamic), dynamic }
    }

    /// Returns once the changes are synced here. The servers hear of them right after.
    pub async fn apply_meta(&self, changes: MetaChanges) -> Result<NodeMeta, MetaError> {
        if let Some((key, _)) = changes.iter().find(|(key, value)| value.is_some() && !is_key(key))
        {
            return Err(MetaError::Key(key.clone()));
        }
        let client = self.clone();
        self.node.chores.run(move || Ok(client.store_meta(changes))).await??;
        Ok(self.meta())
    }

    fn store_meta(&self, changes: MetaChanges) -> Result<(), MetaError> {
        let (config, mut known) = (&self.node.config, self.dynamic_meta.lock());
        let mut dynamic = known.clone();
        dynamic.extend(changes);
        dynamic.retain(|key, value| value.is_some() || config.meta.contains_key(key));
        let sizes = dynamic.iter().map(|(key, it)| key.len() + it.as_ref().map_or(0, String::len));
        if sizes.sum::<usize>() > MOST_BYTES {
            return Err(MetaError::TooLarge);
        }
        if dynamic != *known {
            let journal = journal(config);
            journal.save(&dynamic)?;
            journal.sync()?;
            let meta = effective(config, &dynamic);
            self.node.facts.send_modify(|facts| Arc::make_mut(facts).profile.meta = meta);
            *known = dynamic;
        }
        Ok(())
    }
}
