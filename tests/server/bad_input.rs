//! Input that must get a clear error, and change nothing.

use crate::harness::{Client, Server};

/// Runs `refusals`, and asserts that the keys, the generators, the ledger, the AOF and the next ID of `seq` are as
/// before.
fn assert_changes_nothing(refusals: impl FnOnce(&mut Client)) {
    let server = Server::start("appendonly yes");
    let mut client = server.client();
    client.run_all(&[
        "IDGEN.SEGMENT seq 5",
        "IDGEN.NEXT stamp",
        "IDGEN.CREATE flake SNOWFLAKE",
        "SET text abc",
        "RPUSH list a",
    ]);
    client.run("IDGEN.CREATE form SEQUENCE FORMAT {node:2}-{seq:3}");
    if client.knows_command("ARSET") {
        client.run("ARSET array 0 x");
    }
    let state = |client: &mut Client| {
        let stats =
            ["generators", "dropped_names", "ledger_commits"].map(|field| client.stat(field));
        (client.run("DEBUG DIGEST"), stats, server.aof_bytes())
    };
    let before = state(&mut client);
    refusals(&mut client);
    assert_eq!(state(&mut client), before);
    assert_eq!(client.run("IDGEN.NEXT seq"), "6");
}

#[test]
fn bad_arguments_are_refused_with_their_cause() {
    let cases = [
        ("NEXT", "wrong number"),
        ("NEXT new COUNT", "COUNT needs a value"),
        ("NEXT new COUNT 0", "from 1 to 100000"),
        ("NEXT seq COUNT 100001", "from 1 to 100000"),
        ("NEXT seq COUNT -1", "whole number"),
        ("NEXT seq COUNT 1.5", "whole number"),
        ("NEXT seq COUNT 99999999999999999999999", "whole number"),
        ("NEXT seq COUNT 1 COUNT 2", "given twice"),
        ("NEXT seq 5", "use COUNT, NODE, INTEGER"),
        ("NEXT new NODE 1", "no node field"),
        ("NEXT form NODE 100", "holds 0 to 99"),
        ("NEXT flake NODE 1024", "holds 0 to 1023"),
        ("NEXT form INTEGER", "FORMAT"),
        ("SEGMENT new", "wrong number"),
        ("SEGMENT new 0", "from 1 to 100000000"),
        ("SEGMENT seq 100000001", "from 1 to 100000000"),
        ("SEGMENT seq 5 COUNT 2", "unknown option 'COUNT'"),
        ("SEGMENT flake 4097", "one tick"),
        ("CREATE new", "wrong number"),
        ("CREATE new UUID", "use TIMESTAMP, SEQUENCE, SNOWFLAKE"),
        ("CREATE new TIMESTAMP START 5", "unknown option 'START'"),
        ("CREATE new TIMESTAMP NODEBITS 32", "from 0 to 31"),
        ("CREATE new TIMESTAMP EPOCH 1640995200500", "whole second"),
        ("CREATE new TIMESTAMP EPOCH 12/25/2026", "RFC 3339"),
        ("CREATE new TIMESTAMP EPOCH 16409952000", "9 or 10 digits"),
        ("CREATE new TIMESTAMP TZ GMT+8", "such as +08:00"),
        ("CREATE new TIMESTAMP TZ +08:00x", "unknown zone"),
        ("CREATE new TIMESTAMP RETAIN 0", "from 1 to 3660"),
        ("CREATE new TIMESTAMP RESERVE many", "unless it is AUTO"),
        ("CREATE new SEQUENCE INCREMENT 0", "from 1 to"),
        ("CREATE new SEQUENCE START 10 MAX 9", "START 10 is above 9"),
        (
            "CREATE new SEQUENCE START 1000 FORMAT {seq:3}",
            "is above 999",
        ),
        (
            "CREATE new SEQUENCE MAX 9223372036854775808",
            "whole number",
        ),
        ("CREATE new SEQUENCE RESET DAILY", "needs a FORMAT"),
        (
            "CREATE new SEQUENCE RESET HOURLY",
            "use DAILY, WEEKLY, MONTHLY, YEARLY",
        ),
        (
            "CREATE new SEQUENCE RESET DAILY FORMAT {MM}{dd}{seq}",
            "{yyyy} or {yy}",
        ),
        ("CREATE new SEQUENCE FORMAT ORD", "needs {seq}"),
        ("CREATE new SEQUENCE FORMAT {node}0{seq}", "two unpadded"),
        (
            "CREATE new SEQUENCE FORMAT {YYYY}{seq}",
            "in this letter case",
        ),
        ("CREATE new SEQUENCE FORMAT {seq:33}", "1 to 32"),
        ("CREATE new SEQUENCE FORMAT {seq", "unmatched brace"),
        ("CREATE new SEQUENCE FORMAT {seq}-{seq}", "twice"),
        ("CREATE new SEQUENCE FORMAT {dd:3}{seq}", "takes no width"),
        ("CREATE new SEQUENCE ADOPT", "no counter to ADOPT"),
        ("CREATE text SEQUENCE ADOPT", "holds an integer"),
        ("CREATE new SNOWFLAKE BITS 42 10 12", "63 at most"),
        ("CREATE new SNOWFLAKE BITS 41 10", "BITS needs a value"),
        ("CREATE new SNOWFLAKE BITS 41 10 0", "at least one bit"),
        ("CREATE new SNOWFLAKE TICK 0", "from 1 to 60000"),
        ("CREATE new SNOWFLAKE RESERVE 5", "does not apply"),
        ("CREATE seq TIMESTAMP", "it is a SEQUENCE, not a TIMESTAMP"),
        (
            "CREATE seq SEQUENCE START 5 TZ +08:00 RESERVE 1",
            "START is 1, not 5; TZ is UTC, not +08:00",
        ),
        ("ADVANCE new 5", "no such generator"),
        ("ADVANCE seq -5", "whole numbers"),
        ("ADVANCE form 5", "does not match the FORMAT"),
        ("DECODE form 01-0001", "does not match the FORMAT"),
        ("DECODE stamp 9223372036854775808", "whole numbers"),
        ("INFO new", "no such generator"),
        ("COUNT seq 26-12-25", "2026-12-25, 2026/12/25"),
        ("COUNT seq 2026-02-30", "is not a day"),
        ("COUNT seq 2026-12-25 2026-12-24", "ends before it starts"),
        ("COUNT seq 2000-01-01 2026-12-24", "longer than 3660 days"),
        ("COUNT seq 20261201 20261202 20261203", "wrong number"),
        ("BOUNDS seq 2026-12-25 2026-12-25", "show no time"),
        (
            "BOUNDS stamp 2026-12-25 2026-12-24",
            "ends before it starts",
        ),
        (
            "BOUNDS stamp 2020-01-01 2020-01-02",
            "outside this generator's times",
        ),
        ("BOUNDS stamp yesterday 2026-12-24", "is not a time"),
        ("SCAN first", "the cursor"),
        ("SCAN 0 COUNT 10001", "from 1 to 10000"),
        ("MERGE new junk", "format 106"),
    ];
    assert_changes_nothing(|client| {
        for (command, cause) in cases {
            client.refuses(&format!("IDGEN.{command}"), "ERR", cause);
        }
        let long_template = format!(
            "IDGEN.CREATE new SEQUENCE FORMAT {}{{seq}}",
            "x".repeat(124)
        );
        client.refuses(&long_template, "ERR", "longer than 128 bytes");
    });
}

