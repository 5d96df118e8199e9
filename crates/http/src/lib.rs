//! The HTTP API: routes, blocking queries and forwarding.
