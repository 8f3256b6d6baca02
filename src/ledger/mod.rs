//! The ledgers, which keep each generator's high-water mark safe from a crash.
//!
//! | Part | Job |
//! | --- | --- |
//! | `file` | the ledger file. It is the local ledger, and beside the SQL ledger it keeps a copy of each record. |
//! | `database` | the SQL ledger: a table in PostgreSQL or MySQL that all servers share |
//! | `health.rs` | the mailbox and the status that a ledger's thread shares with the server's thread |
//!
//! Each ledger does its I/O on a thread of its own. The server's thread queues work there, and takes the results as
//! store events. This layer may call `engine`, `stored` and `id`. It reaches Redis only through [`Signals`], and leaves
//! it to the engine to decide whether an ID may be issued.
//!
//! # Adding an SQL database
//!
//! Everything goes into `database/connection`. The worker and the engine stay as they are.
//!
//! 1. Add a module beside `mysql.rs` that parses the URL's options and implements `Backend`. The methods of that trait,
//!    in `database/backend.rs`, say what each statement has to guarantee.
//! 2. In `address.rs`, add the URL's scheme to `DatabaseKind`, and a variant to `HostOptions`. The compiler then shows
//!    each `match` that needs a new arm.
//! 3. Add the driver to the feature `shared-ledger` in Cargo.toml, and the database to
//!    `tests/server/harness/database.rs`.
//!
//! # Adding another kind of ledger
//!
//! A shared store, such as etcd, can be a `Backend` too. It has to read rows in the order of their ids, and to write a
//! row durably on the condition that neither that row nor the identity row has changed. This is by far the shortest
//! way, because moves, restores and failovers of the store are then handled already.
//!
//! Any other shared store gets a folder beside `database`, and implements the traits `Store` and `Table` of
//! `engine::ports::store`. `host::callbacks` starts it, and `host::driver` hands it to the engine. The engine knows
//! only one file and one table, so a ledger that acts like neither also needs new rules in `engine::authority`.

pub mod database;
pub mod file;
mod health;

pub use health::{Health, Signals};
