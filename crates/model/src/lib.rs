//! Typed ids, the job specification and the cluster's records.

mod id;
pub mod job;
mod time;

pub use id::*;
pub use time::*;
