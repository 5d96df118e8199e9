//! The code that runs outside the agent, in the spawner and in the shims that it forks.
//!
//! Invariant: these processes have one thread, so a forked child may allocate and do as it likes.
//! They use no runtime and no logger, because every page that a shim writes to is a cost per task.

mod enclosure;
mod logs;
mod process;
mod root;
mod spawner;
mod supervisor;
mod sys;
mod visitor;

pub use spawner::SPAWNER_VARIABLE;
pub use sys::receive_descriptors;
