//! What release 1.1 wrote for its new options, and its rows in the SQL ledger.

use std::fs;

use super::{AOF, started_on, with_rows};
use crate::harness::{Backend, Client, Server};

const DIRECTORY: &str = "tests/samples/format-2";

/// Each generator's key, the end of its definition, its first ID, the count in that ID, and the ID that follows its
/// high-water mark in the sample files.
const GENERATORS: [[&str; 5]; 6] = [
    [
        "stamp",
        "NODEBITS 4 FORMAT S{id:11} ALPHABET BASE62 TZ -03:30",
        "S17w2HJhwUeP",
        "1",
        "S17w2HJhwUey",
    ],
    [
        "plain",
        "START 5 INCREMENT 10 MAX 99999 FORMAT P{seq:5} TZ UTC",
        "P00005",
        "5",
        "P00535",
    ],
    [
        "weekly",
        "RESET WEEKLY ALPHABET HEX TZ America/New_York",
        "2026W52-0001",
        "1",
        "2026W52-0024",
    ],
    [
        "fiscal",
        "RESET YEARLY YEARSTART 04-06 SCRAMBLE (hidden) TZ UTC",
        "2026-27/2287809",
        "1",
        "2026-27/6589481",
    ],
    [
        "ticket",
        "FORMAT T-{seq:7}{check} ALPHABET BASE32 SCRAMBLE (hidden) TZ UTC",
        "T-KV3C4JGH",
        "1",
        "T-NQTNSSMZ",
    ],
    [
        "flake",
        "BITS 39 16 8 FORMAT {id}{check} ALPHABET BASE36 TZ UTC",
        "4YDXB5MKY328T",
        "0",
        "4YDXBA9C622OA",
    ],
];

fn server_with(config: &str, files: &[&str]) -> Server {
    started_on(DIRECTORY, "2026-12-26T06:00:00Z", config, files)
}

fn check_definitions(client: &mut Client) {
    for [name, definition, first, number, _] in GENERATORS {
        assert!(
            client.map(&format!("IDGEN.INFO {name}"))["definition"].ends_with(definition),
            "{name}"
        );
        assert_eq!(
            client.map(&format!("IDGEN.DECODE {name} {first}"))["seq"],
            number
        );
    }
    client.run("IDGEN.CREATE plain SEQUENCE START 5 INCREMENT 10 MAX 999");
}

fn check_generators(client: &mut Client) {
    check_definitions(client);
    for [name, .., next] in GENERATORS {
        assert_eq!(client.run(&format!("IDGEN.COUNT {name} 2026-12-26")), "3");
        assert_eq!(client.run(&format!("IDGEN.NEXT {name}")), next);
    }
}

fn check_generators_without_keys(client: &mut Client, next: &str) {
    client.refuses("IDGEN.ADVANCE dropped 5", "ERR", "no such generator");
    client.run("SELECT 1");
    assert_eq!(client.run("IDGEN.NEXT keyless"), next);
}

#[test]
fn an_rdb_and_an_aof_load() {
    for server in [
        server_with("", &["dump.rdb"]),
        server_with("appendonly yes", &AOF),
    ] {
        check_generators(&mut server.client());
        check_generators_without_keys(&mut server.client(), "36");
    }
}

#[test]
fn dump_payloads_restore() {
    let server = server_with("", &[]);
    for [name, ..] in GENERATORS {
        server
            .client()
            .restore(name, &fs::read(format!("{DIRECTORY}/{name}.dump")).unwrap())
            .unwrap();
    }
    check_generators(&mut server.client());
}

#[test]
fn the_ledger_of_a_clean_shutdown_opens() {
    let server = server_with("", &["idgen.ledger"]);
    check_definitions(&mut server.client());
    assert_eq!(server.client().run("IDGEN.NEXT plain"), "P00035");
    check_generators_without_keys(&mut server.client(), "4");
}

#[test]
fn rows_of_the_sql_ledger_are_read() {
    for backend in [Backend::Postgres, Backend::Mysql] {
        let database = with_rows(backend, DIRECTORY);
        let server = server_with(&database.config(), &[]);
        let mut client = server.client();
        client.wait_for("idgen_ledger_status", "ok");
        for [name, .., next] in GENERATORS {
            let id = client.run(&format!("IDGEN.NEXT {name}"));
            // The rows were recorded a moment after the files, so the snowflake's row is further ahead. A timestamp ID
            // shows this server's clock, so only its count is compared.
            match name {
                "stamp" => assert_eq!(client.map(&format!("IDGEN.DECODE stamp {id}"))["seq"], "36"),
                "flake" => assert!(id.as_str() > next),
                _ => assert_eq!(id, next),
            }
        }
        check_definitions(&mut client);
        check_generators_without_keys(&mut client, "36");
    }
}

#[test]
fn the_same_secret_gives_the_same_codes() {
    let server = server_with("", &[]);
    for (name, options, codes) in [
        (
            "a",
            "T-{seq:7}{check} ALPHABET BASE32",
            "T-KV3C4JGH T-0D4EPDAF T-9Q8CWZH0",
        ),
        (
            "b",
            "{fy}-{fyend:2}/{seq:6}{check} RESET YEARLY YEARSTART 04-06",
            "2026-27/2287809 2026-27/3919095 2026-27/3598204",
        ),
    ] {
        server.client().run(&format!(
            "IDGEN.CREATE {name} SEQUENCE FORMAT {options} SCRAMBLE a-secret-for-the-samples"
        ));
        assert_eq!(
            server.client().run(&format!("IDGEN.NEXT {name} COUNT 3")),
            codes
        );
    }
}

#[test]
fn a_dropped_generators_key_is_erased_from_the_ledger_file_and_from_its_row() {
    let mut server = server_with("", &["idgen.ledger"]);
    server.restart();
    assert_eq!(server.client().stat("dropped_names"), 0);
    for backend in [Backend::Postgres, Backend::Mysql] {
        let database = with_rows(backend, DIRECTORY);
        let names =
            || database.sql("SELECT db FROM idgen_ledger WHERE name = 'dropped' OR db = -2");
        assert_eq!(names(), ["0"]);
        let server = server_with(&database.config(), &[]);
        server.client().wait_for("idgen_ledger_status", "ok");
        assert_eq!(names(), ["-2"]);
    }
}
