//! What a replica holds and serves, and what a primary waits for.

use std::fs;

use crate::harness::{Issued, KINDS, Pair, Server, create_every_kind, wait_until};

#[test]
fn a_replica_reads_and_refuses_the_rest() {
    let pair = Pair::start(&format!("{}\nappendonly yes", Pair::STRICT));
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
        replica.kill();
        let _ = fs::remove_file(replica.path("dump.rdb"));
        replica.launch();
        let mut client = replica.client();
        issued.burst(&mut client);
        issued.assert_only_incr_repeats();
        assert_eq!(client.run("IDGEN.SEGMENT gone 2"), "1 2");
        client.run("SELECT 3");
        assert!((501..1000).contains(&client.number("IDGEN.NEXT far")));
    }
}

#[test]
fn a_replica_syncs_its_ledger_before_it_acknowledges() {
    let config = format!("{}\nidgen.timeout-ms 600000", Pair::STRICT);
    let pair = Pair::of(
        Server::start(&config),
        Server::new(&config).with_faulty_disk().started(),
    );
    let (mut waiting, mut other) = (pair.primary.client(), pair.primary.client());
    pair.replica.set_disk("hang");
    waiting.send("IDGEN.SEGMENT a 5");
    other.wait_for("idgen_held_replies_now", "1");
    pair.replica.wait_until_a_sync_hangs();
    wait_until(
        "the replica has left out the acknowledgement that it sends each second",
        || {
            let link = other.info("slave0");
            link.split(',')
                .find_map(|field| field.strip_prefix("lag="))
                .unwrap()
                .parse::<u32>()
                .unwrap()
                >= 3
        },
    );
    assert_eq!(other.stat("held_replies_now"), 1);
    pair.replica.set_disk("ok");
    assert_eq!(waiting.receive_text(), "1 5");
}

#[test]
fn a_cut_off_primary_uses_its_reserve_burns_no_more_and_recovers() {
    let pair = Pair::start(&format!("{}\nidgen.timeout-ms 100", Pair::STRICT));
    let mut client = pair.primary.client();
    client.retry("IDGEN.CREATE a SEQUENCE RESERVE 20");
    let first: u64 = client.retry("IDGEN.NEXT a").parse().unwrap();
    let reserved: u64 = client.map("IDGEN.INFO a")["reserved"].parse().unwrap();
    let refusals = client.stat("refused_replicas");
    pair.link.stall();
    for id in first + 1..=reserved {
        assert_eq!(client.number("IDGEN.NEXT a"), id);
    }
    (0..100).for_each(|_| client.refuses("IDGEN.NEXT a", "TRYAGAIN", "min-replicas"));
    assert_eq!(client.stat("refused_replicas"), refusals + 100);
    pair.link.resume();
    assert!(client.retry("IDGEN.NEXT a").parse::<u64>().unwrap() <= reserved + 2);
}

#[test]
fn min_replicas_counts_replicas() {
    let primary = Server::start("idgen.min-replicas 2");
    let (mut client, replicas) = (primary.client(), [(); 2].map(|()| Server::start("")));
    for (online, replica) in replicas.iter().enumerate() {
        client.refuses(
            "IDGEN.SEGMENT a 5",
            "TRYAGAIN",
            &format!("the replicas online are {online}"),
        );
        assert_eq!(
            (client.run("EXISTS a"), client.stat("held_replies")),
            ("0".into(), 0)
        );
        replica.client().follow(primary.port);
        client.wait_for_replica();
    }
    client.wait_for("idgen_failover", "covered");
    let segment = client.retry("IDGEN.SEGMENT a 5");
    for replica in &replicas {
        let reserved: u64 = replica.client().map("IDGEN.INFO a")["reserved"]
            .parse()
            .unwrap();
        assert!(reserved >= segment.split(' ').nth(1).unwrap().parse().unwrap());
    }
}

#[test]
fn raising_min_replicas_forgets_what_was_confirmed() {
    let server = Server::start("");
    let mut client = server.client();
    client.run("IDGEN.SEGMENT a 1");
    client.run("CONFIG SET idgen.min-replicas 1");
    client.refuses("IDGEN.NEXT a", "TRYAGAIN", "min-replicas is 1");
    client.run("CONFIG SET idgen.min-replicas 0");
    assert_eq!(client.run("IDGEN.NEXT a"), "2");
}

#[test]
fn a_script_is_told_to_retry_and_loses_no_id() {
    let pair = Pair::start(Pair::STRICT);
    let mut client = pair.primary.client();
    let script = r#"EVAL "return redis.pcall('IDGEN.SEGMENT', KEYS[1], 5000)" 1 a"#;
    client.refuses(script, "TRYAGAIN", "cannot wait for replicas");
    assert_eq!(client.retry(script), "1 5000");
    client.run("MULTI");
    client.run("IDGEN.SEGMENT b 9");
    assert!(client.run("EXEC").starts_with("TRYAGAIN"));
    assert_eq!(client.run("IDGEN.SEGMENT b 9"), "1 9");
}

