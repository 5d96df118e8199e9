//! The services that jobs register with `provider = "nomad"`.

use serde::Deserialize;

use crate::{Client, QueryOptions, Reply, Result, WriteOptions};

/// The routes about services; see [`Client::services`].
#[derive(Clone, Debug)]
pub struct Services(pub(crate) Client);

impl Services {
    /// Lists the names of services, by namespace.
    pub async fn list(&self, options: &QueryOptions) -> Result<Reply<Vec<NamespaceServices>>> {
        self.0.get(&["services"], options).await
    }

    /// Lists the instances of a service.
    pub async fn instances(
        &self,
        name: &str,
        options: &QueryOptions,
    ) -> Result<Reply<Vec<ServiceInstance>>> {
        self.0.get(&["service", name], options).await
    }

    /// Removes one registration. It returns with its node's next report, if it is still offered.
    pub async fn delete(&self, name: &str, id: &str, options: &WriteOptions) -> Result<()> {
        self.0.delete::<serde_json::Value>(&["service", name, id], &[], options).await.map(drop)
    }
}

/// The services of one namespace.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct NamespaceServices {
    /// The namespace.
    pub namespace: String,
    /// Its services.
    pub services: Vec<ServiceListing>,
}

/// A service as lists show it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct ServiceListing {
    /// Its name.
    #[serde(rename = "ServiceName")]
    pub name: String,
    /// The tags of all its instances.
    pub tags: Vec<String>,
}

/// One place where a service can be reached.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct ServiceInstance {
    /// The id of the registration.
    #[serde(rename = "ID")]
    pub id: String,
    /// The service.
    pub service_name: String,
    /// The namespace of its job.
    pub namespace: String,
    /// Its job.
    #[serde(rename = "JobID")]
    pub job_id: String,
    /// The allocation that serves it.
    #[serde(rename = "AllocID")]
    pub allocation_id: String,
    /// That allocation's node.
    #[serde(rename = "NodeID")]
    pub node_id: String,
    /// That node's datacenter.
    pub datacenter: String,
    /// Its host.
    pub address: String,
    /// Its port.
    pub port: u16,
    /// Its tags.
    pub tags: Vec<String>,
}
