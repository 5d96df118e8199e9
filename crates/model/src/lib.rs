//! Typed ids, the job specification and the cluster's records.

mod id;
mod time;

pub use id::*;
pub use time::*;
