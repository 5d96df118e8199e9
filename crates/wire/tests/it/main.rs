//! The views of records that real commands have made, and the commands that requests stand for.

mod cluster;
mod requests;
mod views;
