//! An entry in the built-in service catalog.

use serde::{Deserialize, Serialize};

use crate::Name;

/// One service of one allocation, with the job's interpolations done.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ServiceInstance {
    pub name: Name,
    /// The task that declares it; absent for a group's service.
    pub task: Option<Name>,
    pub port_label: Name,
    pub address: Name,
    pub port: u16,
    pub tags: Vec<String>,
}
