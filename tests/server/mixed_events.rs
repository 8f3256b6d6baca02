//! Commands on keys, crashes and clocks, in combinations that are easy to get wrong.

use std::fs;

use crate::harness::{Issued, KINDS, Pair, Server, create_every_kind, unix};

fn issue_from_every_kind(server: Server) -> (Server, Issued) {
    let mut issued = Issued::default();
    create_every_kind(&mut server.client());
    issued.burst(&mut server.client());
    (server, issued)
}

fn migrate(from: &Server, to: &Server, name: &str) {
    assert_eq!(
        from.client()
            .run(&format!("MIGRATE 127.0.0.1 {} {name} 0 60000", to.port)),
        "OK"
    );
}

#[test]
fn evicted_generators_reach_a_new_replica_and_survive_its_promotion() {
    let (primary, mut issued) =
        issue_from_every_kind(Server::start("maxmemory-policy allkeys-random"));
    primary
        .client()
        .run_all(&["CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0"]);
    assert_eq!(primary.client().run("DBSIZE"), "0");
    let replica = Server::start("");
    replica.client().follow(primary.port);
    primary.client().wait_for("idgen_failover", "uncovered");
    primary.client().fail_over();
    issued.burst(&mut replica.client());
    issued.assert_only_incr_repeats();
}

#[test]
fn no_id_repeats_after_a_migrate_from_an_old_snapshot_and_a_crash_of_the_target() {
    let (mut source, mut issued) = issue_from_every_kind(Server::start(""));
    source.client().run("SAVE");
    (0..20).for_each(|_| issued.burst(&mut source.client()));
    source.crash_and_restart();
    let mut target = Server::start("");
    KINDS
        .iter()
        .for_each(|(name, _)| migrate(&source, &target, name));
    target.crash_and_restart();
    issued.burst(&mut target.client());
    issued.assert_only_incr_repeats();
}

#[test]
fn restore_replies_only_after_the_sync() {
    let source = Server::start("");
    source.client().run("IDGEN.SEGMENT a 5");
    for config in ["", "io-threads 2"] {
        let mut target = Server::new(&format!("idgen.timeout-ms 600000\n{config}"))
            .with_faulty_disk()
            .started();
        let mut client = target.client();
        target.set_disk("hang");
        client.send_words(&[b"RESTORE", b"a", b"0", &source.client().dump("a")]);
        target.wait_until_a_sync_hangs();
        target.kill();
        assert!(client.receive_text().starts_with("DISCONNECTED"));
    }
}

#[test]
fn a_rename_over_a_generator_in_use_raises_it_or_causes_a_conflict() {
    let mut server = Server::start("");
    let mut client = server.client();
    client.run_all(&[
        "IDGEN.SEGMENT order 500",
        "IDGEN.SEGMENT tmp 5",
        "RENAME tmp order",
    ]);
    assert!(client.number("IDGEN.NEXT order") > 500);
    client.run("IDGEN.SEGMENT high 9000");
    client.run("RENAME high order");
    assert!(client.number("IDGEN.NEXT order") > 9000);

    client.run("IDGEN.CREATE even SEQUENCE START 2 INCREMENT 2 RESERVE 0");
    client.run("IDGEN.SEGMENT even 50000");
    client.run("RENAME even order");
    client.refuses("IDGEN.SEGMENT order 5", "ERR", "two definitions");
    server.restart();
    let mut client = server.client();
    for command in ["NEXT order", "CREATE order SEQUENCE", "ADVANCE order 5"] {
        client.refuses(&format!("IDGEN.{command}"), "ERR", "two definitions");
    }
    assert!(
        client.map("IDGEN.INFO order")["conflicts"]
            .ends_with("INCREMENT 2 MAX 9223372036854775807 TZ UTC reserved 100000")
    );
    client.run("IDGEN.REPAIR order AFTER 100000 SEQUENCE");
    assert_eq!(client.run("IDGEN.NEXT order"), "100001");
}

#[test]
fn no_id_repeats_after_renaming_away_and_back_and_two_swapdbs() {
    let (server, mut issued) = issue_from_every_kind(Server::start(""));
    let mut client = server.client();
    KINDS
        .iter()
        .for_each(|(name, _)| _ = client.run(&format!("RENAME {name} away-{name}")));
    issued.burst(&mut client);
    KINDS
        .iter()
        .for_each(|(name, _)| _ = client.run(&format!("RENAME away-{name} {name}")));
    for _ in 0..2 {
        issued.burst(&mut client);
        client.run("SWAPDB 0 1");
    }
    client.run("DEBUG RELOAD");
    issued.burst(&mut client);
    issued.assert_only_incr_repeats();
}

