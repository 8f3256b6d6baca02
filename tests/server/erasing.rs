//! DROP erases a name, and nothing brings it back by accident.

use std::fs;

use crate::harness::{Backend, Client, Database, Pair, Server, wait_until};

const CREATE: &str = "IDGEN.NEXT acme AS SEQUENCE FORMAT secret-{seq}";

#[track_caller]
fn wait_until_unknown(client: &mut Client, name: &str) {
    wait_until("the name is unknown", || {
        let reply = client.try_run(&format!("IDGEN.INFO {name}"));
        reply.is_err_and(|error| error.contains("no such generator"))
    });
}

#[test]
fn no_rdb_no_row_and_no_memory_has_a_dropped_name() {
    for backend in [None, Some(Backend::Postgres), Some(Backend::Mysql)] {
        let database = backend.map(Database::start);
        let ledger = database.as_ref().map(Database::config).unwrap_or_default();
        let mut server = Server::start(&format!("rdbcompression no\n{ledger}"));
        let traces = |server: &Server| {
            server.client().run("SAVE");
            let mut text =
                String::from_utf8_lossy(&fs::read(server.path("dump.rdb")).unwrap()).into_owned();
            if let Some(database) = &database {
                let hex = |column| {
                    database
                        .backend
                        .pick(format!("encode({column}, 'hex')"), format!("hex({column})"))
                };
                let columns = format!(
                    "concat({}, {}, definition, reserved)",
                    hex("name"),
                    hex("record")
                );
                text += &database
                    .sql(&format!("SELECT lower({columns}) FROM idgen_ledger"))
                    .concat();
            }
            // The last two are the same in hex.
            ["acme", "secret", "61636d65", "736563726574"]
                .iter()
                .any(|it| text.contains(it))
        };
        server.client().retry(CREATE);
        assert!(traces(&server));
        let old_rdb = fs::read(server.path("dump.rdb")).unwrap();
        assert_eq!(server.client().run("IDGEN.DROP acme"), "1");
        assert!(!traces(&server));
        server.restart();
        let mut client = server.client();
        client.wait_for("idgen_ledger_status", "ok");
        assert_eq!(
            [client.stat("generators"), client.stat("dropped_names")],
            [0, 0]
        );

        server.kill();
        fs::write(server.path("dump.rdb"), old_rdb).unwrap();
        server.launch();
        wait_until_unknown(&mut server.client(), "acme");
        wait_until("its key has gone", || {
            server.client().run("EXISTS acme") == "0"
        });
        assert!(!traces(&server));
        assert_eq!(server.client().retry(CREATE), "secret-1");
    }
}

#[test]
fn a_dump_that_is_restored_after_a_start_stays() {
    let mut server = Server::start("");
    server.client().run(CREATE);
    let payload = server.client().dump("acme");
    server.client().run("IDGEN.DROP acme");
    server.restart();
    server.client().restore("acme", &payload).unwrap();
    server.crash_and_restart();
    assert_eq!(server.client().run("IDGEN.NEXT acme"), "secret-34");
}

#[test]
fn a_drop_that_a_replica_has_missed_does_not_come_back_after_failover() {
    let mut pair = Pair::start("");
    pair.primary.client().run(CREATE);
    pair.primary.client().wait_for_replica();
    pair.replica.shut_down();
    pair.primary.client().run("IDGEN.DROP acme");
    pair.primary.restart();
    pair.replica.launch();
    pair.replica.client().follow(pair.primary.port);
    pair.primary
        .client()
        .wait_for("idgen_failover", "uncovered");
    pair.primary.client().fail_over();
    let mut client = pair.replica.client();
    client.refuses("IDGEN.INFO acme", "ERR", "no such generator");
    assert_eq!(client.run("IDGEN.SEGMENT acme 2"), "1 2");
}

#[test]
fn a_ledger_that_is_deleted_in_use_keeps_its_hashed_tombstones() {
    let mut server = Server::start("");
    server
        .client()
        .run_all(&[CREATE, "SAVE", "IDGEN.DROP acme"]);
    // The name is now only in the old RDB and in its hashed tombstone.
    let old_rdb = fs::read(server.path("dump.rdb")).unwrap();
    server.shut_down();
    fs::remove_file(server.path("dump.rdb")).unwrap();
    server.launch();
    fs::remove_file(server.path("idgen.ledger")).unwrap();
    server.client().retry("IDGEN.NEXT other");
    server.client().wait_for("idgen_ledger_status", "ok");
    server.shut_down();
    fs::write(server.path("dump.rdb"), old_rdb).unwrap();
    server.launch();
    wait_until_unknown(&mut server.client(), "acme");
}
