//! The rows of the SQL ledger, and its settings.

use std::collections::HashSet;

use crate::harness::{Backend, Database, PASSWORD, Proxy, Server, free_port, wait_until};

on_each_database!(
    any_key_has_a_row_of_its_own,
    a_row_that_cannot_be_read_refuses_only_its_generator,
    every_writing_command_asks_the_database,
    two_servers_that_create_a_generator_at_once_agree_on_its_definition,
);

fn start_on(database: &Database) -> Server {
    let server = Server::start(&format!("{}idgen.timeout-ms 60000", database.config()));
    server.client().wait_for("idgen_ledger_status", "ok");
    server
}

fn any_key_has_a_row_of_its_own(backend: Backend) {
    let database = Database::start(backend);
    let (mut server, long) = (start_on(&database), vec![b'k'; 65_536]);
    let keys: [&[u8]; 9] = [
        b"a",
        b"A",
        b"a ",
        b"\xff",
        b"\xfe",
        b"a\0",
        b"",
        b"'); DROP TABLE idgen_ledger; --\\",
        &long,
    ];
    for number in ["1", "2"] {
        let mut client = server.client();
        for (db, key) in ["0", "1"].iter().flat_map(|db| keys.map(|key| (db, key))) {
            client.run(&format!("SELECT {db}"));
            let format = "é'\"\\{seq}".as_bytes();
            client
                .call(&[
                    b"IDGEN.CREATE",
                    key,
                    b"SEQUENCE",
                    b"RESERVE",
                    b"0",
                    b"FORMAT",
                    format,
                ])
                .unwrap();
            client.send_words(&[b"IDGEN.NEXT", key]);
            assert_eq!(client.receive_text(), format!("é'\"\\{number}"));
        }
        server.wipe_and_restart();
    }
    assert_eq!(
        database
            .sql("SELECT reserved FROM idgen_ledger WHERE db >= 0")
            .len(),
        2 * keys.len()
    );
}

fn a_row_that_cannot_be_read_refuses_only_its_generator(backend: Backend) {
    let database = Database::start(backend);
    let mut server = start_on(&database);
    server
        .client()
        .run_all(&["IDGEN.SEGMENT damaged 5", "IDGEN.SEGMENT later 5"]);
    server.shut_down();
    let rows = [
        ("damaged", "01ff", "is damaged"),
        ("later", "0900", "has format 9"),
    ];
    for (name, hex, _) in rows {
        database.sql(&format!(
            "UPDATE idgen_ledger SET record = {}, token = 7 WHERE name = '{name}'",
            database.bytes(hex)
        ));
    }
    for fault in [Server::crash_and_restart, Server::wipe_and_restart] {
        fault(&mut server);
        let mut client = server.client();
        client.wait_for("idgen_ledger_status", "ok");
        for (name, _, cause) in rows {
            for command in ["NEXT _", "DROP _", "CREATE _ SEQUENCE"] {
                client.refuses(
                    &format!("IDGEN.{}", command.replace('_', name)),
                    "ERR",
                    cause,
                );
                // A ledger write that has lost for this long would ask for priority, by changing the row version. The
                // server must not do that to a row that it cannot read.
                client.run("DEBUG SLEEP 0.06");
            }
        }
        client.run("IDGEN.NEXT healthy");
    }
    assert_eq!(
        database
            .sql("SELECT reserved FROM idgen_ledger WHERE token = 7 AND length(record) = 2")
            .len(),
        2
    );
}

fn every_writing_command_asks_the_database(backend: Backend) {
    let database = Database::start(backend);
    let first = start_on(&database);
    first
        .client()
        .run("IDGEN.CREATE a SEQUENCE FORMAT A{seq} RESERVE 0");
    let row = database
        .sql("SELECT concat(definition, ' by ', written_by) FROM idgen_ledger WHERE db = 0");
    assert!(
        row[0].contains("FORMAT A{seq} TZ UTC by ") && row[0].ends_with(&first.pid().to_string()),
        "{row:?}"
    );
    for (command, reply, next) in [
        ("NEXT a", "A1", "A2"),
        ("ADVANCE a A50", "OK", "A51"),
        ("ADVANCE a BY 8", "OK", "A60"),
        ("ALTER a FORMAT B{seq}", "OK", "B61"),
        ("REPAIR a AFTER B70 SEQUENCE FORMAT B{seq}", "OK", "B71"),
        ("CREATE a SEQUENCE FORMAT A{seq}", "OK", "B72"),
    ] {
        let empty = Server::start(&format!("{}idgen.auto-create no", database.config()));
        let mut client = empty.client();
        assert_eq!(client.retry(&format!("IDGEN.{command}")), reply);
        assert_eq!(first.client().run("IDGEN.NEXT a"), next);
    }
    let empty = start_on(&database);
    let mut client = empty.client();
    client.refuses("IDGEN.CREATE a TIMESTAMP", "ERR", "another definition");
    client.refuses("IDGEN.ADVANCE unknown 5", "ERR", "no such generator");
    assert_eq!(
        [client.run("IDGEN.DROP unknown"), client.run("IDGEN.DROP a")],
        ["0", "1"]
    );
    assert_eq!(first.client().run("IDGEN.SEGMENT a 2"), "1 2");
    // A single primary's reservations follow each other directly, so it leaves no gaps.
    (3..3000).for_each(|id| assert_eq!(first.client().number("IDGEN.NEXT a"), id));
}

