//! Format 3, a served counter's record in each carrier, and rows that hand back.

use std::fs;

use super::{AOF, started_on};
use crate::harness::{Backend, Client, Database, Server};

const DIRECTORY: &str = "tests/samples/format-3";
/// Each with its first ID.
const GENERATORS: [(&str, &str); 2] = [("coupon", "C-2VHGFZM"), ("word", "W0zzzyq")];

fn server_with(config: &str, files: &[&str]) -> Server {
    started_on(
        DIRECTORY,
        "2026-12-27T00:00:00Z",
        &format!("idgen.incr-prefixes id:\n{config}"),
        files,
    )
}

fn check_generators(client: &mut Client, next: &str) {
    for (name, first) in GENERATORS {
        assert_eq!(
            client.map(&format!("IDGEN.DECODE {name} {first}"))["seq"],
            "1"
        );
        let id = client.retry(&format!("IDGEN.NEXT {name}"));
        assert_eq!(
            client.map(&format!("IDGEN.DECODE {name} {id}"))["seq"],
            next
        );
    }
}

#[test]
fn files() {
    for (server, next, counter) in [
        (server_with("", &["dump.rdb"]), "36", "103"),
        (server_with("appendonly yes", &AOF), "36", "103"),
        (server_with("", &["idgen.ledger"]), "4", "71"),
    ] {
        check_generators(&mut server.client(), next);
        assert_eq!(server.client().run("INCR id:gone"), counter);
    }
}

#[test]
fn a_ledger_with_the_notes_of_a_stop() {
    let server = started_on(
        "tests/samples/format-3-notes",
        "2026-12-27T00:00:00Z",
        "idgen.incr-prefixes id:",
        &["idgen.ledger"],
    );
    let mut client = server.client();
    assert_eq!(client.run("IDGEN.COUNT coupon 2026-12-28"), "3");
    check_generators(&mut client, "4");
    assert_eq!(client.run("INCR id:gone"), "71");
}

#[test]
fn dump_payloads() {
    let server = server_with("", &[]);
    for (name, _) in GENERATORS {
        let payload = fs::read(format!("{DIRECTORY}/{name}.dump")).unwrap();
        server.client().restore(name, &payload).unwrap();
    }
    check_generators(&mut server.client(), "36");
}

#[test]
fn rows() {
    let database = Database::start(Backend::Postgres);
    let mut server = server_with(&database.config(), &[]);
    server.client().wait_for("idgen_ledger_status", "ok");
    server.kill();
    database.sql("DELETE FROM idgen_ledger");
    for line in fs::read_to_string(format!("{DIRECTORY}/rows.txt"))
        .unwrap()
        .lines()
    {
        let [id, token, previous, record, db, name, writer] =
            line.splitn(7, ' ').collect::<Vec<_>>().try_into().unwrap();
        let [id, record, name] = [id, record, name].map(|hex| database.bytes(hex));
        database.sql(&format!("INSERT INTO idgen_ledger VALUES ({id}, {token}, {previous}, {record}, {db}, {name}, '', '', '{writer}', now())"));
    }
    server.launch();
    check_generators(&mut server.client(), "4");
    assert_eq!(server.client().retry("INCR id:gone"), "71");
}
