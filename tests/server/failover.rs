//! Promotions of replicas with local ledgers: by hand, by FAILOVER and by Sentinel.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use crate::harness::{
    Client, Issued, Load, Pair, Proxy, Server, Watched, create_every_kind, module_path, wait_until,
};

const PROMOTED: &str = "it was promoted";

/// A pair whose link is stalled. The replica knows that `plain` is reserved up to 33, but the primary has gone on to
/// 1001. The replica has never heard of the generator `unseen`.
fn pair_with_lagging_replica(config: &str) -> Pair {
    let pair = Pair::start(config);
    let mut client = pair.primary.client();
    client.run("IDGEN.NEXT plain");
    client.wait_for_replica();
    pair.link.stall();
    client.run_all(&["IDGEN.SEGMENT plain 1000", "IDGEN.SEGMENT unseen 5"]);
    pair
}

#[test]
fn a_promoted_replica_refuses_every_generator_until_resume() {
    let mut pair = pair_with_lagging_replica("");
    pair.primary.kill();
    (pair.replica.client()).refuses("IDGEN.RESUME", "READONLY", "replica");
    pair.replica.client().run("REPLICAOF NO ONE");
    pair.replica.assert_in_doubt(PROMOTED);
    pair.replica.crash_and_restart();
    pair.replica.assert_in_doubt(PROMOTED);
    let mut client = pair.replica.client();
    assert_eq!(client.map("IDGEN.INFO plain")["reserved"], "33");
    client.run("IDGEN.RESUME SKIP 2000");
    assert_eq!(client.run("IDGEN.NEXT plain"), "2034");
}

#[test]
fn a_careless_resume_repeats_ids() {
    let pair = pair_with_lagging_replica("");
    pair.replica.client().promote_and_resume();
    assert_eq!(pair.replica.client().run("IDGEN.NEXT plain"), "34");
}

#[test]
fn a_replica_that_starts_as_a_primary_or_has_never_synced_is_in_doubt() {
    let mut pair = pair_with_lagging_replica("");
    pair.replica.restart();
    pair.replica.assert_in_doubt(PROMOTED);
    let never_synced = Server::start(&format!("replicaof 127.0.0.1 {}", pair.link.port));
    never_synced.client().run("REPLICAOF NO ONE");
    never_synced.assert_in_doubt(PROMOTED);
}

#[test]
fn a_chained_replica_is_in_doubt_and_gets_no_authority_from_the_middle_one() {
    let (pair, last) = (Pair::start(""), Server::start(""));
    last.client().follow(pair.replica.port);
    // After the reconnect the primary sends a record sync, which the middle replica passes on to the last one.
    pair.primary.client().run("CLIENT KILL TYPE replica");
    pair.primary.client().wait_for("sync_partial_ok", "1");
    pair.primary.client().wait_for_replica();
    pair.replica.client().run("REPLICAOF NO ONE");
    wait_until("the last replica follows the new primary", || {
        last.client().info("master_replid") == pair.replica.client().info("master_replid")
    });
    pair.replica.client().fail_over();
    last.assert_in_doubt(PROMOTED);
}

#[test]
fn failover_hands_over_back_and_forth_under_load() {
    let servers = [(); 3].map(|()| Server::start(""));
    servers[1..]
        .iter()
        .for_each(|it| it.client().follow(servers[0].port));
    create_every_kind(&mut servers[0].client());
    let ports = servers.each_ref().map(|server| server.port);
    let load = Load::default().on(&ports).on(&ports);
    for round in 0..6 {
        let [old, new, other] = [0, 1, 2].map(|it| &servers[(round + it) % 3]);
        load.wait_for_successes(old.port);
        let mut client = old.client();
        client.wait_for("idgen_failover", "uncovered");
        client.run(&format!("FAILOVER TO 127.0.0.1 {}", new.port));
        client.wait_for("master_link_status", "up");
        assert_eq!(new.client().stat("in_doubt"), 0);
        other.client().follow(new.port);
        new.client().wait_for("connected_slaves", "2");
    }
    load.wait_for_successes(ports[0]);
    load.finish().assert_unique();
    assert!(
        servers
            .iter()
            .all(|it| !it.log().contains("this server is in doubt"))
    );
}

