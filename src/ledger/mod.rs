//! The ledgers, which keep each generator's high-water mark safe from a crash.
//!
//! | Part | Job |
//! | --- | --- |
//! | `file` | the ledger file. It is the local ledger, and beside the SQL ledger it mirrors each record. |
//! | `database` | the SQL ledger: a table in PostgreSQL or MySQL that all servers share |
//! | `health.rs` | the mailbox and the status that a ledger's thread shares with the server's thread |
//!
//! Each ledger does its I/O on a thread of its own. The server's thread queues work there, and takes the results as
//! store events. This layer may call `engine`, `stored` and `id`. It reaches Redis only through [`Signals`], and leaves
//! it to the engine to decide whether an ID may be issued.
//!
//! # Adding an SQL database
//!
//! Only `database/connection` knows the drivers. Grouping, retries, breaks and moves are in the `Worker`, and stay as
//! they are.
//!
//! 1. Add a module beside `mysql.rs` that parses the URL's options and implements `Backend`. The methods of that trait,
//!    in `database/backend.rs`, say what each statement has to guarantee. Safety depends on `write`: it must be one
//!    statement that compares each row's version, and the identity row's version too.
//! 2. Check the database against the assumptions in docs/protocols.md. Report the settings under which it loses commits
//!    in `Backend::cause_of_lost_commits`.
//! 3. In `address.rs`, add the URL's scheme to `DatabaseKind`, and a variant to `HostOptions`. The compiler then shows
//!    each `match` that needs a new arm. Add the driver to the feature `shared-ledger` in Cargo.toml.
//! 4. Go through the places that the compiler does not show:
//!    - `URL_SCHEMES` in `engine/counters/spelling.rs` recognizes a URL that has strayed into the listed keys.
//!    - `host::settings` takes every `ledger-url` to be an `Address`, with a table, a password and the SQL ledger's
//!      default of `reserve-seconds`.
//!    - `host::inspect` shows `Address::backend_name` in INFO, and docs/monitoring.md lists its values.
//! 5. Add the database to `Backend` in `tests/server/harness/database.rs`, and to the tests in `tests/server/shared`.
//!    `Backend::pick` there knows only two databases, and would give a third the values of MySQL.
//!
//! # Adding another kind of ledger
//!
//! A shared store, such as etcd, can be a `Backend` too. It has to read rows in the order of their ids, and to write a
//! row durably on the condition that neither that row nor the identity row has changed. This is by far the shortest
//! way, because moves, restores and failovers of the store are then handled already.
//!
//! Any other shared store gets a folder beside `database`, and implements the traits `Store` and `Table` of
//! `engine::ports::store`. `host::settings` parses its URL, `host::callbacks` starts it, `host::driver` hands it to the
//! engine, and `host::inspect` reports on it. The engine knows only one file and one table, so a ledger that acts like
//! neither also needs new rules in `engine::authority`.

pub mod database;
pub mod file;
mod health;

pub use health::{Health, Signals};
