//! The leader's decisions: what a drain may move, which nodes are lost, and what to look at next.
//!
//! Nothing here reads a clock or does I/O, and nothing that matters is remembered between passes,
//! so a new leader simply carries on.

mod agenda;
pub mod drain;
pub mod dry_run;
pub mod forecast;
pub mod garbage;
mod health;
mod liveness;
pub mod maintenance;
pub mod periodic;
pub mod volumes;

pub use agenda::Agenda;
pub use health::HealthTable;
pub use liveness::{HeartbeatSettings, Liveness};
