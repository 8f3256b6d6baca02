//! Every way to write a number gives it to one client, and a write that fails reserves nothing.

use super::{LISTED, expect, number, on_both_ledgers, with_database};
use crate::harness::{Client, Pair, Server, wait_until};

const TOP: i64 = i64::MAX;

fn has_ifeq(client: &mut Client) -> bool {
    client.run("COMMAND DOCS SET").contains("IFEQ")
}

#[test]
fn a_write_that_fails_reserves_nothing() {
    on_both_ledgers(|config| {
        let mut server = Server::start(config);
        let mut client = server.client();
        assert_eq!(number(&mut client, "INCR id:x"), 1);
        for command in [
            format!("SET id:x {TOP} EX 0"),
            format!("SET id:x {TOP} EX {TOP}"),
            format!("SET id:x {TOP} PX soon"),
            format!("SET id:x {TOP} EX 5 KEEPTTL"),
            format!("SET id:x {TOP} PERSIST"),
            format!("SET id:x {TOP} NONSENSE"),
            format!("SET id:x {TOP} NX XX"),
            format!("SET id:x {TOP} NX"),
            format!("SET id:x {TOP} IFEQ 7"),
            format!("SET id:x {TOP} IFNE 1"),
            format!("SET id:x {TOP} IFDEQ 0123456789abcdef"),
            format!("SET id:x {TOP} IFDNE short"),
            format!("SETNX id:x {TOP}"),
            format!("SETEX id:x 0 {TOP}"),
            format!("INCRBY id:x {TOP}"),
            "INCREX id:x BYINT 900000 EX 0".into(),
            "INCREX id:x BYINT 900000 ENX".into(),
            "INCREX id:x BYINT 900000 UBOUND 10".into(),
            "IDGEN.INCREX id:x BYINT 900000 LBOUND 2 UBOUND 1".into(),
        ] {
            let reply = client.try_run(&command);
            assert_eq!(client.run("MGET id:x"), "1", "{command}: {reply:?}");
        }
        if !has_ifeq(&mut client) {
            client.refuses(&format!("SET id:x {TOP} IFEQ 1"), "ERR", "syntax");
        }
        server.crash_and_restart();
        assert_eq!(number(&mut server.client(), "INCR id:x"), 34);
    });
}

#[test]
fn every_spelling_of_a_raise_outlasts_a_crash() {
    let mut server = Server::start(LISTED);
    let raises = [
        "SET _ 5000 GET",
        "SETEX _ 900 5000",
        "PSETEX _ 900000 5000",
        "GETSET _ 5000",
        "DECRBY _ -4999",
        "SET _ 5000 EXAT 1",
    ];
    let mut client = server.client();
    for (index, raise) in raises.iter().enumerate() {
        let key = format!("id:{index}");
        client.run_all(&[&format!("INCR {key}"), &raise.replace('_', &key)]);
    }
    expect(
        &mut client,
        &[
            ("INCR id:x", "1"),
            ("MSET id:x 5000", "OK"),
            ("SET id:x 3", "OK"),
            ("INCR id:x", "5001"),
        ],
    );
    server.crash_and_restart();
    for (index, raise) in raises.iter().enumerate() {
        assert!(
            number(&mut server.client(), &format!("INCR id:{index}")) > 5000,
            "{raise}"
        );
    }
}

#[test]
fn a_set_with_unforeseen_options_is_refused_until_the_ledger_covers_its_number() {
    let mut server = Server::start(LISTED);
    let mut client = server.client();
    for (key, next, reply) in [
        ("id:x", "INCR id:x", "5001"),
        ("id:y", "SET id:y 5000 EX 5 EX 900", "OK"),
    ] {
        client.run(&format!("INCR {key}"));
        let set = format!("SET {key} 5000 EX 5 EX 900");
        client.refuses(&set, "MISCONF", "does not cover");
        assert_eq!(client.run(next), reply);
    }
    server.crash_and_restart();
    assert!(number(&mut server.client(), "INCR id:x") > 5001);
    assert!(number(&mut server.client(), "INCR id:y") > 5000);
}

#[test]
fn options_are_protected_where_command_has_been_renamed() {
    let mut server = Server::start(&format!("{LISTED}rename-command command \"\""));
    expect(
        &mut server.client(),
        &[("INCR id:x", "1"), ("SET id:x 5000 EX 900", "OK")],
    );
    server.crash_and_restart();
    assert!(number(&mut server.client(), "INCR id:x") > 5000);
}

