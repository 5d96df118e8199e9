//! Reads JSON as leniently as Nomad's clients expect.
