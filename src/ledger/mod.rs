//! Where high-water marks outlive the process: a file of this server's own, and optionally a table that servers share.
//! Each has a thread, and the server's thread only queues work for it.

pub mod database;
pub mod file;
mod health;

pub use health::{Health, Signals};