#[test]
fn increx_is_protected_where_the_server_has_it() {
    on_both_ledgers(|config| {
        let mut server = Server::start(&format!("{config}idgen.timeout-ms 60000"));
        let mut client = server.client();
        if !client.knows_command("INCREX") {
            return client.refuses("INCREX id:day", "ERR", "unknown command");
        }
        for count in 1..=100 {
            assert_eq!(
                client.run("INCREX id:day EX 86400 ENX"),
                format!("{count} 1")
            );
        }
        assert!(client.number("TTL id:day") > 86_000);
        expect(
            &mut client,
            &[
                ("INCREX id:day BYINT 900 UBOUND 500 SATURATE", "500 400"),
                ("INCREX id:day UBOUND 500", "500 0"),
                ("INCREX id:day BYFLOAT 1e3", "1500 1000"),
                ("INCREX id:day EXAT 1", "1501 1"),
                ("INCREX id:day", "1502 1"),
                ("IDGEN.COUNT id:day", "1502"),
            ],
        );
        let digest = client.run("DIGEST id:day");
        assert_eq!(
            client.run(&format!("SET id:day 90000 IFDEQ {digest}")),
            "OK"
        );
        server.crash_and_restart();
        let reply = server.client().run("INCREX id:day EX 86400 ENX");
        assert!(reply.strip_suffix(" 1").unwrap().parse::<u64>().unwrap() > 90_000);

        // Clients that are blocked together must keep to UBOUND, and the server itself must not wait for the ledger.
        server
            .client()
            .run("IDGEN.CREATE id:seats SEQUENCE RESERVE 0");
        let mut clients = [(); 50].map(|()| server.client());
        server.while_frozen(|| {
            clients
                .iter_mut()
                .for_each(|it| it.send("INCREX id:seats UBOUND 40"))
        });
        let mut replies = clients.map(|mut it| it.receive_text()).to_vec();
        let mut expected: Vec<_> = (1..=40).map(|it| format!("{it} 1")).collect();
        expected.resize(50, "40 0".into());
        replies.sort();
        expected.sort();
        assert_eq!(replies, expected);
        assert_eq!(server.client().stat("inline_waits"), 0);
    });
}

#[test]
fn a_conditional_set_succeeds_once_across_a_failover() {
    let (_database, config) = with_database();
    let mut pair = Pair::start(&config);
    let mut client = pair.primary.client();
    expect(&mut client, &[("INCRBY id:k 5", "5")]);
    client.wait_for_replica();
    pair.link.stall();
    let has_ifeq = has_ifeq(&mut client);
    if has_ifeq {
        assert_eq!(client.run("SET id:k 6 IFEQ 5"), "OK");
    }
    assert_eq!(client.run("INCR id:new"), "1");
    pair.primary.kill();
    let mut client = pair.replica.client();
    client.run("REPLICAOF NO ONE");
    if has_ifeq {
        assert_eq!(client.run("SET id:k 6 IFEQ 5"), "nil");
    }
    assert_eq!(client.run("SET id:new 1 NX"), "nil");
    assert_eq!(client.run("SET id:k 2"), "OK");
    assert!(number(&mut client, "INCR id:k") > 6);
}

#[test]
fn two_primaries_never_give_one_number() {
    let (_database, config) = with_database();
    let servers = [(); 2].map(|()| Server::start(&config));
    let [mut a, mut b] = servers.each_ref().map(Server::client);
    let script = "EVAL \"local n = redis.call('get', KEYS[1]) + 1 redis.call('setex', KEYS[1], 900, n) return n\" 1 _";
    let by_watch = |client: &mut Client, key: &str| {
        client.run(&format!("WATCH {key}"));
        let next = number(client, &format!("GET {key}")) + 1;
        client.run_all(&["MULTI", &format!("SET {key} {next}")]);
        (client.run("EXEC") == "OK").then_some(next)
    };
    let by_script = |client: &mut Client, key: &str| {
        client.try_run(&script.replace('_', key)).ok()?.parse().ok()
    };
    let by_condition = |client: &mut Client, key: &str| {
        let read = number(client, &format!("GET {key}"));
        (client.run(&format!("SET {key} {} IFEQ {read}", read + 1)) == "OK").then_some(read + 1)
    };
    type Way<'a> = &'a dyn Fn(&mut Client, &str) -> Option<u64>;
    let ways: [Way; 3] = [&by_watch, &by_script, &by_condition];
    for (index, way) in ways
        .iter()
        .enumerate()
        .take(2 + usize::from(has_ifeq(&mut a)))
    {
        let key = format!("id:{index}");
        let mut numbers = vec![
            number(&mut a, &format!("INCR {key}")),
            number(&mut b, &format!("INCR {key}")),
        ];
        assert_eq!(numbers, [1, 34]);
        for _ in 0..10 {
            for client in [&mut a, &mut b] {
                numbers.extend((0..40).filter_map(|_| way(client, &key)));
            }
        }
        let given = numbers.len();
        numbers.sort_unstable();
        numbers.dedup();
        assert!(
            numbers.len() == given && given > 700,
            "way {index}: {} of {given}",
            numbers.len()
        );
    }
}

