//! Protected counters through crashes, failovers and outages.

use std::fs;

use super::{LISTED, expect, number, on_both_ledgers, with_database};
use crate::harness::{Client, Pair, Proxy, Server, wait_until};

/// Takes a block of 100 numbers as Redisson's RIdGenerator does: the block starts at what GET has read.
const BLOCK: &str = "EVAL \"local start = redis.call('get', KEYS[1]) or 0 \
                     redis.call('incrby', KEYS[1], 100) return tonumber(start)\" 1 id:a";

#[test]
fn a_set_that_raises_reaches_the_ledger_and_one_that_does_nothing_moves_nothing() {
    on_both_ledgers(|config| {
        let mut server = Server::start(config);
        let mut client = server.client();
        expect(
            &mut client,
            &[
                ("INCR id:a", "1"),
                ("SET id:a 500 NX", "nil"),
                ("INCR id:a", "2"),
            ],
        );
        client.refuses("SET id:a 600 NONSENSE", "ERR", "syntax");
        expect(
            &mut client,
            &[
                ("INCR id:a", "3"),
                ("SET id:a text", "OK"),
                ("SET id:a 900000", "OK"),
            ],
        );
        server.crash_and_restart();
        let mut client = server.client();
        assert!(number(&mut client, "INCR id:a") > 900_000);
        client.run_all(&["MULTI", "SET id:a 2000000", "DEL id:a", "EXEC"]);
        assert_eq!(number(&mut client, "INCR id:a"), 2_000_001);
    });
}

#[test]
fn get_asks_the_ledger_on_an_empty_server_and_on_a_replica_that_never_heard() {
    let (_database, config) = with_database();
    let mut pair = Pair::start(&config);
    pair.link.stall();
    assert_eq!(
        [(); 2].map(|()| number(&mut pair.primary.client(), BLOCK)),
        [0, 100]
    );
    pair.primary.wipe_and_restart();
    pair.replica.client().run("REPLICAOF NO ONE");
    assert!(number(&mut pair.primary.client(), "GET id:a") >= 200);
    pair.replica.client().wait_for("idgen_ledger_status", "ok");
    let [first, second] = [&pair.replica, &pair.primary].map(|it| number(&mut it.client(), BLOCK));
    assert!(first >= 200 && second >= first + 100, "{first} {second}");
}

#[test]
fn an_incrby_that_cannot_follow_its_get_is_refused_once() {
    let (_database, config) = with_database();
    let servers = [(); 2].map(|()| Server::start(&config));
    let [mut a, mut b] = servers.each_ref().map(Server::client);
    assert_eq!(number(&mut a, BLOCK), 0);
    assert_eq!(number(&mut b, BLOCK), 132);
    a.refuses(BLOCK, "MISCONF", "GET the counter again");
    assert_eq!(a.run(BLOCK), "264");
}

#[test]
fn an_outage_gives_misconf_and_refuses_a_set_in_place_of_incr() {
    let (mut database, config) = with_database();
    let server = Server::start(&format!("{config}idgen.timeout-ms 600000"));
    let mut client = server.client();
    expect(
        &mut client,
        &[
            ("INCR id:a", "1"),
            ("INCR id:b", "1"),
            ("SET id:text abc", "OK"),
        ],
    );
    database.kill();
    client.wait_for("idgen_ledger_status", "failing");
    for command in ["INCRBY id:a 500", "INCR id:new", "SET id:b 5000"] {
        client.refuses(command, "MISCONF", "database fails");
    }
    for command in ["IDGEN.INCRBY id:a 500", "IDGEN.SEGMENT id:a 500"] {
        client.refuses(command, "TRYAGAIN", "database fails");
    }
    client.refuses("SET id:a 2", "MISCONF", "has just been refused");
    expect(
        &mut client,
        &[
            ("GET id:a", "1"),
            ("SET id:b 2", "OK"),
            ("INCR id:b", "3"),
            ("GET id:text", "abc"),
        ],
    );
}

#[test]
fn a_set_after_a_refused_incr_is_accepted_again_after_the_timeout() {
    let server = Server::start(&format!(
        "{LISTED}idgen.on-lost-ledger hold\nidgen.timeout-ms 100"
    ));
    let mut client = server.client();
    client.refuses("INCR id:a", "MISCONF", "in doubt");
    client.refuses("GET id:a", "MISCONF", "in doubt");
    assert_eq!(client.retry("SET id:a 5"), "OK");
}