#[test]
fn authority_stays_with_the_new_primary_over_a_crash_of_both() {
    let mut servers = [(); 2].map(|()| Server::start("appendonly yes"));
    let [old, new] = &mut servers;
    new.client().follow(old.port);
    old.client().run("IDGEN.SEGMENT plain 100");
    old.client().wait_for("idgen_failover", "uncovered");
    old.client().fail_over();
    new.client().wait_for_aof();
    for server in [&mut *old, &mut *new] {
        server.crash_and_restart();
    }
    old.assert_in_doubt("in doubt");
    assert!(new.client().number("IDGEN.NEXT plain") > 100);
}

#[test]
fn a_forced_failover_that_leaves_the_replica_behind_ends_in_doubt() {
    let pair = pair_with_lagging_replica("");
    let force = format!(
        "FAILOVER TO 127.0.0.1 {} FORCE TIMEOUT 50",
        pair.replica.port
    );
    pair.primary.client().run(&force);
    pair.replica.client().wait_for("role", "master");
    pair.replica.assert_in_doubt(PROMOTED);
}

#[test]
fn a_psync_failover_that_the_server_has_refused_hands_over_no_authority() {
    let pair = Pair::start("repl-ping-replica-period 3600");
    let mut client = pair.replica.client();
    client.run("ACL SETUSER default -psync");
    let offset: u64 = client.info("slave_repl_offset").parse().unwrap();
    let psync = format!(
        "PSYNC {} {} FAILOVER",
        client.info("master_replid"),
        offset + 1
    );
    client.send(&psync);
    client.send("REPLICAOF NO ONE");
    assert!(client.receive_text().starts_with("NOPERM"));
    assert_eq!(client.receive_text(), "OK");
    pair.replica.assert_in_doubt(PROMOTED);
}

#[test]
fn a_primary_that_cannot_write_its_demotion_to_the_ledger_aborts_the_failover() {
    let primary = Server::new("idgen.timeout-ms 100")
        .with_faulty_disk()
        .started();
    let pair = Pair::of(primary, Server::start(""));
    pair.primary.set_disk("hang");
    pair.primary.client().run("FAILOVER");
    pair.primary.wait_for_log("FAILOVER is aborted");
    pair.primary
        .client()
        .wait_for("master_failover_state", "no-failover");
    assert_eq!(pair.primary.client().info("role"), "master");
    assert_eq!(pair.replica.client().info("role"), "slave");
}

#[test]
fn a_replica_that_has_missed_a_record_gets_no_authority() {
    let mut pair = Pair::start("");
    let mut client = pair.primary.client();
    // A later release could send such a record, in a format that this release cannot read.
    let later: [&[u8]; 5] = [
        b"DEBUG",
        b"REPLICATE",
        b"IDGEN.SYNC",
        b"plain",
        b"\x09later",
    ];
    client.call(&later).unwrap();
    client.fail_over();
    pair.replica.assert_in_doubt(PROMOTED);
    // The server has logged the refused record as CRITICAL, and the harness fails any test with such a log.
    pair.replica.kill();
    fs::remove_file(pair.replica.path("log")).unwrap();
}

#[test]
fn a_partial_resync_is_followed_by_all_that_the_ledger_knows() {
    let config = "repl-ping-replica-period 3600";
    let (mut pair, mut issued) = (Pair::start(config), Issued::default());
    let mut client = pair.primary.client();
    client.run("SAVE");
    pair.link.stall_forever();
    issued.burst(&mut client);
    pair.primary.crash_and_restart();
    pair.replica.client().follow(pair.primary.port);
    let mut client = pair.primary.client();
    client.wait_for("idgen_failover", "uncovered");
    assert_eq!(client.info("sync_partial_ok"), "1");
    client.fail_over();
    issued.burst(&mut pair.replica.client());
    issued.assert_only_incr_repeats();
}

#[test]
fn a_server_in_doubt_gets_authority_back_from_its_former_replica() {
    let (mut pair, mut issued) = (Pair::start(""), Issued::default());
    issued.burst(&mut pair.primary.client());
    pair.primary.client().wait_for_replica();
    pair.primary.config += "idgen.on-lost-ledger hold";
    pair.link.stall_forever();
    pair.primary.wipe_and_restart();
    pair.primary.assert_in_doubt("found no ledger");
    pair.replica.client().promote_and_resume();
    pair.primary.client().follow(pair.replica.port);
    pair.replica
        .client()
        .wait_for("idgen_failover", "uncovered");
    pair.replica.client().fail_over();
    issued.burst(&mut pair.primary.client());
    issued.assert_unique();
}

