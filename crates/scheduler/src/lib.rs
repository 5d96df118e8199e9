//! Reconciles a job and places what it lacks.
