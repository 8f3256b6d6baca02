//! The shared ledger: one table in PostgreSQL or MySQL, which only stores bytes.
//!
//! One thread with one connection takes the queued claims in groups. No lock is held between statements, so a
//! server that is cut off blocks nobody. Only `connection` knows the drivers, the clock and the network.

mod backend;
mod canaries;
#[cfg_attr(not(feature = "shared-ledger"), path = "no_connection.rs")]
mod connection;
mod failure;
mod groups;
mod handle;
mod leaving;
mod own_rows;
mod preparing;
mod primaries;
pub mod row;
mod system;
mod table_name;
mod tasks;
mod watch;
mod worker;
mod writers;

pub use connection::{Address, Database};
pub use table_name::TableName;
#[cfg(test)]
pub use {
    backend::{Backend, Written},
    failure::Failure,
    handle::Handle,
    system::{DatabaseServer, System},
    worker::Worker,
};
