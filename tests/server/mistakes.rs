//! What people type works, or is refused with the right spelling.

use crate::harness::Server;

fn start_on_december_26() -> Server {
    Server::new("").with_clock("2026-12-26T00:00:00Z").started()
}

#[test]
fn a_mistake_is_answered_with_what_to_type() {
    let server = start_on_december_26();
    let mut client = server.client();
    client.run_all(&[
        "IDGEN.CREATE flake SNOWFLAKE",
        "IDGEN.CREATE form SEQUENCE FORMAT ORD{yyyy}-{seq:4}",
    ]);
    for (command, advice) in [
        ("CREATE new SNOWFLAKE BITS 32 16 15", "add TICK 1000"),
        ("CREATE new TIMESTAMP EPOCH 1900-01-01", "use a later EPOCH"),
        ("CREATE new SNOWFLAKE BITS 41 5 5 12", "write BITS 41 10 12"),
        (
            "CREATE new SNOWFLAKE BITS 1 41 10 12",
            "write BITS 41 10 12",
        ),
        ("CREATE new SNOWFLAKE BITS 42 10 12", "write BITS 41 10 12"),
        (
            "CREATE new SNOWFLAKE EPOCH 202612250800",
            "write '2026-12-25 08:00:00'",
        ),
        (
            "CREATE new SEQUENCE FORMAT {seq}/{mm}/{yyyy}",
            "write '{seq}/{MM}/{yyyy}'",
        ),
        (
            "CREATE new SEQUENCE FORMAT %Y%m%d-{seq}",
            "write '{yyyy}{MM}{dd}-{seq}'",
        ),
        (
            "CREATE new SEQUENCE FORMAT yyyyMMdd{seq:4}",
            "write '{yyyy}{MM}{dd}{seq:4}'",
        ),
        ("CREATE new SEQUENCE FORMAT \"A{seq}\r\"", "write 'A{seq}'"),
        ("CREATE new SEQUENCE FORMAT \"A{seq} \"", "write 'A{seq}'"),
        ("CREATE new SEQUENCE FORMAT {seq:06d}", "write {seq:6}"),
        ("ALTER form FORMAT %Y-{seq}", "write '{yyyy}-{seq}'"),
        (
            "COUNT form 2026-02-30",
            "the last day of that month is 2026-02-28",
        ),
        (
            "BOUNDS flake 2026-02-30 2026-12-25",
            "the last day of that month is 2026-02-28",
        ),
        (
            "BOUNDS flake 202612250800 2026-12-26",
            "write '2026-12-25 08:00:00'",
        ),
        ("ADVANCE form 17", "look like 'ORD2026-0001'"),
    ] {
        client.refuses(&format!("IDGEN.{command}"), "ERR", advice);
    }
    assert_eq!(client.stat("generators"), 2);
    for literal in [
        "COMMON-",
        "ADD",
        "10%discount-",
        "\"A B \"",
        "SUMMER",
        "{HH}:{mm}-",
    ] {
        let format = format!("{}{{seq}}", literal.trim_matches('"'));
        client
            .call(&[
                b"IDGEN.CREATE",
                literal.as_bytes(),
                b"SEQUENCE",
                b"FORMAT",
                format.as_bytes(),
            ])
            .unwrap();
    }
}

#[test]
fn the_end_of_a_span_includes_all_of_its_second() {
    let server = start_on_december_26();
    let mut client = server.client();
    client.run("IDGEN.CREATE flake SNOWFLAKE");
    let whole_day = client.run("IDGEN.BOUNDS flake 2026-12-25 2026-12-25");
    for end in [
        "\"2026-12-25 23:59:59\"",
        "2026-12-25T23:59:59Z",
        "2026-12-25T23:59:59.999Z",
        "1798243199",
    ] {
        assert_eq!(
            client.run(&format!("IDGEN.BOUNDS flake 2026-12-25 {end}")),
            whole_day
        );
    }
}

#[test]
fn the_zone_data_is_current() {
    let server = start_on_december_26();
    let mut client = server.client();
    client.run("IDGEN.CREATE a SEQUENCE FORMAT {HH}-{seq} TZ america/vancouver");
    assert_eq!(client.run("IDGEN.NEXT a"), "17-1");
    assert!(client.info("idgen_zone_data").as_str() >= "2026f");
}

#[test]
fn a_new_key_above_64_kib_is_refused() {
    let mut server = Server::start("");
    let (mut client, long) = (server.client(), "n".repeat(65_537));
    client.run_all(&["IDGEN.SEGMENT a 5", "IDGEN.SEGMENT b 5"]);
    for command in [
        "NEXT _",
        "SEGMENT _ 5",
        "CREATE _ SEQUENCE",
        "INCR _",
        "DROP _",
    ] {
        client.refuses(
            &format!("IDGEN.{}", command.replace('_', &long)),
            "ERR",
            "65536 at most",
        );
    }
    let dump = client.dump("a");
    client.restore(&long, &dump).unwrap_err();
    client.run_all(&[&format!("RENAME a {long}"), "SAVE"]);
    client.refuses(&format!("IDGEN.NEXT {long}"), "ERR", "65536 at most");
    server.crash_and_restart();
    assert_eq!(server.client().stat("generators"), 2);
}
