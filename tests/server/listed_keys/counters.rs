//! What a protected counter does, and which keys are listed.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

use super::{LISTED, expect, number, on_both_ledgers};
use crate::harness::{Backend, Client, Cluster, Database, Pair, Proxy, Server, wait_until};

#[test]
fn a_counter_is_adopted_and_never_goes_down() {
    on_both_ledgers(|config| {
        let mut server = Server::start(&format!("{config}idgen.auto-create no"));
        let mut client = server.client();
        expect(
            &mut client,
            &[
                ("GET id:a", "nil"),
                ("INCRBY id:a 0", "0"),
                ("incr id:a", "1"),
                ("INCRBY id:a 10", "11"),
                ("INCRBY id:a 0", "11"),
                ("GET id:a", "11"),
                ("TYPE id:a", "string"),
                ("SET id:a 500 EX 9000", "OK"),
                ("GET id:a", "500"),
                ("INCR id:a", "501"),
                ("EXPIRE id:a 100 NX", "0"),
                ("SET id:a 7", "OK"),
                ("GET id:a", "501"),
                ("INCR id:a", "502"),
                ("DEL id:a", "1"),
                ("GET id:a", "502"),
                ("IDGEN.INCR id:a", "503"),
                ("PEXPIREAT id:a 1", "1"),
                ("IDGEN.INCRBY id:a 2", "505"),
                ("IDGEN.NEXT id:a", "506"),
                ("IDGEN.GET id:a", "506"),
                ("MGET id:a", "506"),
                ("DECRBY id:a 100", "406"),
                ("GET id:a", "506"),
                ("INCRBY id:a -1", "505"),
                ("MGET id:a", "506"),
                ("SET id:text abc", "OK"),
                ("GET id:text", "abc"),
                ("IDGEN.CREATE id:stamp TIMESTAMP", "OK"),
                ("RPUSH id:list x", "1"),
            ],
        );
        assert_eq!(client.value("INCR id:a"), redis::Value::Int(507));
        for (command, code, cause) in [
            ("INCR id:text", "ERR", "not an integer"),
            ("INCRBY id:a x", "ERR", "not an integer"),
            ("INCRBY id:a +5", "ERR", "not an integer"),
            ("INCRBY id:a 007", "ERR", "not an integer"),
            ("IDGEN.INCRBY id:a -1", "ERR", "must not be negative"),
            ("INCRBY id:a 9223372036854775807", "ERR", "would overflow"),
            (
                "IDGEN.INCRBY id:a 9223372036854775807",
                "EXHAUSTED",
                "IDs left",
            ),
            ("INCR id:stamp", "ERR", "only a plain SEQUENCE"),
            ("INCR id:list", "WRONGTYPE", ""),
            ("GET id:list", "WRONGTYPE", ""),
            ("INCR id:a 5", "ERR", "wrong number of arguments for 'incr'"),
        ] {
            client.refuses(command, code, cause);
        }
        assert_eq!(client.stat("counters_lowered"), 5);
        assert!(
            server
                .log()
                .contains("the protected counter 'id:a' was lowered")
        );
        server.crash_and_restart();
        assert!(server.client().retry("INCR id:a").parse::<u64>().unwrap() > 507);
    });
}

#[test]
fn counters_work_in_pipelines_multi_and_scripts() {
    on_both_ledgers(|config| {
        let server = Server::start(&format!("{config}io-threads 2\nidgen.timeout-ms 60000"));
        let mut client = server.client();
        client.retry("INCR id:warm");
        (0..500).for_each(|_| client.send("INCR id:a"));
        (1..=500).for_each(|id| assert_eq!(client.receive_text(), id.to_string()));
        client.run_all(&[
            "MULTI",
            "INCR id:a",
            "INCRBY id:new 5",
            "GET id:new",
            "INCR plain",
            "GET id:none",
        ]);
        assert_eq!(client.run("EXEC"), "501 5 5 1 nil");
        let script = "EVAL \"local n for i = 1, 300 do n = redis.call('incr', KEYS[1]) redis.call('get', 'plain') end \
                      redis.call('expire', KEYS[1], 60) return {n, redis.call('get', KEYS[1])}\" 1 id:script";
        assert_eq!(
            [client.run(script), client.run(script)],
            ["300 300", "600 600"]
        );
    });
}

