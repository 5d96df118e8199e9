//! Namespaces: what keeps the jobs of different teams apart.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::{Client, QueryOptions, Reply, Result, WriteOptions};

/// The routes about namespaces; see [`Client::namespaces`].
#[derive(Clone, Debug)]
pub struct Namespaces(pub(crate) Client);

impl Namespaces {
    /// Lists namespaces by name.
    pub async fn list(&self, options: &QueryOptions) -> Result<Reply<Vec<Namespace>>> {
        self.0.get(&["namespaces"], options).await
    }

    /// Reads a namespace.
    pub async fn info(&self, name: &str, options: &QueryOptions) -> Result<Reply<Namespace>> {
        self.0.get(&["namespace", name], options).await
    }

    /// Creates a namespace, or replaces all of the one that has its name.
    pub async fn apply(&self, namespace: &Namespace, options: &WriteOptions) -> Result<()> {
        let Namespace { name, description, meta, .. } = namespace;
        let body = json!({"Name": name, "Description": description, "Meta": meta});
        self.0.put::<IgnoredAny>(&["namespace"], &body, options).await.map(drop)
    }

    /// Deletes a namespace. All of its jobs must be dead.
    pub async fn delete(&self, name: &str, options: &WriteOptions) -> Result<()> {
        self.0.delete::<IgnoredAny>(&["namespace", name], &[], options).await.map(drop)
    }
}

/// A namespace.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct Namespace {
    /// Its name: letters, digits and dashes.
    pub name: String,
    /// What it is for.
    pub description: String,
    /// Whatever else its owners record.
    pub meta: BTreeMap<String, String>,
    /// The index at which it was created.
    pub create_index: u64,
    /// The index at which it last changed.
    pub modify_index: u64,
}

impl Namespace {
    /// One that has only a name.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}
