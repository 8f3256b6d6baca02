//! What release 1.0 wrote.

use std::fs;

use super::{AOF, started_on};
use crate::harness::{Client, Server};

const DIRECTORY: &str = "tests/samples/format-1";

/// Each generator's key, its definition, its high-water mark, and the ID that follows that. Each generator has issued
/// three IDs.
const GENERATORS: [[&str; 4]; 6] = [
    [
        "stamp",
        "TIMESTAMP EPOCH 2020-01-01T03:30:00Z NODEBITS 4 TZ -03:30",
        "946527134665408547",
        "946527134665408548",
    ],
    [
        "plain",
        "SEQUENCE START 5 INCREMENT 10 MAX 99999 TZ UTC",
        "525",
        "535",
    ],
    [
        "daily",
        "SEQUENCE START 1 INCREMENT 1 MAX 9223372036854775807 FORMAT D{yyyy}{MM}{dd}-{seq:6} RESET DAILY TZ America/New_York",
        "D20261225-000035",
        "D20261225-000036",
    ],
    [
        "monthly",
        "SEQUENCE START 1 INCREMENT 1 MAX 9223372036854775807 FORMAT M{yy}{MM}-{node:2}-{seq} RESET MONTHLY TZ UTC",
        "M2612-00-35",
        "M2612-00-36",
    ],
    [
        "yearly",
        "SEQUENCE START 1 INCREMENT 1 MAX 9223372036854775807 FORMAT Y{yyyy}-{seq} RESET YEARLY TZ UTC",
        "Y2026-35",
        "Y2026-36",
    ],
    [
        "flake",
        "SNOWFLAKE EPOCH 2014-09-01T00:00:00Z TICK 10 BITS 39 16 8 TZ UTC",
        "652130935759700223",
        "652130935776477184",
    ],
];

fn server_with(config: &str, files: &[&str]) -> Server {
    started_on(DIRECTORY, "2026-12-25T12:00:00Z", config, files)
}

fn check_state(client: &mut Client) {
    for [name, definition, reserved, _] in GENERATORS {
        let info = client.map(&format!("IDGEN.INFO {name}"));
        assert_eq!(
            [&info["definition"], &info["reserved"]],
            [definition, reserved]
        );
        assert_eq!(client.run(&format!("IDGEN.COUNT {name} 2026-12-25")), "3");
    }
    let info = client.map("IDGEN.INFO plain");
    assert_eq!([&info["reserve"], &info["retain"]], ["50", "30"]);
}

fn check_next_ids(client: &mut Client) {
    for [name, _, _, next] in GENERATORS {
        assert_eq!(client.run(&format!("IDGEN.NEXT {name}")), next);
    }
}

fn check_generators_without_keys(client: &mut Client, next: &str) {
    client.refuses("IDGEN.INFO dropped", "ERR", "no such generator");
    client.run("SELECT 1");
    assert_eq!(client.run("IDGEN.NEXT keyless"), next);
}

fn check_dataset(server: &Server) {
    let mut client = server.client();
    check_state(&mut client);
    check_next_ids(&mut client);
    check_generators_without_keys(&mut client, "36");
}

#[test]
fn an_rdb_loads() {
    check_dataset(&server_with("", &["dump.rdb"]));
}

#[test]
fn an_aof_loads() {
    check_dataset(&server_with("appendonly yes", &AOF));
}

#[test]
fn dump_payloads_restore() {
    let server = server_with("", &[]);
    let mut client = server.client();
    for [name, ..] in GENERATORS {
        let payload = fs::read(format!("{DIRECTORY}/{name}.dump")).unwrap();
        client.restore(name, &payload).unwrap();
    }
    check_state(&mut client);
    check_next_ids(&mut client);
}

#[test]
fn the_ledger_of_a_clean_shutdown_opens() {
    let server = server_with("", &["idgen.ledger"]);
    let mut client = server.client();
    check_state(&mut client);
    assert_eq!(client.run("IDGEN.NEXT plain"), "35");
    assert_eq!(client.run("IDGEN.NEXT daily"), "D20261225-000004");
    check_generators_without_keys(&mut client, "4");
}

#[test]
fn what_release_1_0_accepted_by_mistake_keeps_working() {
    for file in ["dump.rdb", "idgen.ledger"] {
        let mut server = started_on(
            "tests/samples/format-1-faults",
            "2026-12-26T12:00:00Z",
            "",
            &[file],
        );
        server.restart();
        let mut client = server.client();
        assert_eq!(client.stat("generators"), 8, "{file}");
        assert!(client.number("IDGEN.NEXT other") > 500);
        // In release 1.0, an ADVANCE into 1970 left these two generators with a record that could not be read back.
        assert!(client.run("IDGEN.NEXT k").starts_with("2026-"));
        assert!(client.run("IDGEN.NEXT m").starts_with("202612-"));
        client.run_all(&[
            "IDGEN.CREATE minute SEQUENCE FORMAT {seq}/{mm}/{yyyy}",
            "IDGEN.CREATE strftime SEQUENCE FORMAT %Y%m%d-{seq}",
            "IDGEN.CREATE ended SNOWFLAKE BITS 32 16 15",
            "IDGEN.CREATE compact SNOWFLAKE EPOCH 202612250800",
            "IDGEN.NEXT minute",
            "IDGEN.NEXT compact",
            &format!("IDGEN.NEXT {}", "n".repeat(70_000)),
        ]);
        assert!(client.run("IDGEN.NEXT strftime").starts_with("%Y%m%d-"));
    }
}
