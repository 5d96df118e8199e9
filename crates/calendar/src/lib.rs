//! When a periodic job is due.
