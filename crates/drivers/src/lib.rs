//! Task drivers and the shim that owns each task.