#[test]
fn a_transaction_that_is_sent_again_after_a_crash_does_not_succeed() {
    on_both_ledgers(|config| {
        let mut server = Server::start(config);
        expect(
            &mut server.client(),
            &[("INCRBY id:a 5", "5"), ("INCR id:a", "6")],
        );
        let set_in_multi = |server: &Server, number: u64| {
            let mut client = server.client();
            client.run_all(&["MULTI", &format!("SET id:a {number}")]);
            client.run("EXEC")
        };
        assert_eq!(set_in_multi(&server, 3), "OK");
        server.crash_and_restart();
        assert!(set_in_multi(&server, 6).contains("GET the counter again"));
        let last = number(&mut server.client(), "GET id:a");
        assert_eq!(set_in_multi(&server, last + 1), "OK");
    });
}

#[test]
fn a_stale_string_is_raised_after_a_load_and_after_a_promotion() {
    let mut pair = Pair::start(LISTED);
    let mut client = pair.primary.client();
    expect(
        &mut client,
        &[
            ("INCR id:a", "1"),
            ("EXPIRE id:a 9000", "1"),
            ("SAVE", "OK"),
        ],
    );
    client.wait_for_replica();
    pair.link.stall();
    assert_eq!(client.run("INCRBY id:a 9"), "10");
    assert_eq!(pair.replica.client().run("GET id:a"), "1");
    pair.replica.client().run("REPLICAOF NO ONE");
    pair.primary.crash_and_restart();
    for mut client in [pair.primary.client(), pair.replica.client()] {
        wait_until("the string is raised", || client.run("MGET id:a") == "33");
        assert!(client.number("TTL id:a") > 8000);
        assert_eq!(client.stat("counters_lowered"), 0);
    }
}

#[test]
fn an_rdb_and_an_aof_each_carry_the_high_water_mark_of_a_deleted_counter() {
    for config in ["save 1000 1", "appendonly yes"] {
        let mut server = Server::start(&format!("{LISTED}{config}"));
        expect(
            &mut server.client(),
            &[("INCRBY id:a 500", "500"), ("DEL id:a", "1")],
        );
        server.shut_down();
        fs::remove_file(server.path("idgen.ledger")).unwrap();
        server.launch();
        server.client().run("IDGEN.RESUME");
        assert!(number(&mut server.client(), "INCR id:a") > 500, "{config}");
    }
}

#[test]
fn a_blocked_set_waits_out_a_write_pause() {
    let server = Server::new(&format!("{LISTED}idgen.timeout-ms 600000"))
        .with_faulty_disk()
        .started();
    let (mut client, mut blocked) = (server.client(), server.client());
    client.run("INCR id:a");
    server.set_disk("hang");
    blocked.send("SET id:a 5000");
    client.wait_for("idgen_held_replies_now", "1");
    assert_eq!(client.run("GET id:a"), "1");
    client.run("CLIENT PAUSE 600000 WRITE");
    server.set_disk("");
    client.wait_for("idgen_ledger_queued_writes", "0");
    assert_eq!(client.run("GET id:a"), "1");
    client.run("CLIENT UNPAUSE");
    assert_eq!(
        [blocked.receive_text(), client.run("INCR id:a")],
        ["OK", "5001"]
    );
}

#[test]
fn get_does_not_wait_for_the_ledger_during_an_outage_or_a_pause() {
    let (mut database, config) = with_database();
    let mut server = Server::start(&format!("{config}save 1000 1"));
    expect(
        &mut server.client(),
        &[("INCRBY id:old 7", "7"), ("SET id:cached 5", "OK")],
    );
    server.restart();
    let mut client = server.client();
    client.wait_for("idgen_ledger_status", "ok");
    let script = "EVAL_RO \"return redis.call('get', KEYS[1])\" 1 id:old";
    let check = |client: &mut Client| {
        let replies =
            ["GET id:old", "GET id:cached", "GET id:none", script].map(|it| client.run(it));
        assert_eq!(replies, ["7", "5", "nil", "7"]);
    };
    client.run("CLIENT PAUSE 600000 WRITE");
    check(&mut client);
    client.run("CLIENT UNPAUSE");
    assert_eq!(
        (client.stat("held_replies"), client.stat("inline_waits")),
        (0, 0)
    );
    database.kill();
    client.wait_for("idgen_ledger_status", "failing");
    check(&mut client);
    assert_eq!(client.run("SET id:cached 6"), "OK");
}

#[test]
fn get_and_mget_agree_after_a_failover_with_the_sql_ledger() {
    let (_database, config) = with_database();
    let mut pair = Pair::start(&config);
    let mut client = pair.primary.client();
    expect(&mut client, &[("INCRBY id:a 7", "7")]);
    client.wait_for_replica();
    pair.primary.kill();
    let mut client = pair.replica.client();
    client.run("REPLICAOF NO ONE");
    assert_eq!(client.run("GET id:a"), "39");
    wait_until("the string is raised", || client.run("MGET id:a") == "39");
}

