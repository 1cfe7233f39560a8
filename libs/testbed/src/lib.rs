//! Private PostgreSQL, Redis and Outlay processes, on free loopback ports, for tests and load runs.
//!
//! Each ends when it is dropped, or when the process that started it dies.

mod cluster;
mod daemon;
mod stores;

pub use cluster::{Cluster, Outlay, Wiring};
pub use daemon::{Daemon, free_port, on_free_port};
pub use stores::{Postgres, Redis};