#[test]
fn a_primary_that_restarts_empty_loses_nothing_that_its_ledger_has() {
    let (mut pair, mut issued) = (Pair::start(""), Issued::default());
    issued.burst(&mut pair.primary.client());
    pair.primary.kill();
    let _ = fs::remove_file(pair.primary.path("dump.rdb"));
    pair.primary.launch();
    issued.burst(&mut pair.primary.client());
    pair.primary
        .client()
        .wait_for("idgen_failover", "uncovered");
    pair.primary.client().fail_over();
    assert_eq!(pair.replica.client().run("EXISTS replica-marker"), "0");
    issued.burst(&mut pair.replica.client());
    issued.assert_only_incr_repeats();
}

#[test]
fn no_id_repeats_over_a_failover_between_servers_whose_clocks_differ() {
    let (late, early) = ("2026-12-26T00:00:10Z", "2026-12-25T23:50:00Z");
    for clocks in [[late, early], [early, late]] {
        let [primary, replica] = clocks.map(|time| Server::new("").with_clock(time).started());
        let (pair, mut issued) = (Pair::of(primary, replica), Issued::default());
        issued.burst(&mut pair.primary.client());
        pair.primary.client().fail_over();
        issued.burst(&mut pair.replica.client());
        issued.assert_unique();
    }
}

#[test]
fn loading_the_module_on_a_running_pair_needs_no_resume() {
    let [primary, replica] = [(); 2].map(|()| Server::new("").without_module().started());
    primary.client().run("SET other 1");
    replica.client().follow(primary.port);
    for server in [&replica, &primary] {
        (server.client()).run(&format!("MODULE LOAD {}", module_path().display()));
    }
    assert_eq!(primary.client().run("IDGEN.SEGMENT a 5"), "1 5");
    primary.client().wait_for("idgen_failover", "uncovered");
    primary.client().fail_over();
    assert_eq!(replica.client().run("IDGEN.NEXT a"), "38");
}

#[test]
fn the_status_and_the_log_say_what_a_failover_would_do() {
    let primary = Server::start("");
    let mut client = primary.client();
    // A tool such as `redis-cli --replica` reads the stream too, but must not count as a replica.
    let mut tool = TcpStream::connect(("127.0.0.1", primary.port)).unwrap();
    tool.write_all(b"SYNC\r\n").unwrap();
    tool.read_exact(&mut [0]).unwrap();
    wait_until("the tool is online", || {
        client.info("slave0").contains("state=online")
    });
    assert_eq!(client.info("idgen_failover"), "no_replicas");
    assert!(!primary.log().contains("a replica is attached"));
    drop(tool);

    // While writes are paused, the record sync cannot be sent.
    let replica = Server::start("");
    client.run("CLIENT PAUSE 600000 WRITE");
    replica.client().follow(primary.port);
    client.wait_for("idgen_failover", "catching_up");
    client.run("CLIENT UNPAUSE");
    client.wait_for("idgen_failover", "uncovered");
    replica.client().wait_for("idgen_failover", "replica");
    Server::start("").client().follow(primary.port);
    let log = primary.log();
    assert_eq!(log.matches("a replica is attached").count(), 1);
    assert!(
        ["ledger-url", "node-id", "failover-skip"]
            .iter()
            .all(|way| log.contains(way))
    );
}