#[test]
fn acknowledgements_are_asked_for_and_steady_traffic_holds_nothing() {
    let pair = Pair::start(Pair::STRICT);
    let mut client = pair.primary.client();
    client.run("IDGEN.CREATE a SEQUENCE RESERVE 1000");
    client.run("IDGEN.NEXT a");
    let (held, reservations) = (client.stat("held_replies"), client.stat("reservations"));
    pair.replica.client().run("CONFIG RESETSTAT");
    for _ in 0..10 {
        client.run("IDGEN.SEGMENT a 501");
        // Replies once the reservation that the segment has started is confirmed.
        client.run("IDGEN.CREATE a SEQUENCE");
        let held_so_far = client.stat("held_replies");
        client.run("IDGEN.SEGMENT a 400");
        assert_eq!(client.stat("held_replies"), held_so_far);
    }
    assert_eq!(client.stat("reservations"), reservations + 10);
    assert!(client.stat("held_replies") <= held + 10);
    assert!(
        pair.replica
            .client()
            .info("cmdstat_replconf")
            .starts_with("calls=")
    );
}

#[test]
fn reservations_that_queue_behind_an_acknowledgement_share_one_barrier() {
    let pair = Pair::start("idgen.min-replicas 1\nidgen.timeout-ms 60000");
    let mut client = pair.primary.client();
    for name in 0..50 {
        client.run(&format!("IDGEN.SEGMENT {name} 1"));
    }
    client.wait_for_replica();
    pair.replica.client().run("CONFIG RESETSTAT");
    pair.link.stall();
    for name in 0..50 {
        client.run(&format!("IDGEN.SEGMENT {name} 20"));
    }
    assert!(client.stat("reservations") >= 100);
    pair.link.resume();
    client.run("IDGEN.SEGMENT last 1");
    let stats = pair.replica.client().info("cmdstat_idgen.barrier");
    let barriers: u32 = stats.split(['=', ',']).nth(1).unwrap().parse().unwrap();
    assert!(barriers <= 6, "{barriers}");
}

#[test]
fn an_uncovered_failover_is_logged_and_reported() {
    let primary = Server::start("");
    let mut client = primary.client();
    assert_eq!(client.info("idgen_failover"), "no_replicas");
    let pair = Pair::of(primary, Server::start(""));
    wait_until("the warning", || {
        pair.primary
            .log()
            .contains("replicas are attached and idgen.min-replicas is 0")
    });
    assert_eq!(pair.replica.client().info("idgen_failover"), "replica");
    assert_eq!(pair.replica.client().stat("generators"), KINDS.len() as u64);
    for (min_replicas, cover) in [(0, "uncovered"), (2, "too_few_replicas"), (1, "covered")] {
        client.run(&format!("CONFIG SET idgen.min-replicas {min_replicas}"));
        client.wait_for("idgen_failover", cover);
    }
    let second = Server::start("");
    second.client().follow(pair.primary.port);
    client.wait_for("idgen_failover", "partly_covered");
}

#[test]
fn a_drop_that_a_failover_lost_does_not_hide_the_generator() {
    let pair = Pair::start("");
    let (mut old, mut new) = (pair.primary.client(), pair.replica.client());
    old.run("IDGEN.SEGMENT plain 900000");
    pair.link.stall();
    old.run("IDGEN.DROP plain");
    new.run("REPLICAOF NO ONE");
    let last = new.number("IDGEN.NEXT plain");
    old.follow(pair.replica.port);
    old.run("REPLICAOF NO ONE");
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
    pair.replica.client().run("REPLICAOF NO ONE");
    assert_eq!(pair.replica.client().run("IDGEN.NEXT plain"), "70");
}

#[test]
fn a_diskless_load_keeps_each_name_in_its_database_and_serves_reads() {
    let config = "repl-diskless-sync yes\nrepl-diskless-load swapdb\nrepl-backlog-size 16kb\nrdbcompression no";
    let (primary, replica) = (Server::start(config), Server::start(config));
    let (mut client, mut reader) = (primary.client(), replica.client());
    reader.follow(primary.port);
    client.run_all(&["SELECT 3", "IDGEN.SEGMENT far 100"]);
    client.wait_for_replica();
    reader.run("SELECT 3");
    reader.run("CONFIG SET key-load-delay 100000 loading-process-events-interval-bytes 1024");
    // The replica misses more than the backlog holds, and so loads while it serves its old data.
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
    reader.run("REPLICAOF NO ONE");
    assert_eq!(reader.stat("generators"), 1);
    assert!((last + 1..1000).contains(&reader.number("IDGEN.NEXT far")));
}
