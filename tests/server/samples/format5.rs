//! What format 5 stores beyond format 4: a remembered number, an adopted number, the last rewind, and templates with
//! standard check digits or the day of the year.

use std::fs;

use super::format3::check_generators;
use super::{AOF, started_on, with_rows};
use crate::harness::{Backend, Client, Server};

const DIRECTORY: &str = "tests/samples/format-5";
const LISTED: &str = "idgen.incr-prefixes id:";
/// Each new generator's key, its first ID, and the number before that ID's.
const GENERATORS: [(&str, &str, u64); 5] = [
    ("reference", "RF875200810", 5_200_809),
    ("lot", "270010010", 0),
    ("barcode", "4012345000016", 0),
    ("rewound", "901", 900),
    ("adopted", "41001", 41_000),
];

fn server_with(config: &str, files: &[&str]) -> Server {
    started_on(DIRECTORY, "2027-01-01T12:00:00Z", config, files)
}

/// Each generator has issued 3 IDs, and reserved 32 more. So its `next` ID is the 36th, or after a release the 4th.
fn check_all_generators(client: &mut Client, next: u64) {
    check_generators(client, &next.to_string());
    for (name, first, before) in GENERATORS {
        // A reserve takes a hundredth of a day's IDs at most, which is 9 of this generator's 999.
        let next = if name == "lot" { next.min(13) } else { next };
        let id = client.retry(&format!("IDGEN.NEXT {name}"));
        let numbers =
            [first, &id].map(|id| client.map(&format!("IDGEN.DECODE {name} {id}"))["seq"].clone());
        assert_eq!(
            numbers,
            [before + 1, before + next].map(|it| it.to_string())
        );
    }
}

fn check_everything(client: &mut Client, next: u64) {
    check_all_generators(client, next);
    assert_eq!(client.retry("INCR id:remembered"), "501");
    assert_eq!(client.retry("INCR id:gone"), (67 + next).to_string());
    client.refuses("IDGEN.INFO dropped", "ERR", "no such generator");
    // The same REWIND does nothing a second time, which shows that the first one is still known.
    client.run("IDGEN.ADVANCE rewound 9000000");
    assert_eq!(client.run("IDGEN.REWIND rewound FROM 9000000 TO 900"), "0");
}

#[test]
fn an_rdb_and_an_aof_load() {
    for (config, files) in [("", &["dump.rdb"][..]), ("appendonly yes", &AOF)] {
        let server = server_with(&format!("{LISTED}\n{config}"), files);
        check_everything(&mut server.client(), 36);
    }
}

#[test]
fn a_ledger_file_opens_as_a_copy() {
    let mut server = server_with(LISTED, &["idgen.ledger"]);
    server.assert_in_doubt("is a copy");
    server.client().run("IDGEN.RESUME");
    check_everything(&mut server.client(), 36);

    // The ledger knows the adopted number, so the generator replaces the old string when that comes back.
    server.client().run_all(&["SET adopted 41000", "SAVE"]);
    server.restart();
    assert_eq!(server.client().run("TYPE adopted"), "idgen-gen");
}

#[test]
fn dump_payloads_restore() {
    let server = server_with("", &[]);
    for name in ["coupon", "word"]
        .into_iter()
        .chain(GENERATORS.map(|it| it.0))
    {
        let payload = fs::read(format!("{DIRECTORY}/{name}.dump")).unwrap();
        server.client().restore(name, &payload).unwrap();
    }
    check_all_generators(&mut server.client(), 36);
}

#[test]
fn rows_of_the_sql_ledger_are_read() {
    for backend in [Backend::Postgres, Backend::Mysql] {
        let database = with_rows(backend, DIRECTORY);
        let server = server_with(&format!("{LISTED}\n{}", database.config()), &[]);
        check_everything(&mut server.client(), 4);
    }
}
