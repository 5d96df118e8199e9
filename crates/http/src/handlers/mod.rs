//! What each route does, in one file for each kind of record. The route table says where.

pub(crate) mod agent;
pub(crate) mod allocs;
pub(crate) mod deployments;
pub(crate) mod evals;
pub(crate) mod exec;
pub(crate) mod files;
pub(crate) mod jobs;
pub(crate) mod launches;
pub(crate) mod local;
pub(crate) mod logs;
pub(crate) mod maintenance;
pub(crate) mod namespaces;
pub(crate) mod nodes;
pub(crate) mod plan;
pub(crate) mod plugins;
pub(crate) mod rebalance;
pub(crate) mod scheduling;
pub(crate) mod selection;
pub(crate) mod servers;
pub(crate) mod services;
pub(crate) mod snapshots;
pub(crate) mod submit;
pub(crate) mod system;
pub(crate) mod volumes;
