//! What a replica stores, and which commands it answers.

use std::fs;

use crate::harness::{Issued, Pair, Server, create_every_kind};

#[test]
fn a_replica_answers_reads_and_refuses_the_rest() {
    let pair = Pair::start("appendonly yes");
    let (mut primary, mut replica) = (pair.primary.client(), pair.replica.client());
    primary.run("SET adopted 41");
    primary.run("IDGEN.CREATE adopted SEQUENCE ADOPT");
    Issued::default().burst(&mut primary);
    primary.run("IDGEN.DROP flake");
    primary.wait_for_replica();
    assert_eq!(replica.run("DEBUG DIGEST"), primary.run("DEBUG DIGEST"));
    assert_eq!(replica.map("IDGEN.INFO adopted")["reserved"], "41");
    assert_eq!(replica.run("IDGEN.DECODE plain 5"), "seq 5");
    assert!((1..=96).contains(&replica.number("IDGEN.COUNT plain")));
    assert_eq!(
        replica.run("IDGEN.BOUNDS stamp 0 1640995200"),
        "0 4294967295"
    );
    for read_only in ["yes", "no"] {
        replica.run(&format!("CONFIG SET replica-read-only {read_only}"));
        for command in [
            "NEXT plain",
            "NEXT new",
            "SEGMENT plain 5",
            "CREATE new SEQUENCE",
            "ADVANCE plain 999",
            "DROP plain",
        ] {
            replica.refuses(&format!("IDGEN.{command}"), "READONLY", "replica");
        }
    }
}

#[test]
fn a_refused_call_replicates_nothing() {
    let pair = Pair::start("repl-ping-replica-period 3600");
    let mut client = pair.primary.client();
    let offset = client.info("master_repl_offset");
    client.refuses("IDGEN.NEXT new NODE 5", "ERR", "node");
    client.refuses(
        "IDGEN.CREATE plain TIMESTAMP RESERVE 5",
        "ERR",
        "another definition",
    );
    assert_eq!(client.run("IDGEN.CREATE plain SEQUENCE"), "OK");
    assert_eq!(client.info("master_repl_offset"), offset);
}

#[test]
fn a_full_sync_carries_everything_into_the_replicas_ledger() {
    for config in [
        "repl-diskless-sync no",
        "repl-diskless-sync yes",
        "repl-diskless-sync yes\nrepl-diskless-load swapdb",
    ] {
        let (primary, mut replica) = (Server::start(config), Server::start(config));
        let (mut client, mut issued) = (primary.client(), Issued::default());
        create_every_kind(&mut client);
        issued.burst(&mut client);
        client.run("IDGEN.SEGMENT gone 500");
        replica
            .client()
            .restore("gone", &client.dump("gone"))
            .unwrap();
        client.run_all(&[
            "IDGEN.DROP gone",
            "DEL plain stamp",
            "SET daily text",
            "SELECT 3",
            "IDGEN.SEGMENT far 500",
            "FLUSHDB",
        ]);
        replica.client().follow(primary.port);
        // The hashed tombstone of the dropped generator arrives only after the full sync.
        replica.client().wait_for("idgen_dropped_names", "1");
        replica.client().wait_for("idgen_ledger_queued_writes", "0");
        replica.kill();
        let _ = fs::remove_file(replica.path("dump.rdb"));
        replica.launch();
        let mut client = replica.client();
        client.run("IDGEN.RESUME");
        issued.burst(&mut client);
        issued.assert_only_incr_repeats();
        assert_eq!(client.run("IDGEN.SEGMENT gone 2"), "1 2");
        client.run("SELECT 3");
        assert!((501..1000).contains(&client.number("IDGEN.NEXT far")));
    }
}

#[test]
fn a_drop_that_a_failover_lost_does_not_hide_the_generator() {
    let pair = Pair::start("");
    let (mut old, mut new) = (pair.primary.client(), pair.replica.client());
    old.run("IDGEN.SEGMENT plain 900000");
    pair.link.stall();
    old.run("IDGEN.DROP plain");
    new.promote_and_resume();
    let last = new.number("IDGEN.NEXT plain");
    old.follow(pair.replica.port);
    old.promote_and_resume();
    assert!((last + 1..10_000_000).contains(&old.number("IDGEN.NEXT plain")));
}

#[test]
fn a_replica_that_replays_a_drop_ends_up_with_the_successor() {
    let mut pair = Pair::start("");
    let mut client = pair.primary.client();
    pair.replica.client().run("SAVE");
    client.run_all(&[
        "IDGEN.NEXT plain",
        "IDGEN.DROP plain",
        "IDGEN.CREATE plain SEQUENCE START 70",
    ]);
    client.wait_for_replica();
    pair.replica
        .client()
        .wait_for("idgen_ledger_queued_writes", "0");
    pair.replica.config += &format!("replicaof 127.0.0.1 {}", pair.primary.port);
    pair.replica.crash_and_restart();
    client.wait_for("sync_partial_ok", "1");
    client.wait_for_replica();
    pair.replica.client().promote_and_resume();
    assert_eq!(pair.replica.client().run("IDGEN.NEXT plain"), "70");
}

#[test]
fn a_diskless_load_keeps_each_generator_in_its_database_and_answers_reads() {
    let config = "repl-diskless-sync yes\nrepl-diskless-load swapdb\nrepl-backlog-size 16kb\nrdbcompression no";
    let (primary, replica) = (Server::start(config), Server::start(config));
    let (mut client, mut reader) = (primary.client(), replica.client());
    reader.follow(primary.port);
    client.run_all(&["SELECT 3", "IDGEN.SEGMENT far 100"]);
    client.wait_for_replica();
    reader.run("SELECT 3");
    reader.run("CONFIG SET key-load-delay 100000 loading-process-events-interval-bytes 1024");
    // The replica misses more than the backlog holds. So it needs a full sync, and answers reads from its old data
    // while it loads.
    client.run_all(&[
        "DEBUG POPULATE 1000 filler 1024",
        "MULTI",
        "CLIENT KILL TYPE replica",
    ]);
    (0..20).for_each(|_| _ = client.run(&format!("SET large {}", "x".repeat(100_000))));
    client.run("EXEC");
    let last = client.number("IDGEN.NEXT far");
    reader.wait_for("async_loading", "1");
    reader.run("CONFIG SET key-load-delay 2000");
    while reader.info("async_loading") == "1" {
        reader.run_all(&["IDGEN.INFO far", "IDGEN.DECODE far 5", "DUMP far"]);
    }
    reader.wait_for("master_link_status", "up");
    client.run("FLUSHALL");
    client.wait_for_replica();
    reader.promote_and_resume();
    assert_eq!(reader.stat("generators"), 1);
    assert!((last + 1..1000).contains(&reader.number("IDGEN.NEXT far")));
}

#[test]
fn a_primary_never_waits_for_a_replica() {
    let pair = Pair::start("");
    pair.link.stall();
    let mut client = pair.primary.client();
    assert_eq!(client.run("IDGEN.SEGMENT plain 5000"), "1 5000");
    let script = r#"EVAL "return redis.call('IDGEN.SEGMENT', KEYS[1], 5000)" 1 plain"#;
    assert_eq!(client.run(script), "5001 10000");
}
