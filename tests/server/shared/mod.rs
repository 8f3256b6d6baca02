//! The SQL ledger. The tests in `on_each_database!` run on PostgreSQL, and on MariaDB or MySQL.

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
mod database_failover;
mod defaults;
mod deployments;
mod doubt;
mod locks_and_status;
mod lost_servers;
mod moves;
mod outages;
mod primaries;
mod restores;
mod rows;
mod urls;
mod writable_hosts;

use crate::harness::{Client, Server, wait_until};

/// Starts a server, and waits until it has read the table.
fn ready(config: &str) -> Server {
    let server = Server::start(config);
    server.client().wait_for("idgen_ledger_status", "ok");
    server
}

/// Starts two primaries, and waits until each has seen the other's entry in the table.
fn two_primaries(config: &str) -> [Server; 2] {
    let servers = [(); 2].map(|()| ready(config));
    for server in &servers {
        server.client().wait_for("idgen_other_primaries", "1");
    }
    servers
}

fn set_url(server: &Server, url: &str) {
    (server.client()).run(&format!("CONFIG SET idgen.ledger-url \"{url}\""));
}

/// Waits until the ledger fails with this `cause`, and asserts that a new generator is refused with the same cause.
#[track_caller]
fn assert_refuses(server: &Server, cause: &str) {
    let mut client = server.client();
    wait_until(cause, || client.info("idgen_ledger_error").contains(cause));
    client.refuses("IDGEN.NEXT unseen", "TRYAGAIN", cause);
}

#[track_caller]
fn next(client: &mut Client, name: &str) -> u64 {
    client.retry(&format!("IDGEN.NEXT {name}")).parse().unwrap()
}