#[test]
fn keys_of_other_types_get_wrongtype() {
    assert_changes_nothing(|client| {
        let keys = ["text", "list"]
            .into_iter()
            .chain(client.knows_command("ARSET").then_some("array"));
        for key in keys {
            let commands = [
                "NEXT _",
                "SEGMENT _ 5",
                "CREATE _ SEQUENCE",
                "ADVANCE _ 5",
                "INFO _",
                "COUNT _",
                "DECODE _ 5",
                "BOUNDS _ 0 0",
            ];
            for command in commands {
                client.refuses(
                    &format!("IDGEN.{}", command.replace('_', key)),
                    "WRONGTYPE",
                    "",
                );
            }
            let merged = client.call(&[b"IDGEN.MERGE", key.as_bytes(), b"\x01\0\0"]);
            assert!(merged.unwrap_err().starts_with("WRONGTYPE"));
        }
        assert_eq!(client.run("IDGEN.DROP list"), "0");
        assert_eq!(client.run("IDGEN.DROP text"), "0");
        client.refuses("IDGEN.NEXT text", "WRONGTYPE", "ADOPT");
        client.refuses("IDGEN.CREATE list SEQUENCE ADOPT", "WRONGTYPE", "");
        client.refuses("INCR seq", "WRONGTYPE", "");
    });
}

