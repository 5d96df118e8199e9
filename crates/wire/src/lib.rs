//! Nomad's JSON shapes.
