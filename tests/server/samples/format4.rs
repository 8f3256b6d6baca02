//! What format 4 stored: the generators of format 3 with released IDs, a hashed tombstone, patterns, and the identities
//! of a ledger file and a table.

use std::fs;

use super::format3::check_generators;
use super::{AOF, started_on, with_rows};
use crate::harness::{Backend, Server};

const DIRECTORY: &str = "tests/samples/format-4";

fn server_with(config: &str, files: &[&str]) -> Server {
    started_on(DIRECTORY, "2026-12-30T00:00:00Z", config, files)
}

#[test]
fn an_rdb_and_an_aof_load() {
    for (config, files) in [("", &["dump.rdb"][..]), ("appendonly yes", &AOF)] {
        let server = server_with(&format!("idgen.incr-prefixes id:\n{config}"), files);
        let mut client = server.client();
        check_generators(&mut client, "36");
        assert_eq!(client.run("INCR id:gone"), "103");
        client.refuses("IDGEN.INFO dropped", "ERR", "no such generator");
    }
}

#[test]
fn a_ledger_file_opens_as_a_copy() {
    let server = server_with("", &["idgen.ledger"]);
    let mut client = server.client();
    assert_eq!(client.stat("generators"), 3);
    assert_eq!(client.run("IDGEN.COUNT coupon 2026-12-31"), "3");
    assert_eq!(
        client.run("CONFIG GET idgen.incr-prefixes"),
        "idgen.incr-prefixes id:"
    );
    // The sample has no stamp beside it, so it counts as a copy. The released IDs of a copy are not issued again.
    server.assert_in_doubt("is a copy");
    client.run("IDGEN.RESUME");
    check_generators(&mut client, "36");
    assert_eq!(client.run("INCR id:gone"), "103");
}

#[test]
fn dump_payloads_restore() {
    let server = server_with("", &[]);
    for name in ["coupon", "word"] {
        let payload = fs::read(format!("{DIRECTORY}/{name}.dump")).unwrap();
        server.client().restore(name, &payload).unwrap();
    }
    check_generators(&mut server.client(), "36");
}

#[test]
fn rows_of_the_sql_ledger_are_read() {
    for backend in [Backend::Postgres, Backend::Mysql] {
        let database = with_rows(backend, DIRECTORY);
        let server = server_with(
            &format!("idgen.incr-prefixes id:\n{}", database.config()),
            &[],
        );
        let mut client = server.client();
        assert_eq!(client.retry("IDGEN.COUNT coupon 2026-12-31"), "3");
        check_generators(&mut client, "4");
        assert_eq!(client.retry("INCR id:gone"), "71");
        client.refuses("IDGEN.INFO dropped", "ERR", "no such generator");
    }
}
