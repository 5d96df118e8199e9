//! The messages between a node and the servers.
