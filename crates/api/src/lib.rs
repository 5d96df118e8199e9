//! A typed client for the HTTP API of Decamp and Nomad.
