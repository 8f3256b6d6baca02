//! NEXT, SEGMENT and DROP on one healthy server.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use redis::Value;

use crate::harness::{Issued, Server, create_every_kind, unix};

#[test]
fn next_creates_a_timestamp_generator() {
    let server = Server::new("").with_clock("2026-12-25T08:00:00Z").started();
    let mut client = server.client();
    let ids = [(); 3].map(|()| client.number("IDGEN.NEXT order"));
    assert_eq!(ids.map(|id| id & 0xffff_ffff), [1, 2, 3]);
    let seconds = (ids[0] >> 32) as i64 + 1_640_995_200;
    assert!((unix("2026-12-25T08:00:00Z")..=client.unix_time() + 1).contains(&seconds));
    assert_eq!(client.run("TYPE order"), "idgen-gen");
}

#[test]
fn segment_creates_a_sequence_that_next_shares() {
    let server = Server::start("");
    let mut client = server.client();
    assert_eq!(client.run("IDGEN.SEGMENT user 500"), "1 500");
    assert_eq!(client.run("idgen.segment user 500"), "501 1000");
    assert_eq!(client.run("IDGEN.NEXT user"), "1001");
    assert_eq!(client.run("IDGEN.NEXT user count 3"), "1002 1003 1004");
    assert_eq!(client.run("IDGEN.SEGMENT user 1"), "1005 1005");
    assert_eq!(client.run("IDGEN.SEGMENT user 100000000"), "1006 100001005");
    assert_eq!(
        client
            .run("IDGEN.NEXT user COUNT 100000")
            .split(' ')
            .count(),
        100_000
    );
}

#[test]
fn replies_have_the_documented_types_in_both_protocols() {
    let server = Server::start("");
    let mut client = server.client();
    let bulk = |text: &str| Value::BulkString(text.into());
    assert_eq!(
        client.value("IDGEN.SEGMENT a 2"),
        Value::Array(vec![bulk("1"), bulk("2")])
    );
    assert_eq!(client.value("IDGEN.NEXT a"), bulk("3"));
    assert_eq!(
        client.value("IDGEN.NEXT a COUNT 1"),
        Value::Array(vec![bulk("4")])
    );
    assert_eq!(client.value("IDGEN.NEXT a INTEGER"), Value::Int(5));
    assert!(matches!(client.value("IDGEN.INFO a"), Value::Array(_)));
    client.value("HELLO 3");
    let integers = Value::Array(vec![Value::Int(1), Value::Int(9)]);
    assert_eq!(client.value("IDGEN.SEGMENT b 9 integer"), integers);
    assert_eq!(client.value("IDGEN.NEXT b"), bulk("10"));
    assert_eq!(
        client.value("IDGEN.DECODE b 7"),
        Value::Map(vec![(bulk("seq"), bulk("7"))])
    );
}

#[test]
fn a_pipeline_keeps_its_order_across_blocked_calls() {
    let server = Server::start("");
    server.client().run("IDGEN.CREATE a SEQUENCE RESERVE 0");
    let mut stream = TcpStream::connect(("127.0.0.1", server.port)).unwrap();
    stream
        .write_all("IDGEN.NEXT a INTEGER\r\nPING\r\n".repeat(50).as_bytes())
        .unwrap();
    let replies: Vec<_> = BufReader::new(stream)
        .lines()
        .take(100)
        .map(Result::unwrap)
        .collect();
    let expected: Vec<_> = (1..=50)
        .flat_map(|id| [format!(":{id}"), "+PONG".into()])
        .collect();
    assert_eq!(replies, expected);
    assert_eq!(server.client().stat("held_replies"), 51);
}

#[test]
fn multi_and_scripts_issue_durably() {
    let mut server = Server::start("");
    let mut client = server.client();
    client.run_all(&[
        "MULTI",
        "IDGEN.SEGMENT a 500",
        "IDGEN.NEXT a",
        "IDGEN.CREATE b SEQUENCE START 7",
        "IDGEN.NEXT b",
    ]);
    assert_eq!(client.run("EXEC"), "1 500 501 OK 7");
    let script = r#"EVAL "local id for i = 1, 1000 do id = redis.call('IDGEN.NEXT', KEYS[1]) end return id" 1 a"#;
    assert_eq!(client.run(script), "1501");
    server.crash_and_restart();
    assert!(server.client().number("IDGEN.NEXT a") > 1501);
    assert!(server.client().number("IDGEN.NEXT b") > 7);
}