#[test]
fn node_ids_keep_a_split_brain_unique_without_waiting() {
    let mut pair = Pair::of(
        Server::start("idgen.node-id 1"),
        Server::start("idgen.node-id 2"),
    );
    let (mut old, mut new) = (pair.primary.client(), pair.replica.client());
    pair.link.stall();
    new.run("REPLICAOF NO ONE");
    let mut issued = Issued::default();
    let mut issue = |client: &mut Client| {
        for name in ["stamp-node", "prefixed", "flake", "flake-js"]
            .iter()
            .cycle()
            .take(400)
        {
            let command = format!("IDGEN.SEGMENT {name} 50");
            issued.record(&command, &client.run(&command));
        }
    };
    issue(&mut old);
    issue(&mut new);
    for line in [
        "IDGEN.NEXT plain",
        "IDGEN.NEXT stamp",
        "IDGEN.NEXT flake NODE 1",
        "IDGEN.NEXT flake NODE 2",
    ] {
        new.refuses(line, "TRYAGAIN", PROMOTED);
    }
    for node in [1, 0] {
        new.run(&format!("CONFIG SET idgen.node-id {node}"));
        new.refuses("IDGEN.NEXT flake", "TRYAGAIN", PROMOTED);
    }
    pair.replica.crash_and_restart();
    let mut new = pair.replica.client();
    issue(&mut new);
    old.follow(pair.replica.port);
    issue(&mut new);
    old.run("REPLICAOF NO ONE");
    issue(&mut old);
    issued.assert_unique();

    // A node ID helps only if the promotion is the only cause of the doubt. Without its stamp, the ledger file also
    // looks like a copy.
    pair.replica.kill();
    (pair.replica.stamps().into_iter()).for_each(|it| fs::remove_file(it).unwrap());
    pair.replica.launch();
    (pair.replica.client()).refuses("IDGEN.NEXT flake", "TRYAGAIN", "is a copy");
}

#[test]
fn a_node_id_counts_only_with_the_disk_that_has_issued_under_it() {
    for is_wiped in [false, true] {
        let mut pair = Pair::of(
            Server::start("idgen.node-id 1"),
            Server::start("idgen.node-id 2"),
        );
        let next = "IDGEN.SEGMENT prefixed 500";
        let mut issued = Issued::default();
        pair.link.stall();
        issued.record(next, &pair.primary.client().run(next));
        pair.primary.kill();
        pair.replica.client().run("REPLICAOF NO ONE");
        pair.primary.config += &format!("replicaof 127.0.0.1 {}", pair.replica.port);
        if is_wiped {
            pair.primary.wipe_and_restart();
        } else {
            pair.primary.launch();
        }
        let mut client = pair.primary.client();
        client.wait_for("idgen_failover", "replica");
        let text = client.run("IDGEN.DOCTOR");
        assert_eq!(
            text.contains("issue only IDs that have its node ID"),
            !is_wiped,
            "{text}"
        );
        assert_eq!(
            text.contains("Another ledger file has issued"),
            is_wiped,
            "{text}"
        );
        client.run("REPLICAOF NO ONE");
        if is_wiped {
            client.refuses(next, "TRYAGAIN", PROMOTED);
        } else {
            issued.record(next, &client.run(next));
        }
        issued.assert_unique();
    }
}

#[test]
fn a_rejected_failover_says_what_has_happened_and_its_advice_works() {
    let pair = Pair::start("");
    let mut client = pair.primary.client();
    client.run("IDGEN.SEGMENT plain 500");
    // The primary has no masterauth, so the replica will reject its PSYNC FAILOVER.
    pair.replica.client().run("CONFIG SET requirepass secret");
    client.wait_for("idgen_failover", "uncovered");
    wait_until("the failover begins", || client.try_run("FAILOVER").is_ok());
    pair.primary
        .assert_in_doubt("when a replica rejects a FAILOVER");
    let mut client = pair.primary.client();
    client.refuses("IDGEN.NEXT plain", "TRYAGAIN", "Check with ROLE");
    client.run("IDGEN.RESUME");
    assert!(client.number("IDGEN.NEXT plain") > 500);
}

#[test]
fn a_replica_that_reconnects_reloads_or_restarts_is_not_sent_every_record_again() {
    let mut pair =
        Pair::start("repl-ping-replica-period 3600\nsave 1000 1\nidgen.timeout-ms 60000");
    let mut client = pair.primary.client();
    client.run("EVAL \"for i = 1, 400 do redis.call('IDGEN.CREATE', 'n' .. i, 'SEQUENCE') end\" 0");
    client.wait_for_replica();
    let offset = |client: &mut Client| client.info("master_repl_offset").parse::<u64>().unwrap();
    let before = offset(&mut client);
    client.run("CLIENT KILL TYPE replica");
    client.wait_for("sync_partial_ok", "1");
    pair.replica.config += &format!("replicaof 127.0.0.1 {}", pair.primary.port);
    pair.replica.restart();
    client.wait_for("sync_partial_ok", "2");
    let mut replica = pair.replica.client();
    let would_hand_over = |replica: &mut Client| {
        replica
            .run("IDGEN.DOCTOR")
            .contains("FAILOVER would hand over")
    };
    wait_until("the replica has the sync-complete marker", || {
        would_hand_over(&mut replica)
    });
    let newcomer = Server::start("");
    newcomer.client().follow(pair.primary.port);
    wait_until("the new replica has the sync-complete marker", || {
        would_hand_over(&mut newcomer.client())
    });
    assert!(offset(&mut client) - before < 2000);
    drop(newcomer);

    replica.run("DEBUG RELOAD");
    assert!(would_hand_over(&mut replica));
    client.wait_for("connected_slaves", "1");
    client.fail_over();
    assert_eq!(replica.run("IDGEN.NEXT n400"), "1");
}

