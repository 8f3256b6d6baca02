//! Listed keys: the keys that match `incr-prefixes` or `incr-keys`.

mod access;
mod commands;
mod counters;
mod differential;
mod failures;
mod moving;
mod patterns;
mod remembered;
mod transactions;
mod undone_sets;
mod writes;

use crate::harness::{Backend, Client, Database};

const LISTED: &str = "idgen.incr-prefixes \"id: other:\"\n";

fn on_both_ledgers(test: impl Fn(&str)) {
    test(LISTED);
    let database = Database::start(Backend::Postgres);
    test(&format!("{LISTED}{}", database.config()));
}

fn with_database() -> (Database, String) {
    let database = Database::start(Backend::Postgres);
    let config = format!("{LISTED}{}", database.config());
    (database, config)
}

#[track_caller]
fn expect(client: &mut Client, steps: &[(&str, &str)]) {
    for (command, reply) in steps {
        assert_eq!(client.retry(command), *reply, "{command}");
    }
}

#[track_caller]
fn number(client: &mut Client, command: &str) -> u64 {
    client.retry(command).parse().unwrap()
}