#[test]
fn a_recreated_generator_goes_on_when_the_aof_loses_the_create_or_the_drop() {
    let mut server = Server::start("appendonly yes");
    let mut client = server.client();
    client.run("IDGEN.SEGMENT a 90000");
    let before_drop = server.aof_bytes();
    client.run("IDGEN.DROP a");
    let after_drop = server.aof_bytes();
    client.run("IDGEN.CREATE a SEQUENCE RESERVE 0");
    client.run("IDGEN.SEGMENT a 10");
    for (kept_bytes, next) in [(after_drop, "11"), (before_drop, "12")] {
        server.kill();
        server.cut_aof_to(kept_bytes);
        server.launch();
        assert_eq!(server.client().run("IDGEN.NEXT a"), next);
    }
}

#[test]
fn a_generator_can_migrate_to_a_server_that_has_dropped_one_of_the_same_key() {
    let (a, b) = (Server::start(""), Server::start(""));
    a.client().run("IDGEN.NEXT name");
    a.client().run("IDGEN.DROP name");
    b.client().run("IDGEN.CREATE name SEQUENCE RESERVE 0");
    b.client().run("IDGEN.SEGMENT name 10");
    migrate(&b, &a, "name");
    assert_eq!(a.client().run("IDGEN.NEXT name"), "11");

    a.client().run("IDGEN.DROP name");
    a.client()
        .run("IDGEN.CREATE name SEQUENCE START 500 RESERVE 0");
    migrate(&a, &b, "name");
    assert_eq!(b.client().run("IDGEN.NEXT name"), "500");
}

#[test]
fn no_id_repeats_when_a_replica_restarts_cleanly_as_a_primary() {
    let (mut pair, mut issued) = (Pair::start(""), Issued::default());
    issued.burst(&mut pair.primary.client());
    pair.primary.client().wait_for_replica();
    pair.replica.restart();
    pair.replica.client().run("IDGEN.RESUME");
    issued.burst(&mut pair.replica.client());
    issued.assert_unique();
}

#[test]
fn a_replica_with_a_copy_of_the_primarys_ledger_does_not_take_its_released_ids() {
    for crashes in [false, true] {
        let mut primary = Server::start("");
        primary.client().run("IDGEN.CREATE a SEQUENCE RESERVE 1000");
        primary.client().run("IDGEN.NEXT a");
        primary.shut_down();
        let mut replica = Server::new(&format!("replicaof 127.0.0.1 {}", primary.port));
        fs::copy(primary.path("idgen.ledger"), replica.path("idgen.ledger")).unwrap();
        replica.launch();
        if crashes {
            replica.config += "replicaof no one";
            replica.crash_and_restart();
        }
        replica.client().promote_and_resume();
        assert_eq!(replica.client().run("IDGEN.NEXT a"), "1002");
        primary.launch();
        assert_eq!(primary.client().run("IDGEN.NEXT a"), "2");
    }
}

