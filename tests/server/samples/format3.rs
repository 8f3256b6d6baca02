//! What format 3 stored: generators with CHARACTERS, a protected counter's record, and rows with released IDs.

use std::fs;

use super::{AOF, started_on, with_rows};
use crate::harness::{Backend, Client, Server};

const DIRECTORY: &str = "tests/samples/format-3";
/// Each generator's key, and its first ID.
const GENERATORS: [(&str, &str); 2] = [("coupon", "C-2VHGFZM"), ("word", "W0zzzyq")];

fn server_with(config: &str, files: &[&str]) -> Server {
    started_on(
        DIRECTORY,
        "2026-12-27T00:00:00Z",
        &format!("idgen.incr-prefixes id:\n{config}"),
        files,
    )
}

pub(super) fn check_generators(client: &mut Client, next: &str) {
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
fn an_rdb_an_aof_and_a_ledger_file_load() {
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
fn a_ledger_file_with_the_notes_of_a_clean_stop_opens() {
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
fn dump_payloads_restore() {
    let server = server_with("", &[]);
    for (name, _) in GENERATORS {
        let payload = fs::read(format!("{DIRECTORY}/{name}.dump")).unwrap();
        server.client().restore(name, &payload).unwrap();
    }
    check_generators(&mut server.client(), "36");
}

#[test]
fn rows_of_the_sql_ledger_are_read() {
    let database = with_rows(Backend::Postgres, DIRECTORY);
    let server = server_with(&database.config(), &[]);
    check_generators(&mut server.client(), "4");
    assert_eq!(server.client().retry("INCR id:gone"), "71");
}

#[test]
fn data_is_in_doubt_only_beside_a_ledger_that_has_never_known_its_generators() {
    let database = with_rows(Backend::Postgres, DIRECTORY);
    let other = with_rows(Backend::Postgres, "tests/samples/format-2");
    let rdb = format!("{DIRECTORY}/dump.rdb");
    for (config, ledger, is_in_doubt) in [
        (String::new(), Some(DIRECTORY), false),
        (String::new(), Some("tests/samples/format-2"), true),
        (database.config(), None, false),
        (other.config(), None, true),
    ] {
        let server = Server::new(&config);
        fs::copy(&rdb, server.path("dump.rdb")).unwrap();
        if let Some(directory) = ledger {
            fs::copy(
                format!("{directory}/idgen.ledger"),
                server.path("idgen.ledger"),
            )
            .unwrap();
        }
        let mut server = server.started();
        for _ in 0..2 {
            if is_in_doubt {
                (server.client()).refuses(
                    "IDGEN.NEXT coupon",
                    "TRYAGAIN",
                    "generators that its ledger does not know",
                );
            } else {
                server.client().run("IDGEN.NEXT coupon");
            }
            server.restart();
        }
    }
}

#[test]
fn a_legacy_doubt_file_keeps_the_server_in_doubt() {
    let database = with_rows(Backend::Postgres, DIRECTORY);
    for (content, config, cause) in [
        ("primary\n", String::new(), "before its upgrade"),
        ("counted on\n", database.config(), "before its upgrade"),
        ("shared\n", String::new(), "last ran with a ledger-url"),
        (
            "shared\n",
            database.config() + "\nidgen.ledger-table gone",
            "table is missing",
        ),
    ] {
        let server = Server::new(&config);
        fs::copy(
            format!("{DIRECTORY}/idgen.ledger"),
            server.path("idgen.ledger"),
        )
        .unwrap();
        fs::write(server.path("idgen.ledger.doubt"), content).unwrap();
        let mut server = server.started();
        server.restart();
        server.assert_in_doubt(cause);
    }
}
