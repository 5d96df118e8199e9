//! The replicated log, its snapshots and its membership.
