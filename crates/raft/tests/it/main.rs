//! Raft through its public interface, on real files.

mod cluster;
mod damage;
mod partition;
mod single;
mod support;