#[test]
fn a_script_gets_integers_only_while_they_are_exact() {
    let server = Server::start("");
    let mut client = server.client();
    let script =
        |key| format!(r#"EVAL "return redis.call('IDGEN.NEXT', KEYS[1], 'INTEGER')" 1 {key}"#);
    client.run("IDGEN.CREATE a SEQUENCE START 9007199254740991");
    assert_eq!(client.run(&script("a")), "9007199254740991");
    client.refuses(&script("a"), "ERR", "would round");
    assert_eq!(client.run("IDGEN.NEXT a INTEGER"), "9007199254740992");
    client.refuses(&script("stamp"), "ERR", "would round");
    assert_eq!(client.run("EXISTS stamp"), "0");
}

#[test]
fn only_drop_starts_a_generator_again() {
    let mut server = Server::start("");
    let mut client = server.client();
    assert_eq!(client.run("IDGEN.DROP a"), "0");
    client.run("IDGEN.SEGMENT a 10");
    client.run("DEL a");
    assert_eq!(client.run("IDGEN.DROP a"), "1");
    assert_eq!(client.run("IDGEN.DROP a"), "0");
    assert_eq!(client.run("IDGEN.SEGMENT a 5"), "1 5");
    assert_eq!(client.run("IDGEN.DROP a"), "1");
    assert_eq!(client.run("EXISTS a"), "0");
    server.crash_and_restart();
    assert_eq!(server.client().run("IDGEN.SEGMENT a 3"), "1 3");
}

#[test]
fn each_binary_key_in_each_database_is_a_separate_generator() {
    let mut server = Server::start("");
    let long = vec![b'k'; 65_536];
    let keys: [&[u8]; 6] = [b"\xff", b"\xfe", b"a\0b", b"a\r\n%s%n", b"", &long];
    for expected in ["1", "2"] {
        let mut client = server.client();
        for db in 0..2 {
            client.run(&format!("SELECT {db}"));
            for key in keys {
                let id = Value::BulkString(expected.into());
                assert_eq!(
                    client.call(&[b"IDGEN.SEGMENT", key, b"1"]),
                    Ok(Value::Array(vec![id.clone(), id]))
                );
            }
        }
        server.restart();
    }
}

#[test]
fn the_fast_path_writes_nothing() {
    let server = Server::start("appendonly yes");
    let (mut client, mut watcher) = (server.client(), server.client());
    client.run("IDGEN.CREATE a SEQUENCE RESERVE 1000");
    client.run("IDGEN.NEXT a");
    let writes = || {
        (
            server.aof_bytes(),
            server.client().stat("ledger_commits"),
            server.client().stat("held_replies"),
        )
    };
    let before = writes();
    watcher.run("WATCH a");
    for id in 2..400 {
        assert_eq!(client.number("IDGEN.NEXT a"), id);
    }
    assert_eq!(writes(), before);
    watcher.run("MULTI");
    watcher.run("PING");
    assert_eq!(watcher.run("EXEC"), "PONG");
}

#[test]
fn reservations_start_early_and_follow_the_rate() {
    let server = Server::start("");
    let mut client = server.client();
    client.run("IDGEN.SEGMENT a 1");
    assert_eq!(client.map("IDGEN.INFO a")["reserved"], "33");
    client.run("IDGEN.NEXT a COUNT 17");
    client.wait_for("idgen_reservations", "2");
    assert_eq!(client.stat("held_replies"), 1);
    for _ in 0..2000 {
        client.run("IDGEN.SEGMENT a 50");
    }
    assert!(client.stat("reservations") < 30);
}

#[test]
fn reserve_bounds_the_gap_after_a_crash() {
    let mut server = Server::start("");
    let mut client = server.client();
    client.run("IDGEN.CREATE none SEQUENCE RESERVE 0");
    client.run("IDGEN.CREATE few SEQUENCE RESERVE 5");
    client.run("IDGEN.CREATE narrow SEQUENCE MAX 9999");
    for name in ["none", "few", "narrow"].iter().cycle().take(300) {
        client.run(&format!("IDGEN.SEGMENT {name} 10"));
    }
    server.crash_and_restart();
    let mut client = server.client();
    assert_eq!(client.number("IDGEN.NEXT none"), 1001);
    assert!((1001..=1006).contains(&client.number("IDGEN.NEXT few")));
    assert!((1001..=1100).contains(&client.number("IDGEN.NEXT narrow")));
}

#[test]
fn the_checker_finds_the_repeats_of_a_dropped_generator() {
    let server = Server::start("");
    let (mut client, mut issued) = (server.client(), Issued::default());
    create_every_kind(&mut client);
    issued.burst(&mut client);
    issued.assert_unique();
    client.run("IDGEN.DROP stamp");
    issued.record(
        "IDGEN.SEGMENT stamp 5",
        &client.run("IDGEN.NEXT stamp COUNT 5"),
    );
    assert_eq!(issued.idgen_repeats(), 5);
}

#[test]
fn a_busy_generator_sees_every_read_and_change_at_once() {
    let server = Server::new("").with_clock("2026-12-25T07:00:00Z").started();
    server.freeze_clock("2026-12-25 08:00:00");
    let mut client = server.client();
    client.run_all(&[
        "IDGEN.CREATE a SEQUENCE RESERVE 5000",
        "IDGEN.CREATE t TIMESTAMP NODEBITS 4 RESERVE 5000",
    ]);
    let mut last = 0;
    let mut take_three = |client: &mut crate::harness::Client| {
        for command in ["IDGEN.NEXT a", "IDGEN.INCR a", "IDGEN.NEXT a COUNT 1"] {
            last += 1;
            assert_eq!(client.number(command), last);
        }
        last
    };
    for look in ["IDGEN.COUNT a", "IDGEN.GET a"] {
        let last = take_three(&mut client);
        assert_eq!(client.number(look), last);
    }
    let last = take_three(&mut client);
    assert_eq!(
        client.run("IDGEN.SEGMENT a 1"),
        format!("{0} {0}", last + 1)
    );
    client.run(&format!("IDGEN.ALTER a MAX {}", last + 4));
    (0..3).for_each(|_| _ = client.run("IDGEN.NEXT a"));
    client.refuses("IDGEN.NEXT a", "EXHAUSTED", "");

    let next = |client: &mut crate::harness::Client| {
        (0..3).map(|_| client.number("IDGEN.NEXT t")).max().unwrap()
    };
    let first = next(&mut client);
    client.refuses("IDGEN.INCR t", "ERR", "only a plain SEQUENCE");
    client.run("CONFIG SET idgen.node-id 1");
    assert_eq!(next(&mut client), first + (1 << 28) + 3);
    server.freeze_clock("2026-12-25 08:00:01");
    assert_eq!(next(&mut client), first + (1 << 32) + (1 << 28) + 6);
}
