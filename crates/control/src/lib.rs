//! The leader's decisions: drains, liveness and what to look at next.
