//! The test harness: real servers, databases and network links, their clients, and the check that no ID repeats. The
//! benchmarks and the tests of the client packages use it too. It calls none of idgen's code, and sees idgen only as a
//! user does.

mod checker;
mod cli;
mod client;
mod cluster;
mod database;
mod load;
mod pair;
mod proxy;
mod sentinel;
mod server;

use std::thread::sleep;
use std::time::{Duration, Instant};

pub use checker::{Issued, KINDS, LISTED_KEY, create_every_kind};
pub use cli::{CLI_PATH, CliOutput, cli_command};
pub use client::Client;
pub use cluster::Cluster;
pub use database::postgres_program;
pub use database::{Backend, Database, PASSWORD};
pub use load::Load;
pub use pair::Pair;
pub use proxy::Proxy;
pub use sentinel::Watched;
pub use server::{Server, copy_directory, example_path, free_port, module_path, program};

/// How long a test waits before it gives up. No test measures time with it, so it can be generous.
pub const TIMEOUT: Duration = Duration::from_secs(60);

#[track_caller]
pub fn wait_until(what: &str, mut is_true: impl FnMut() -> bool) {
    let deadline = Instant::now() + TIMEOUT;
    while !is_true() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        sleep(Duration::from_millis(5));
    }
}

/// Unix seconds of an RFC 3339 time.
pub fn unix(time: &str) -> i64 {
    chrono::DateTime::parse_from_rfc3339(time)
        .unwrap()
        .timestamp()
}
