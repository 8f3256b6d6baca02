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
//! A shared store, such as etcd, can be a `Backend` too, by the steps above. This is the shortest way, because moves,
//! restores and failovers of the store are then handled already. But the store needs all 11 methods of that trait, and
//! they were designed for SQL. It has to:
//!
//! - write a row durably, on the condition that neither that row nor the identity row has changed (`write`)
//! - read rows by id, and in the order of their ids (`read`, `read_after`)
//! - change a row's version without its record, and keep the previous version (`take_priority`)
//! - tell itself from a restored copy (`fingerprint`), and report settings that lose commits (`cause_of_lost_commits`)
//! - show that it takes writes, without keeping any (`probe`, `try_to_add_row`)
//! - create and name its table, and end a running request (`create_table`, `full_name`, `cancel`)
//!
//! Any other shared store gets a folder beside `database`, and implements the traits `Store` and `Table` of
//! `engine::ports::store`. `host::settings` parses its URL, `host::callbacks` starts it, `host::driver` hands it to the
//! engine, and `host::inspect` reports on it. The engine takes such a store for a table, so the store has to do the
//! work of the `Worker` itself, including breaks and moves.
//!
//! A ledger that acts like neither a file nor a table is a much larger change. It needs a variant of `StoreKind`, new
//! rules in `engine::authority`, and a variant of `LedgerVersion`. That type is frozen, because ledger files, RDBs,
//! replicated messages and the identity row hold it. So this also needs a new stored format: see "Change what is
//! stored" in CONTRIBUTING.md.

pub mod database;
pub mod file;
mod health;

pub use health::{Health, Signals};