#[test]
fn a_replica_that_has_run_without_the_module_says_that_it_gets_no_authority() {
    let primary = Server::start("idgen.timeout-ms 60000");
    let replica = Server::new("").without_module().started();
    let mut client = primary.client();
    // On Redis 7.0 no server without the module can load this primary's RDB.
    if client.info("redis_version").starts_with("7.0.") {
        return;
    }
    replica.client().follow(primary.port);
    client.run("EVAL \"for i = 1, 400 do redis.call('IDGEN.CREATE', 'n' .. i, 'SEQUENCE') end\" 0");
    client.wait_for_replica();
    replica
        .client()
        .run(&format!("MODULE LOAD {}", module_path().display()));
    client.run("CLIENT KILL TYPE replica");
    replica.client().wait_for("idgen_failover", "replica");
    assert!(
        replica
            .client()
            .run("IDGEN.DOCTOR")
            .contains("even the command FAILOVER")
    );
    client.fail_over();
    replica.assert_in_doubt(PROMOTED);
    // The replica has logged the unknown commands as CRITICAL, and the harness fails any test with such a log.
    fs::write(replica.path("log"), "").unwrap();
}

#[test]
fn skipping_ahead_ends_the_doubt_only_if_the_former_primary_had_authority() {
    let pair = pair_with_lagging_replica("idgen.failover-skip 100000");
    let mut client = pair.replica.client();
    client.run("REPLICAOF NO ONE");
    assert_eq!(client.retry("IDGEN.NEXT plain"), "100034");
    // Skipping ahead cannot help a generator that the replica has never seen, so these IDs repeat.
    assert_eq!(client.run("IDGEN.SEGMENT unseen 5"), "1 5");

    let in_doubt = Server::start("idgen.on-lost-ledger hold");
    let (replica, link) = (
        Server::start("idgen.failover-skip 100000"),
        Proxy::to(in_doubt.port),
    );
    replica.client().follow(link.port);
    in_doubt.client().wait_for_replica();
    replica.client().run("REPLICAOF NO ONE");
    replica.assert_in_doubt(PROMOTED);
}

#[test]
fn sentinel_repeats_nothing_with_a_client_on_each_server() {
    let mut group = Watched::start("");
    let ports = group.ports();
    let load = (ports.iter()).fold(Load::default(), |load, &port| load.on(&[port]));
    load.wait_for_successes(ports[0]);
    group.fail_over();
    group.servers[0].assert_in_doubt("make sure that no other primary issues");
    load.wait_for_calls(400);
    group
        .servers
        .iter_mut()
        .find(|it| it.port == ports[0])
        .unwrap()
        .kill();
    // SKIP moves a generator only within its period, and a snowflake's period is one tick. So advance the snowflakes
    // past the time that the old primary has reserved.
    let mut client = group.servers[0].client();
    client.run_all(&[
        "IDGEN.ADVANCE flake BY 50000000",
        "IDGEN.ADVANCE flake-js BY 800000",
    ]);
    client.run("IDGEN.RESUME SKIP 1000000");
    load.wait_for_successes(group.servers[0].port);
    load.finish().assert_unique();
}

#[test]
fn sentinel_with_skipping_ahead_goes_on_by_itself() {
    let (mut group, mut issued) = (
        Watched::start("idgen.failover-skip 1000000"),
        Issued::default(),
    );
    issued.burst(&mut group.servers[0].client());
    group.lose_primary();
    issued.burst(&mut group.servers[0].client());
    issued.assert_unique();
}
