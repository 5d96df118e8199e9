//! Node sessions, writes, watches and the leader's loop.
