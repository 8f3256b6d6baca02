//! The SQL ledger: one table in PostgreSQL or MySQL, with a row for each generator. The table only stores bytes.
//!
//! One thread, the *worker*, sends the queued ledger writes in groups over one connection. Each write is a
//! compare-and-set on the row's version. No lock is held between statements, so a server that is cut off blocks nobody.
//!
//! | Part | Job |
//! | --- | --- |
//! | `handle.rs` | what the server's thread calls |
//! | `worker` | the worker's main loop |
//! | `groups.rs` | running ledger writes, and finding their outcomes |
//! | `watch.rs`, `canaries.rs` | noticing a table that was replaced or restored, and other servers' changes |
//! | `primaries.rs` | waiting for the other primaries after the table may have lost commits |
//! | `writers.rs` | refusing a URL with several writable hosts |
//! | `preparing.rs`, `leaving.rs` | a move to another ledger |
//! | `row.rs`, `own_rows.rs`, `table_name.rs`, `failure.rs`, `tasks.rs` | plain values and helpers |
//! | `backend.rs`, `system.rs` | the traits through which all of the above reach the outside world |
//! | `connection` | the real implementations of those traits |
//!
//! Only `connection` may use the drivers, the clock and the network. So the simulation can run all the rest unchanged.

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
    backend::{Backend, NewTable, WriteGuard, Written},
    failure::Failure,
    handle::Handle,
    system::{DatabaseServer, System},
    worker::Worker,
};
