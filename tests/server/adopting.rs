//! ADOPT replaces a counter's string with a generator, and an older RDB can bring that string back. The generator must
//! then replace the string again, or INCR would repeat numbers.

use std::fs;

use crate::harness::{Backend, Database, Pair, Server};

const ADOPT: [&str; 5] = [
    "INCRBY user 41000",
    "SAVE",
    "INCRBY user 50",
    "IDGEN.CREATE user SEQUENCE ADOPT RESERVE 0",
    "IDGEN.NEXT user",
];

#[track_caller]
fn assert_is_a_generator(server: &Server) {
    let mut client = server.client();
    client.refuses("INCR user", "WRONGTYPE", "");
    assert_eq!(client.retry("IDGEN.NEXT user"), "41052");
}

#[test]
fn the_generator_replaces_an_old_string_after_a_crash_and_before_the_first_command() {
    let mut pair = Pair::start("");
    pair.primary.client().run_all(&ADOPT);
    pair.primary.crash_and_restart();
    assert_is_a_generator(&pair.primary);
    pair.primary.client().wait_for_replica();
    assert_eq!(pair.replica.client().run("TYPE user"), "idgen-gen");
}

#[test]
fn the_generator_replaces_an_old_string_when_only_the_sql_ledger_knows_it() {
    let database = Database::start(Backend::Postgres);
    let mut server = Server::start(&database.config());
    server.client().run_all(&ADOPT);
    server.kill();
    fs::remove_file(server.path("idgen.ledger")).unwrap();
    server.launch();
    server.client().wait_for("idgen_ledger_status", "ok");
    assert_is_a_generator(&server);
}

#[test]
fn a_higher_string_is_the_clients_own_and_stays() {
    let mut server = Server::start("");
    server.client().run_all(&ADOPT);
    server.client().run_all(&["SET user 50000", "SAVE"]);
    server.crash_and_restart();
    assert_eq!(server.client().run("INCR user"), "50001");
}
