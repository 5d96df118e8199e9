//! An agent's configuration, from Nomad's files and flags.
