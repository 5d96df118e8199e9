//! Runs a node's allocations and reports on them.
