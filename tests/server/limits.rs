//! The limits of every kind of ID. A generator that reaches a limit is exhausted, and never wraps around.

use crate::harness::Server;

#[test]
fn a_sequence_ends_at_the_largest_64_bit_number() {
    let mut server = Server::start("");
    let mut client = server.client();
    client.run("IDGEN.CREATE a SEQUENCE START 0");
    client.run(&format!("IDGEN.ADVANCE a {}", i64::MAX - 2));
    client.refuses("IDGEN.SEGMENT a 3", "EXHAUSTED", "has 2 of its");
    assert_eq!(
        client.run("IDGEN.NEXT a COUNT 2 INTEGER"),
        format!("{} {}", i64::MAX - 1, i64::MAX)
    );
    server.crash_and_restart();
    let mut client = server.client();
    client.refuses("IDGEN.NEXT a", "EXHAUSTED", "never");
    assert_eq!(client.map("IDGEN.INFO a")["remaining"], "0");
    client.run(&format!(
        "IDGEN.CREATE b SEQUENCE START 5 INCREMENT {}",
        i64::MAX
    ));
    assert_eq!(client.run("IDGEN.NEXT b"), "5");
    client.refuses("IDGEN.NEXT b", "EXHAUSTED", "never");
}

#[test]
fn a_full_width_or_a_full_daily_count_is_exhausted_until_the_next_day() {
    let server = Server::new("").with_clock("2026-12-25T12:00:00Z").started();
    let mut client = server.client();
    client.run("IDGEN.CREATE ord SEQUENCE FORMAT {yy}{MM}{dd}{seq:2} RESET DAILY");
    client.refuses("IDGEN.SEGMENT ord 100", "EXHAUSTED", "no period has room");
    assert_eq!(client.run("IDGEN.SEGMENT ord 99"), "26122501 26122599");
    client.run("IDGEN.CREATE stamp TIMESTAMP");
    (0..42).for_each(|_| _ = client.run("IDGEN.SEGMENT stamp 100000000"));
    client.run("IDGEN.SEGMENT stamp 94967294");
    assert_eq!(client.number("IDGEN.NEXT stamp") as u32, u32::MAX);
    for name in ["ord", "stamp"] {
        client.refuses(
            &format!("IDGEN.NEXT {name}"),
            "EXHAUSTED",
            "room again at 2026-12-26T00:00:00Z",
        );
    }
    server.set_clock("2026-12-26T00:00:00Z");
    assert_eq!(client.run("IDGEN.NEXT ord"), "26122601");
    assert_eq!(client.number("IDGEN.NEXT stamp") as u32, 1);
    server.set_clock("2100-01-01T00:00:00Z");
    client.refuses(
        "IDGEN.NEXT ord",
        "EXHAUSTED",
        "ends at 2100-01-01T00:00:00Z",
    );
}

#[test]
fn a_timestamp_ends_in_its_last_second_and_a_snowflake_in_its_last_tick() {
    let server = Server::start("");
    let mut client = server.client();
    client.run("IDGEN.CREATE stamp TIMESTAMP");
    let last_second = (1_u64 << 63) - (1 << 32);
    client.run(&format!("IDGEN.ADVANCE stamp {last_second}"));
    assert_eq!(client.number("IDGEN.NEXT stamp"), last_second + 1);
    client.run(&format!("IDGEN.ADVANCE stamp {}", i64::MAX));
    client.refuses(
        "IDGEN.NEXT stamp",
        "EXHAUSTED",
        "ends at 2090-01-19T03:14:08Z",
    );

    client.run("IDGEN.CREATE flake SNOWFLAKE");
    client.run(&format!(
        "IDGEN.ADVANCE flake {}",
        (1_u64 << 63) - (2 << 22)
    ));
    client.refuses("IDGEN.NEXT flake COUNT 4097", "EXHAUSTED", "never");
    assert!(
        client
            .run("IDGEN.SEGMENT flake 4096 NODE 1023")
            .ends_with(&i64::MAX.to_string())
    );
    client.refuses(
        "IDGEN.NEXT flake",
        "EXHAUSTED",
        "ends at 2091-09-07T15:47:35.552Z",
    );
}

#[test]
fn a_full_tick_borrows_the_next() {
    let server = Server::new("").with_clock("2026-12-25T12:00:00Z").started();
    let mut client = server.client();
    client.run("IDGEN.CREATE a SNOWFLAKE EPOCH 2026-12-25T12:00:00Z TICK 60000 BITS 20 2 2");
    assert_eq!(client.run("IDGEN.NEXT a COUNT 6 NODE 1"), "4 5 6 7 20 21");
    assert_eq!(client.run("IDGEN.SEGMENT a 3 NODE 1"), "36 38");
    assert_eq!(client.run("IDGEN.NEXT a"), "35");
    assert_eq!(client.run("IDGEN.NEXT a"), "48");
}

#[test]
fn a_generator_refuses_until_the_clock_reaches_its_epoch() {
    let server = Server::new("").with_clock("2026-12-25T12:00:00Z").started();
    let mut client = server.client();
    for kind in ["TIMESTAMP", "SNOWFLAKE"] {
        client.run(&format!("IDGEN.CREATE {kind} {kind} EPOCH 2027-01-01"));
        client.refuses(
            &format!("IDGEN.NEXT {kind}"),
            "ERR",
            "before this generator's EPOCH (2027-01-01T00:00:00Z)",
        );
    }
    server.set_clock("2027-01-01T00:00:00Z");
    assert!(client.number("IDGEN.NEXT TIMESTAMP") >> 32 < 60);
    assert!(client.number("IDGEN.NEXT SNOWFLAKE") >> 22 < 60_000);
}