#[test]
fn other_keys_and_commands_behave_as_without_the_module() {
    let (listed, plain) = (
        Server::start(LISTED),
        Server::new("").without_module().started(),
    );
    let (mut clients, mut random) = (
        [listed.client(), plain.client()],
        fastrand::Rng::with_seed(1),
    );
    let commands = [
        "INCR _",
        "INCRBY _ -3",
        "INCRBY _ x",
        "GET _",
        "GET",
        "GET _ _",
        "DECR _",
        "SET _ text",
        "SET _ 5",
        "DEL _",
        "TYPE _",
        "MGET _ id:s",
        "RPUSH _ 1",
        "APPEND id:s x",
        "GET id:s",
        "GETDEL id:s",
        "GET id:none",
        "ECHO id:s",
    ];
    for _ in 0..3000 {
        let command = random
            .choice(commands)
            .unwrap()
            .replace('_', random.choice(["id", "ID:a", "xid:a", "\"\""]).unwrap());
        let [a, b] = clients.each_mut().map(|client| client.try_run(&command));
        assert_eq!(a, b, "{command}");
    }
    let [a, b] = clients.each_mut().map(|client| client.run("DEBUG DIGEST"));
    assert_eq!(a, b);
}

#[test]
fn the_modules_commands_keep_the_string_in_step() {
    on_both_ledgers(|config| {
        let server = Server::start(config);
        let mut client = server.client();
        expect(
            &mut client,
            &[
                ("IDGEN.NEXT id:a", "1"),
                ("INCR id:a", "2"),
                ("IDGEN.SEGMENT id:a 10", "3 12"),
                ("IDGEN.ADVANCE id:a 700", "OK"),
                ("MGET id:a", "700"),
                ("IDGEN.CREATE id:a SEQUENCE", "OK"),
                ("IDGEN.COUNT id:a", "12"),
                ("IDGEN.DROP id:a", "1"),
                ("EXISTS id:a", "0"),
                ("INCR id:a", "1"),
                ("IDGEN.ALTER id:a FORMAT A{seq}", "OK"),
                ("TYPE id:a", "idgen-gen"),
                ("IDGEN.NEXT id:a", "A2"),
                ("SET id:b 41", "OK"),
                ("IDGEN.DROP id:b", "1"),
                ("IDGEN.CREATE id:b SEQUENCE MAX 50 ADOPT", "OK"),
                ("TYPE id:b", "string"),
                ("INCR id:b", "42"),
                ("IDGEN.CREATE id:c SEQUENCE START 1000", "OK"),
                ("MGET id:c", "999"),
                ("INCR id:c", "1000"),
                ("SET id:d 5", "OK"),
                ("IDGEN.INCR elsewhere", "1"),
                ("TYPE elsewhere", "idgen-gen"),
            ],
        );
        client.refuses("SET id:b 51", "EXHAUSTED", "");
        client.refuses("IDGEN.CREATE id:d TIMESTAMP", "WRONGTYPE", "");
        assert_eq!(client.run("MGET id:b id:d"), "42 5");
        assert_eq!(client.stat("counters_lowered"), 0);
    });
}

#[test]
fn set_alone_makes_no_generator() {
    on_both_ledgers(|config| {
        let server = Server::start(config);
        let mut client = server.client();
        let steps = [
            ("SET id:a 90", "OK"),
            ("SET id:a 7", "OK"),
            ("GET id:a", "7"),
            ("DEL id:a", "1"),
            ("GET id:a", "nil"),
        ];
        expect(&mut client, &steps);
        assert_eq!(
            (client.stat("generators"), client.stat("counters_lowered")),
            (0, 0)
        );
    });
}

