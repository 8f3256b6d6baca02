//! The shared ledger. Each test runs on PostgreSQL, and on MariaDB or MySQL.

/// Declares a test for each database, from functions that take a [`crate::harness::Backend`].
macro_rules! on_each_database {
    ($($test:ident),+ $(,)?) => {
        mod postgres {
            $(#[test] fn $test() { super::$test(crate::harness::Backend::Postgres) })+
        }
        mod mysql {
            $(#[test] fn $test() { super::$test(crate::harness::Backend::Mysql) })+
        }
    };
}

mod changing_ledger;
mod counts;
mod defaults;
mod deployments;
mod doubt;
mod locks_and_status;
mod lost_servers;
mod outages;
mod primaries;
mod restores;
mod rows;
mod urls;

use crate::harness::{Client, Server};

/// A server that has read the table.
fn ready(config: &str) -> Server {
    let server = Server::start(config);
    server.client().wait_for("idgen_ledger_status", "ok");
    server
}

#[track_caller]
fn next(client: &mut Client, name: &str) -> u64 {
    client.retry(&format!("IDGEN.NEXT {name}")).parse().unwrap()
}