#[test]
fn a_script_goes_ahead_of_blocked_calls_and_del_does_not_disturb_them() {
    let mut server = Server::new("idgen.timeout-ms 600000")
        .with_faulty_disk()
        .started();
    let [mut first, mut second, mut script] = [(); 3].map(|()| server.client());
    server.set_disk("hang");
    first.send("IDGEN.SEGMENT a 5");
    second.wait_for("idgen_held_replies_now", "1");
    second.run("DEL a");
    second.send("IDGEN.NEXT a");
    script.wait_for("idgen_held_replies_now", "2");
    script.send(r#"EVAL "return redis.call('IDGEN.SEGMENT', KEYS[1], 5000)" 1 a"#);
    server.set_disk("ok");
    assert_eq!(
        [first, second, script].map(|mut client| client.receive_text()),
        ["5001 5005", "5006", "1 5000"]
    );
    server.crash_and_restart();
    assert!(server.client().number("IDGEN.NEXT a") > 5006);
}

#[test]
fn no_id_repeats_after_a_crash_past_midnight_with_the_clock_set_back() {
    let (mut server, mut issued) =
        issue_from_every_kind(Server::new("").with_clock("2026-12-25T23:59:57Z").started());
    server.set_clock("2026-12-26T00:00:00Z");
    issued.burst(&mut server.client());
    server.kill();
    server.set_clock("2026-12-25T23:59:58Z");
    server.launch();
    issued.burst(&mut server.client());
    issued.assert_only_incr_repeats();
    assert!(
        server
            .client()
            .run("IDGEN.NEXT daily")
            .starts_with("ORD20261226-")
    );
}

#[test]
fn after_a_start_in_the_last_second_of_a_day_timestamps_begin_on_the_next_day() {
    let mut server = Server::new("").with_clock("2026-12-25T12:00:00Z").started();
    server.client().run("IDGEN.NEXT a COUNT 7");
    server.shut_down();
    server.set_clock("2026-12-25T23:59:59Z");
    server.launch();
    let id = server.client().number("IDGEN.NEXT a");
    assert!((id >> 32) as i64 + 1_640_995_200 >= unix("2026-12-26T00:00:00Z"));
    server.set_clock("2026-12-26T00:00:05Z");
    assert_eq!(
        [id as u32, server.client().number("IDGEN.NEXT a") as u32],
        [1, 2]
    );
}

#[test]
fn advance_takes_a_future_time_a_higher_node_and_a_number_off_the_increment() {
    let mut server = Server::new("idgen.node-id 1")
        .with_clock("2026-12-25T12:00:00Z")
        .started();
    let mut client = server.client();
    create_every_kind(&mut client);
    client.run("IDGEN.CREATE tens SEQUENCE START 3 INCREMENT 10");
    let mut targets = Vec::new();
    for name in ["stamp", "stamp-node", "flake", "flake-js"] {
        let node = if name == "stamp" { 0 } else { 15 };
        let high_node = client.number(&format!("IDGEN.NEXT {name} NODE {node}")) + 500;
        client.run(&format!("IDGEN.ADVANCE {name} {high_node}"));
        assert!(
            client.number(&format!("IDGEN.NEXT {name}")) > high_node,
            "{name}"
        );
        let bounds = client.run(&format!(
            "IDGEN.BOUNDS {name} 2027-03-01 2027-03-01T10:00:00Z"
        ));
        targets.push((
            name,
            bounds.split(' ').nth(1).unwrap().parse::<u64>().unwrap(),
        ));
    }
    targets
        .iter()
        .for_each(|(name, id)| _ = client.run(&format!("IDGEN.ADVANCE {name} {id}")));
    for line in [
        "tens 47",
        "prefixed 990000000000000500",
        "daily ORD20270301-000000000009",
        "daily ORD20261225-000000000777",
    ] {
        client.run(&format!("IDGEN.ADVANCE {line}"));
    }
    server.crash_and_restart();
    let mut client = server.client();
    assert!(
        targets
            .iter()
            .all(|(name, id)| client.number(&format!("IDGEN.NEXT {name}")) > *id)
    );
    let ids = ["tens", "prefixed", "daily"].map(|name| client.run(&format!("IDGEN.NEXT {name}")));
    assert_eq!(
        ids,
        ["53", "010000000000000501", "ORD20270301-000000000010"]
    );
}

#[test]
fn a_retried_advance_is_ok_only_once_it_is_confirmed() {
    let mut server = Server::new("idgen.timeout-ms 100")
        .with_faulty_disk()
        .started();
    let mut client = server.client();
    client.retry("IDGEN.CREATE plain SEQUENCE");
    server.set_disk("hang");
    (0..3).for_each(|_| client.refuses("IDGEN.ADVANCE plain 5000", "TRYAGAIN", "has not synced"));
    server.set_disk("ok");
    assert_eq!(client.retry("IDGEN.ADVANCE plain 5000"), "OK");
    server.crash_and_restart();
    assert_eq!(server.client().retry("IDGEN.NEXT plain"), "5001");
}

#[test]
fn a_drop_does_not_reach_a_value_that_swapdb_has_moved() {
    let pair = Pair::start("");
    let mut client = pair.primary.client();
    client.run_all(&[
        "IDGEN.SEGMENT a 500",
        "SWAPDB 0 1",
        "IDGEN.DROP a",
        "SELECT 1",
    ]);
    client.wait_for_replica();
    pair.link.stall();
    let mut replica = pair.replica.client();
    replica.promote_and_resume();
    replica.run("SELECT 1");
    for client in [&mut client, &mut replica] {
        assert!((501..1000).contains(&client.number("IDGEN.NEXT a")));
    }
}

#[test]
fn another_servers_drop_does_not_lower_a_high_water_mark() {
    let (a, b) = (Server::start(""), Server::start(""));
    let (mut a, mut b) = (a.client(), b.client());
    a.run("IDGEN.SEGMENT k 1");
    b.restore("k", &a.dump("k")).unwrap();
    b.run("IDGEN.SEGMENT k 500");
    let last = b.number("IDGEN.NEXT k");
    a.run_all(&["IDGEN.DROP k", "IDGEN.SEGMENT k 1"]);
    b.restore("k", &a.dump("k")).unwrap();
    assert!((last + 1..1000).contains(&b.number("IDGEN.NEXT k")));
}

#[test]
fn a_migration_of_many_generators_shares_its_syncs() {
    let [source, target] = [(); 2].map(|()| {
        Server::new("idgen.timeout-ms 60000")
            .with_faulty_disk()
            .started()
    });
    let mut client = source.client();
    client.run(r#"EVAL "for i = 1, 300 do redis.call('IDGEN.SEGMENT', 'n' .. i, 9) end" 0"#);
    client.wait_for("idgen_count_lag_ms", "0");
    client.wait_for("idgen_ledger_queued_writes", "0");
    let commits = client.stat("ledger_commits");
    [&source, &target]
        .iter()
        .for_each(|server| server.set_disk("slow"));
    let keys: String = (1..=300).map(|index| format!(" n{index}")).collect();
    client.run(&format!(
        "MIGRATE 127.0.0.1 {} \"\" 0 60000 KEYS{keys}",
        target.port
    ));
    assert_eq!(client.stat("ledger_commits"), commits);
    assert!(target.client().stat("ledger_commits") < 30);
    assert_eq!(target.client().stat("ledger_queued_writes"), 0);
}