#[test]
fn patterns_pick_the_listed_keys_and_warnings_do_not_flood_the_log() {
    let server = Server::start("idgen.incr-keys \"bull:*:id *id:*\"");
    let mut client = server.client();
    for (key, is_listed) in [
        (&b"bull:mail:id"[..], true),
        (b":1:id:x", true),
        (b"{id:x}:order", true),
        (b"\xac\xed\x00\x05t\x00\x04id:x", true),
        (b"bull:mail:limiter", false),
    ] {
        client.call(&[b"INCR", key]).unwrap();
        assert_eq!(
            client.call(&[b"IDGEN.INFO", key]).is_ok(),
            is_listed,
            "{}",
            key.escape_ascii()
        );
    }
    client.run_all(&["HINCRBY id:hash a 1", "INCRBYFLOAT id:float 1"]);
    for _ in 0..100 {
        client.run_all(&["HINCRBY id:hash a 1", "DEL :1:id:x", "INCR :1:id:x"]);
    }
    assert_eq!(client.stat("counters_lowered"), 100);
    let lines = [
        "idgen does not protect HINCRBY",
        "idgen does not protect INCRBYFLOAT",
        "was lowered",
    ]
    .map(|it| server.log().matches(it).count());
    assert!(
        lines.iter().all(|count| (1..=20).contains(count)),
        "{lines:?}"
    );
    for too_much in ["a ".repeat(65), "a".repeat(257)] {
        client.refuses(
            &format!("CONFIG SET idgen.incr-keys \"{too_much}\""),
            "ERR",
            "64 patterns of 256 bytes",
        );
    }
    for pattern in ["id:*", "job:*:next"] {
        client.refuses(
            &format!("CONFIG SET idgen.incr-prefixes {pattern}"),
            "ERR",
            "incr-keys",
        );
    }
}

#[test]
fn counters_work_where_incr_has_been_renamed() {
    let mut server = Server::start(&format!("{LISTED}appendonly yes\nrename-command incr \"\""));
    expect(
        &mut server.client(),
        &[("INCR id:a", "1"), ("INCR id:a", "2")],
    );
    server.restart();
    assert_eq!(number(&mut server.client(), "MGET id:a"), 2);
}

#[test]
fn increments_from_a_primary_or_an_aof_are_replayed_as_they_were() {
    let mut pair = Pair::of(Server::start("appendonly yes"), Server::start(LISTED));
    let (mut primary, mut replica) = (pair.primary.client(), pair.replica.client());
    primary.run_all(&[
        "INCR id:a",
        "INCRBY id:a 40",
        "INCRBY id:a -1",
        "EXPIRE id:a 9000",
    ]);
    primary.wait_for_replica();
    expect(&mut replica, &[("TYPE id:a", "string"), ("GET id:a", "40")]);
    replica.refuses("INCR id:a", "READONLY", "");

    pair.primary.config += LISTED;
    pair.primary.restart();
    let mut primary = pair.primary.client();
    expect(
        &mut primary,
        &[("TYPE id:a", "string"), ("INCR id:a", "41")],
    );
    primary.wait_for_replica();
    expect(&mut replica, &[("TYPE id:a", "string"), ("GET id:a", "41")]);
    assert!(replica.number("TTL id:a") > 8000);
    pair.primary.restart();
    assert!(pair.primary.client().number("TTL id:a") > 8000);
}

#[test]
fn a_counter_in_a_cluster_is_redirected_and_survives_a_rolling_restart() {
    let database = Database::start(Backend::Postgres);
    let mut cluster = Cluster::start(&format!("{LISTED}{}", database.config()));
    cluster.primaries[1]
        .client()
        .refuses("INCR id:a", "MOVED", "");
    cluster.primaries[1]
        .client()
        .refuses("GET id:a", "MOVED", "");
    expect(
        &mut cluster.primaries[0].client(),
        &[
            ("GET id:a", "nil"),
            ("INCRBY id:a 70", "70"),
            ("GET id:a", "70"),
        ],
    );
    cluster.rolling_restart();
    assert!(
        cluster.primaries[0]
            .client()
            .retry("INCR id:a")
            .parse::<u64>()
            .unwrap()
            > 70
    );
}