fn two_servers_that_create_a_generator_at_once_agree_on_its_definition(backend: Backend) {
    let database = Database::start(backend);
    let servers = [start_on(&database), start_on(&database)];
    let [mut by_next, mut by_segment] = servers.each_ref().map(Server::client);
    for name in 0..100 {
        by_next.send(&format!("IDGEN.NEXT {name}"));
        by_segment.send(&format!("IDGEN.SEGMENT {name} 1"));
        let ids = format!("{} {}", by_next.receive_text(), by_segment.receive_text());
        assert_eq!(
            ids.split(' ')
                .map(|id| id.parse().unwrap())
                .collect::<HashSet<u64>>()
                .len(),
            2
        );
        let [a, b] =
            [&mut by_next, &mut by_segment].map(|client| client.map(&format!("IDGEN.INFO {name}")));
        assert_eq!(
            [&a["definition"], &a["conflicts"], &b["conflicts"]],
            [&b["definition"], "", ""]
        );
    }
}

#[test]
fn each_table_has_its_own_generators() {
    let database = Database::start(Backend::Postgres);
    for table in ["first", "public.order"] {
        let server = Server::start(&format!("{}idgen.ledger-table {table}", database.config()));
        assert_eq!(server.client().retry("IDGEN.SEGMENT a 2"), "1 2");
    }
}

#[test]
fn a_bad_setting_fails_the_load_and_an_unreachable_database_does_not() {
    let place = format!("idgen:{PASSWORD}@127.0.0.1:{}", free_port());
    for (config, message) in [
        (format!("ledger-url redis://{place}/ids"), "another scheme"),
        (
            format!("ledger-url {place}"),
            "write postgres://user:password@host/database",
        ),
        (format!("ledger-url mysql://{place}"), "names no database"),
        (
            format!("ledger-url postgres://{place}/ids?sslmode=maybe"),
            "sslmode must be",
        ),
        (
            format!("ledger-url postgres://idgen:1/{PASSWORD}@127.0.0.1/ids"),
            "%XX",
        ),
        (
            format!("ledger-url postgres://{place}/ids\nidgen.ledger-table a;b"),
            "ledger-table must be",
        ),
    ] {
        let mut server = Server::new(&format!("idgen.{config}"));
        assert!(!server.try_launch(), "{config}");
        assert!(
            server.log().contains(message) && !server.log().contains(PASSWORD),
            "{}",
            server.log()
        );
    }
    let mut server = Server::start(&format!("idgen.ledger-url postgresql://{place}/ids"));
    let mut client = server.client();
    assert_eq!(
        client.run("CONFIG GET idgen.reserve-seconds"),
        "idgen.reserve-seconds auto"
    );
    client.refuses("CONFIG SET idgen.ledger-table other", "ERR", "immutable");
    client.run_all(&["CONFIG SET idgen.reserve-seconds 10", "CONFIG REWRITE"]);
    server.shut_down();
    assert!(server.try_launch_on_own_config());
    assert_eq!(
        server.client().run("CONFIG GET idgen.reserve-seconds"),
        "idgen.reserve-seconds 10"
    );
    assert_eq!(server.client().info("idgen_ledger_backend"), "postgres");
}

/// MySQL does not say which rows a statement has written, so the server reads the row to find out. Here another primary
/// writes the row twice before that, which replaces both row versions in it. The server must still not run its ADVANCE
/// BY a second time.
#[test]
fn an_advance_by_that_others_have_built_on_runs_once() {
    let database = Database::start(Backend::Mysql);
    let (link, other) = (Proxy::to(database.port), start_on(&database));
    let server = Server::start(&format!(
        "idgen.ledger-url {}\nidgen.timeout-ms 60000",
        database.url_at(link.port)
    ));
    let (mut client, mut other, mut admin) =
        (server.client(), other.client(), database.admin_session());
    client.retry("IDGEN.CREATE k SEQUENCE RESERVE 0");
    client.wait_for("idgen_ledger_status", "ok");
    admin.run("CREATE TRIGGER gate BEFORE INSERT ON idgen_ledger FOR EACH ROW SET @gate = IF(NEW.name = 'k', GET_LOCK('entered', 0) + GET_LOCK('gate', 60) + RELEASE_LOCK('gate'), 0)");
    admin.run("DO GET_LOCK('gate', 60)");
    client.send("IDGEN.ADVANCE k BY 1000");
    let waiting = "SELECT 'x' FROM DUAL WHERE IS_USED_LOCK('entered') IS NOT NULL";
    wait_until("the write waits", || !database.sql(waiting).is_empty());
    link.stall();
    admin.run("DO RELEASE_LOCK('gate')");
    wait_until("the write commits", || {
        database.sql("SELECT reserved FROM idgen_ledger WHERE name = 'k'") == ["1000"]
    });
    assert_eq!(
        [(); 2].map(|()| other.retry("IDGEN.NEXT k")),
        ["1001", "1002"]
    );
    link.resume();
    assert_eq!(client.receive_text(), "OK");
    assert_eq!(client.retry("IDGEN.NEXT k"), "1003");
}