#[test]
fn a_set_under_watch_takes_no_block_across_the_other_primarys_numbers() {
    let (_database, config) = with_database();
    let servers = [(); 2].map(|()| Server::start(&config));
    let [mut a, mut b] = servers.each_ref().map(Server::client);
    let take_block = |client: &mut Client, key: &str| {
        client.run(&format!("WATCH {key}"));
        let read = number(client, &format!("GET {key}"));
        client.run_all(&["MULTI", &format!("SET {key} {}", read + 100)]);
        (read, client.run("EXEC"))
    };
    for (key, is_deleted) in [("id:kept", false), ("id:deleted", true)] {
        let first = [&mut a, &mut b].map(|it| number(it, &format!("INCR {key}")));
        assert_eq!(first, [1, 34]);
        if is_deleted {
            a.run(&format!("DEL {key}"));
        }
        let (read, reply) = take_block(&mut a, key);
        assert!(
            read == 1 && reply.contains("GET the counter again"),
            "{reply}"
        );
        assert_eq!(take_block(&mut a, key), (66, "OK".into()));
    }
}

#[test]
fn a_script_may_read_and_delete_a_counter_that_has_not_jumped() {
    let server = Server::start(LISTED);
    let mut client = server.client();
    let script = "EVAL \"for _, it in ipairs{'incr', 'get', 'incr', 'del'} do redis.call(it, KEYS[1]) end \
                  return redis.call('incr', KEYS[1])\" 1 id:a";
    assert_eq!(client.run(script), "3");
}

#[test]
fn a_jump_by_set_or_by_adoption_reaches_the_other_primary() {
    let (_database, config) = with_database();
    let servers = [(); 2].map(|()| Server::start(&config));
    let [mut a, mut b] = servers.each_ref().map(Server::client);
    for (key, jump) in [
        ("id:set", &["SET id:set 90000"][..]),
        ("id:incr", &["MSET id:incr 90000", "INCR id:incr"]),
        (
            "adopted",
            &["SET adopted 90000", "IDGEN.CREATE adopted SEQUENCE ADOPT"],
        ),
    ] {
        assert_eq!(
            [&mut a, &mut b].map(|it| number(it, &format!("IDGEN.INCR {key}"))),
            [1, 34]
        );
        a.run_all(jump);
        wait_until(key, || b.number(&format!("IDGEN.PEEK {key}")) > 90_000);
    }
}

#[test]
fn a_blocked_write_sends_its_own_client_no_invalidation_under_noloop() {
    for mode in ["", "BCAST"] {
        let server = Server::start(LISTED);
        let (mut client, mut listener) = (server.client(), server.client());
        client.run(&format!(
            "CLIENT TRACKING on NOLOOP {mode} REDIRECT {}",
            listener.run("CLIENT ID")
        ));
        listener.run("SUBSCRIBE __redis__:invalidate");
        for write in ["INCR id:a", "SET id:a 5000", "SET id:a 5001"] {
            client.run_all(&["GET id:a", write]);
        }
        assert_eq!(client.stat("held_replies"), 2);
        client.run("GET id:b");
        server.client().run("INCR id:b");
        assert_eq!(
            listener.receive_text(),
            "message __redis__:invalidate id:b",
            "{mode}"
        );
    }
}

#[test]
fn a_broadcast_client_gets_one_invalidation_for_a_blocked_write() {
    let server = Server::start(LISTED);
    let (mut client, mut listener) = (server.client(), server.client());
    client.run(&format!(
        "CLIENT TRACKING on BCAST REDIRECT {}",
        listener.run("CLIENT ID")
    ));
    listener.run("SUBSCRIBE __redis__:invalidate");
    client.run_all(&["INCR id:a", "SET end x"]);
    assert_eq!(client.stat("held_replies"), 1);
    for key in ["id:a", "end"] {
        assert_eq!(
            listener.receive_text(),
            format!("message __redis__:invalidate {key}")
        );
    }
}