/// Takes a prefix away as users of release 1.1 had to: a script raises each string in the same transaction. That way
/// must keep working.
fn switch_off_by_script(client: &mut Client) {
    let script = "for _, key in ipairs(KEYS) do redis.call('SET', key, redis.call('IDGEN.GET', key), 'KEEPTTL') end";
    client.run_all(&[
        "MULTI",
        "CONFIG SET idgen.incr-prefixes \"\"",
        &format!("EVAL \"{script}\" 1 id:a"),
    ]);
    assert_eq!(client.run("EXEC"), "OK nil");
}

#[test]
fn a_prefix_is_added_and_removed_under_load_one_server_at_a_time() {
    on_both_ledgers(|config| {
        let pair = Pair::start(&format!("{config}idgen.incr-prefixes \"\""));
        let (is_over, replies) = (AtomicBool::new(false), AtomicUsize::new(0));
        let count = || {
            let (mut client, mut numbers) = (pair.primary.client(), Vec::new());
            while !is_over.load(SeqCst) {
                numbers.push(client.retry("INCR id:a"));
                replies.fetch_add(1, SeqCst);
            }
            numbers
        };
        let numbers = thread::scope(|scope| {
            let clients = [scope.spawn(count), scope.spawn(count)];
            let on = "CONFIG SET idgen.incr-prefixes id:";
            let (mut primary, mut replica) = (pair.primary.client(), pair.replica.client());
            for step in 0..40 {
                let target = replies.load(SeqCst) + 50;
                wait_until("the clients go on", || {
                    replies.load(SeqCst) > target || clients.iter().any(|it| it.is_finished())
                });
                match step % 4 {
                    0 => _ = replica.run(on),
                    1 => _ = primary.run(on),
                    2 if step % 8 == 2 => switch_off_by_script(&mut primary),
                    2 => _ = primary.run("CONFIG SET idgen.incr-prefixes \"\""),
                    _ => _ = replica.run("CONFIG SET idgen.incr-prefixes \"\""),
                }
            }
            is_over.store(true, SeqCst);
            clients.map(|client| client.join().unwrap()).concat()
        });
        assert_eq!(numbers.iter().collect::<HashSet<_>>().len(), numbers.len());
        pair.primary.client().wait_for_replica();
        assert_eq!(
            pair.replica.client().run("GET id:a"),
            pair.primary.client().run("GET id:a")
        );
    });
}

#[test]
fn a_counter_goes_with_its_slot() {
    let database = Database::start(Backend::Postgres);
    let link = Proxy::to(database.port);
    let url = database.url_at(link.port);
    let cluster = Cluster::start(&format!(
        "{LISTED}idgen.timeout-ms 60000\nidgen.ledger-url {url}"
    ));
    let [from, to, _] = &cluster.primaries;
    let (mut source, mut target, mut blocked) = (from.client(), to.client(), from.client());
    source.run_all(&["IDGEN.CREATE id:{s}a SEQUENCE RESERVE 0", "INCR id:{s}a"]);
    let slot = source.run("CLUSTER KEYSLOT s");
    target.run(&format!(
        "CLUSTER SETSLOT {slot} IMPORTING {}",
        from.cluster_id()
    ));
    source.run(&format!(
        "CLUSTER SETSLOT {slot} MIGRATING {}",
        to.cluster_id()
    ));
    for (command, reply) in [
        ("INCR id:{s}new", "1"),
        ("SET id:{s}new 5000", "OK"),
        ("MGET id:{s}new", "5000"),
    ] {
        target.run("ASKING");
        assert_eq!(target.run(command), reply);
    }

    link.stall();
    blocked.send("INCR id:{s}a");
    source.wait_for("idgen_held_replies_now", "1");
    source.run(&format!("MIGRATE 127.0.0.1 {} id:{{s}}a 0 60000", to.port));
    link.resume();
    assert!(blocked.receive_text().contains("slot has moved"));
    assert_eq!(source.run(&format!("CLUSTER COUNTKEYSINSLOT {slot}")), "0");
    target.run("ASKING");
    assert!(target.number("INCR id:{s}a") > 1);
}