#[test]
fn odd_bytes_in_arguments_are_escaped_and_shortened_in_errors() {
    let huge = vec![b'x'; 1 << 20];
    let inputs: [&[u8]; 5] = [
        b"a\r\n+OK",
        b"\0\xff",
        "\u{100}".as_bytes(),
        b"%s%n%s",
        &huge,
    ];
    assert_changes_nothing(|client| {
        for input in inputs {
            for command in [
                "IDGEN.NEXT new",
                "IDGEN.SEGMENT new",
                "IDGEN.CREATE new SEQUENCE TZ",
                "IDGEN.CREATE new SEQUENCE FORMAT",
                "IDGEN.DECODE form",
                "IDGEN.COUNT seq",
            ] {
                let words: Vec<_> = command
                    .split(' ')
                    .map(str::as_bytes)
                    .chain([input])
                    .collect();
                let error = client.call(&words).unwrap_err();
                assert!(
                    error.starts_with("ERR ") && error.is_ascii() && error.len() < 400,
                    "{error}"
                );
            }
        }
        client.refuses(
            "IDGEN.CREATE form SEQUENCE FORMAT \"\u{100}\r\n{seq}\"",
            "ERR",
            r"not \xc4\x80\r\n{seq}",
        );
    });
}

/// A DUMP payload with this body, the RDB version of the payload `like`, and a correct checksum.
fn payload(body: &[u8], like: &[u8]) -> Vec<u8> {
    let mut payload = [body, &like[like.len() - 10..like.len() - 8]].concat();
    payload.extend(
        crc::Crc::<u64>::new(&crc::CRC_64_REDIS)
            .checksum(&payload)
            .to_le_bytes(),
    );
    payload
}

#[test]
fn malformed_restore_payloads_are_refused() {
    assert_changes_nothing(|client| {
        let dump = client.dump("seq");
        let body = &dump[..dump.len() - 10];
        assert_eq!(payload(body, &dump), dump);
        // The first ten bytes name the data type. The last of them holds its encoding version.
        let mut later_format = body.to_vec();
        later_format[9] += 1;
        // On Valkey, idgen merges a complete and valid record even if the server then refuses the rest of the payload.
        // Valkey also reads the payload's footer in place of missing bytes. So a payload that lacks only its last few
        // bytes could change a generator there.
        let longest = body.len() - if client.is_valkey() { 5 } else { 1 };
        let cut = (10..=longest).map(|length| &body[..length]);
        for body in cut.chain([later_format.as_slice()]) {
            for key in ["new", "seq"] {
                assert!(
                    client
                        .restore(key, &payload(body, &dump))
                        .unwrap_err()
                        .starts_with("ERR")
                );
            }
        }
    });
}

#[test]
fn altered_restore_payloads_are_refused_or_usable() {
    let server = Server::start("rdbcompression no");
    let mut client = server.client();
    crate::harness::create_every_kind(&mut client);
    let mut random = fastrand::Rng::with_seed(1);
    let (mut accepted, mut refused) = (0, 0);
    for (index, (name, _)) in crate::harness::KINDS.iter().cycle().take(700).enumerate() {
        client.run(&format!("IDGEN.NEXT {name}"));
        let dump = client.dump(name);
        let mut body = dump[..dump.len() - 10].to_vec();
        let at = random.usize(10..body.len());
        body[at] = random.u8(..);
        if client
            .restore(&format!("k{index}"), &payload(&body, &dump))
            .is_err()
        {
            refused += 1;
            continue;
        }
        accepted += 1;
        for command in ["INFO", "COUNT", "NEXT"] {
            let _ = client.try_run(&format!("IDGEN.{command} k{index}"));
        }
    }
    assert!(accepted > 50 && refused > 50);
    assert_eq!(client.stat("refused_internal"), 0);
    client.run("DEBUG RELOAD");
}

#[test]
fn commands_that_need_memory_are_refused_over_maxmemory() {
    assert_changes_nothing(|client| {
        client.run("CONFIG SET maxmemory 1");
        for command in [
            "NEXT seq",
            "NEXT new",
            "SEGMENT new 5",
            "CREATE new SEQUENCE",
            "ADVANCE seq 99",
        ] {
            client.refuses(&format!("IDGEN.{command}"), "OOM", "maxmemory");
        }
        assert_eq!(client.run("IDGEN.COUNT seq 2000-01-01"), "0");
        assert_eq!(client.run("IDGEN.DROP new"), "0");
        client.run("CONFIG SET maxmemory 0");
    });
}