#[test]
fn a_tracking_client_hears_of_a_raise_after_its_first_get() {
    let (database, _) = with_database();
    let link = Proxy::to(database.port);
    let config = format!(
        "{LISTED}idgen.timeout-ms 60000\nidgen.ledger-url {}",
        database.url_at(link.port)
    );
    let mut server = Server::start(&config);
    expect(&mut server.client(), &[("INCR id:a", "1"), ("SAVE", "OK")]);
    link.delay(30);
    server.crash_and_restart();
    let (mut client, mut listener) = (server.client(), server.client());
    client.run(&format!(
        "CLIENT TRACKING on REDIRECT {}",
        listener.run("CLIENT ID")
    ));
    listener.run("SUBSCRIBE __redis__:invalidate end");
    listener.receive_text();
    assert_eq!(client.run("GET id:a"), "33");
    wait_until("the string is raised", || client.run("MGET id:a") == "33");
    client.run("PUBLISH end now");
    while listener.receive_text() != "message end now" {}
    server.client().run("INCR id:a");
    assert_eq!(listener.receive_text(), "message __redis__:invalidate id:a");
    assert_eq!(client.stat("held_replies"), 1);
}

#[test]
fn a_key_that_expires_under_a_blocked_incr_is_the_same_on_the_replica() {
    let pair = Pair::start(&format!("{LISTED}idgen.timeout-ms 60000"));
    let (mut client, mut replica) = (pair.primary.client(), pair.replica.client());
    client.run("IDGEN.CREATE id:a SEQUENCE RESERVE 0");
    for _ in 0..1500 {
        client.run_all(&["PEXPIRE id:a 1", "INCR id:a", "PERSIST id:a"]);
        client.wait_for_replica();
        assert_eq!(replica.run("MGET id:a"), client.run("MGET id:a"));
    }
}

#[test]
fn an_incr_that_waits_out_an_aborted_failover_is_still_protected() {
    let pair = Pair::start(LISTED);
    let (mut admin, mut client) = (pair.primary.client(), pair.primary.client());
    assert_eq!(client.run("INCR id:x"), "1");
    // Valkey blocks the writes of a client with this capability until the failover has ended. Other servers refuse the
    // writes at once.
    let is_blocked = client.try_run("CLIENT CAPA redirect").is_ok();
    pair.replica.while_frozen(|| {
        admin.run_all(&[
            "INCR unseen",
            &format!(
                "FAILOVER TO 127.0.0.1 {} FORCE TIMEOUT 1",
                pair.replica.port
            ),
        ]);
        admin.wait_for("master_failover_state", "failover-in-progress");
        client.send("INCR id:x");
        if is_blocked {
            admin.wait_for("blocked_clients", "1");
            admin.run("FAILOVER ABORT");
        }
        let reply = client.receive_text();
        let code = if is_blocked { "MISCONF" } else { "READONLY" };
        assert!(reply.starts_with(code), "{reply}");
    });
}

#[test]
fn wait_counts_no_replica_that_lacks_a_blocked_write() {
    let pair = Pair::start(LISTED);
    let mut client = pair.primary.client();
    wait_until("the replica has confirmed the whole stream", || {
        let offset = format!("offset={},", client.info("master_repl_offset"));
        client.info("slave0").contains(&offset) && client.info("idgen_failover") == "uncovered"
    });
    pair.link.stall();
    assert_eq!(client.run("INCR id:a"), "1");
    assert_eq!(client.run("WAIT 1 100"), "0");
}

#[test]
fn a_planned_failover_with_the_sql_ledger_leaves_no_gap_in_a_counter() {
    let (database, _) = with_database();
    // The old primary is further from the database. If the new primary did not wait, it would read the table before the
    // old primary has released its unused IDs.
    let link = Proxy::to(database.port);
    let [far, near] = [link.port, database.port]
        .map(|port| format!("{LISTED}idgen.ledger-url {}", database.url_at(port)));
    let pair = Pair::of(Server::start(&far), Server::start(&near));
    let mut client = pair.primary.client();
    assert_eq!(number(&mut client, "INCR id:a"), 1);
    link.delay(20);
    client.fail_over();
    let mut client = pair.replica.client();
    client.wait_for("idgen_ledger_status", "ok");
    expect(&mut client, &[("GET id:a", "1"), ("INCR id:a", "2")]);
}
