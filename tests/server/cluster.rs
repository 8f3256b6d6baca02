//! Real clusters under load: failover and every kind of slot migration.

use crate::harness::{Backend, Cluster, Database, KINDS, LISTED_KEY, Proxy, Server, wait_until};

/// A protected counter that gets no INCR while it moves.
const IDLE_KEY: &str = "listed-idle";

/// Moves the generators to the second shard and back, twice, under load.
fn migrate_there_and_back(cluster: &Cluster, migrate: impl Fn(&Server, &Server)) {
    let (load, [a, b, _]) = (cluster.load().with_listed_key(), &cluster.primaries);
    for (from, to) in [(a, b), (b, a), (a, b), (b, a)] {
        load.wait_for_successes(from.port);
        let idle: u64 = (from
            .client()
            .retry(&format!("INCRBY {IDLE_KEY} 5000"))
            .parse())
        .unwrap();
        migrate(from, to);
        wait_until("the keys have moved", || {
            to.client().number("DBSIZE") > 0 && from.client().number("DBSIZE") < KINDS.len() as u64
        });
        cluster.settle();
        let mut client = to.client();
        let get = format!("GET {IDLE_KEY}");
        wait_until("the new owner answers for the idle key", || {
            client.try_run(&get).is_ok()
        });
        assert!(
            client
                .retry(&format!("INCR {IDLE_KEY}"))
                .parse::<u64>()
                .unwrap()
                > idle
        );
    }
    load.wait_for_successes(a.port);
    load.finish().assert_unique();
}

fn slots(node: &Server) -> Vec<u64> {
    let slot = |name| node.client().number(&format!("CLUSTER KEYSLOT {name}"));
    let mut slots: Vec<_> = all_keys().map(slot).collect();
    slots.sort();
    slots
}

fn all_keys() -> impl Iterator<Item = &'static str> {
    (KINDS.iter().map(|kind| kind.0)).chain([LISTED_KEY, IDLE_KEY])
}

fn start_cluster() -> (Cluster, Database) {
    let database = Database::start(Backend::Postgres);
    let cluster = Cluster::start(&format!(
        "{}\nidgen.incr-prefixes {LISTED_KEY}",
        database.config()
    ));
    let mut client = cluster.primaries[0].client();
    [LISTED_KEY, IDLE_KEY]
        .iter()
        .for_each(|key| _ = client.retry(&format!("INCRBY {key} 0")));
    (cluster, database)
}

#[test]
fn no_id_repeats_over_an_automatic_failover_and_a_failover_back() {
    let (mut cluster, _database) = start_cluster();
    let load = cluster.load().with_listed_key();
    load.wait_for_successes(cluster.primaries[0].port);
    cluster.primaries[0].kill();
    cluster.replicas[0].client().wait_for("role", "master");
    cluster.primaries[0].launch();
    load.wait_for_successes(cluster.replicas[0].port);
    cluster.settle();
    cluster.primaries[0].client().run("CLUSTER FAILOVER");
    load.wait_for_successes(cluster.primaries[0].port);
    load.finish().assert_unique();
}

#[test]
fn no_id_repeats_when_redis_cli_reshards_there_and_back() {
    let (cluster, _database) = start_cluster();
    // redis-cli moves a node's lowest slots first, one by one. Give all empty slots to the third shard, so that
    // redis-cli moves only the slots that have keys.
    let (used, [first, _, third]) = (slots(&cluster.primaries[0]), &cluster.primaries);
    let empty: Vec<_> = (0..16382)
        .filter(|slot| !used.contains(slot) && *slot != 16381)
        .map(|slot| slot.to_string())
        .collect();
    cluster.nodes().for_each(|node| {
        _ = node
            .client()
            .try_run(&format!("CLUSTER DELSLOTS {}", empty.join(" ")))
    });
    third
        .client()
        .run(&format!("CLUSTER ADDSLOTS {}", empty.join(" ")));
    cluster.settle();
    assert_eq!(first.client().number("DBSIZE"), all_keys().count() as u64);
    migrate_there_and_back(&cluster, |from, to| {
        let (from, to, count) = (from.cluster_id(), to.cluster_id(), used.len().to_string());
        let args = [
            "reshard",
            "--cluster-from",
            &from,
            "--cluster-to",
            &to,
            "--cluster-slots",
            &count,
            "--cluster-yes",
        ];
        cluster.cli(&args).unwrap();
    });
}

#[test]
fn no_id_repeats_with_the_newest_kind_of_slot_migration_that_the_server_has() {
    let (cluster, _database) = start_cluster();
    let mut client = cluster.primaries[0].client();
    let (is_redis_atomic, is_valkey_atomic) = (
        client.knows_command("cluster|migration"),
        client.knows_command("cluster|migrateslots"),
    );
    let major: u32 = client
        .info("redis_version")
        .split('.')
        .next()
        .unwrap()
        .parse()
        .unwrap();
    assert!(
        is_redis_atomic
            || is_valkey_atomic
            || major < 8
            || client.info("redis_version").as_str() < "8.4"
    );
    migrate_there_and_back(&cluster, |from, to| {
        let ranges = slots(from)
            .iter()
            .map(|slot| format!("{slot} {slot}"))
            .collect::<Vec<_>>()
            .join(" ");
        let (mut source, mut target) = (from.client(), to.client());
        // Slow the snapshot down, so that some reservations happen during it and travel in the stream that follows it.
        source.run("CONFIG SET rdb-key-save-delay 30000");
        if is_redis_atomic {
            target.run(&format!("CLUSTER MIGRATION IMPORT {ranges}"));
        } else if is_valkey_atomic {
            source.run(&format!(
                "CLUSTER MIGRATESLOTS SLOTSRANGE {ranges} NODE {}",
                to.cluster_id()
            ));
        } else {
            for name in all_keys() {
                let setslot = format!(
                    "CLUSTER SETSLOT {}",
                    source.run(&format!("CLUSTER KEYSLOT {name}"))
                );
                target.run(&format!("{setslot} IMPORTING {}", from.cluster_id()));
                source.run(&format!("{setslot} MIGRATING {}", to.cluster_id()));
                source.run(&format!("MIGRATE 127.0.0.1 {} {name} 0 5000", to.port));
                target.run(&format!("{setslot} NODE {}", to.cluster_id()));
                source.run(&format!("{setslot} NODE {}", to.cluster_id()));
            }
        }
    });
}

#[test]
fn a_generator_goes_on_after_its_slot_has_moved_while_its_key_was_missing() {
    let (cluster, _database) = start_cluster();
    let [from, to, _] = &cluster.primaries;
    let (mut source, mut target) = (from.client(), to.client());
    source.run_all(&["IDGEN.SEGMENT lost 1000", "DEL lost"]);
    let slot = source.run("CLUSTER KEYSLOT lost");
    target.run(&format!(
        "CLUSTER SETSLOT {slot} IMPORTING {}",
        from.cluster_id()
    ));
    for client in [&mut target, &mut source] {
        client.run(&format!("CLUSTER SETSLOT {slot} NODE {}", to.cluster_id()));
    }
    assert!(target.number("IDGEN.NEXT lost") > 1000);
    target.refuses("CONFIG SET idgen.ledger-url \"\"", "ERR", "a cluster needs");
}

#[test]
fn a_script_that_waits_puts_no_other_key_into_its_slot() {
    let database = Database::start(Backend::Postgres);
    let link = Proxy::to(database.port);
    let node = Server::cluster_node(&format!(
        "idgen.ledger-url {}\nidgen.timeout-ms 60000",
        database.url_at(link.port)
    ));
    let [mut client, mut blocked, mut script] = [(); 3].map(|()| node.client());
    client.run("CLUSTER ADDSLOTSRANGE 0 16383");
    wait_until("the cluster is up", || {
        client.try_run("IDGEN.CREATE locked SEQUENCE").is_ok()
    });
    let mut admin = database.admin_session();
    admin.run("BEGIN; SELECT 'x' FROM idgen_ledger WHERE name = 'locked' FOR UPDATE");

    // The ledger write for `other` wins while a script waits for the locked row. During a command, Redis 8 and Valkey
    // put every key that a module opens into that command's slot. So idgen must not create the key `other` until the
    // script has ended.
    link.stall();
    blocked.send("IDGEN.SEGMENT other 5");
    client.wait_for("idgen_held_replies_now", "1");
    node.while_frozen(|| {
        script.send("EVAL \"return redis.call('IDGEN.ADVANCE', KEYS[1], 70)\" 1 locked");
        link.resume();
    });
    // A change such as ADVANCE reads its row after each try, and makes a new ledger write after a second. Keep the row
    // locked for longer than that.
    admin.run("SELECT pg_sleep(1.5); COMMIT");
    assert_eq!(script.receive_text(), "OK");
    assert_eq!(blocked.receive_text(), "1 5");
    for key in ["locked", "other"] {
        let slot = client.run(&format!("CLUSTER KEYSLOT {key}"));
        assert_eq!(client.run(&format!("CLUSTER GETKEYSINSLOT {slot} 9")), key);
    }
}

#[test]
fn the_keys_of_one_turn_reach_their_own_slots_on_the_replica_and_from_the_aof() {
    let database = Database::start(Backend::Postgres);
    let mut cluster = Cluster::start(&format!(
        "{}\nappendonly yes\nidgen.incr-prefixes id:\nidgen.timeout-ms 60000",
        database.config()
    ));
    let keys: Vec<_> = (0..20)
        .flat_map(|it| [format!("id:{it}"), format!("own:{it}")])
        .collect();
    let primary = &cluster.primaries[0];
    let mut clients: Vec<_> = keys.iter().map(|_| primary.client()).collect();
    // The ledger writes of these calls share a commit, so one transaction of the replication stream has keys of many
    // slots.
    primary.while_frozen(|| {
        for (client, key) in clients.iter_mut().zip(&keys) {
            client.send(&format!("IDGEN.INCR {key}"));
        }
    });
    for client in &mut clients {
        assert_eq!(client.receive_text(), "1");
    }
    primary.client().wait_for_replica();
    let check = |server: &Server| {
        let mut client = server.client();
        for key in &keys {
            let slot = client.run(&format!("CLUSTER KEYSLOT {key}"));
            let found = client.run(&format!("CLUSTER GETKEYSINSLOT {slot} 9"));
            assert!(found.split(' ').any(|it| it == key), "{key}: {found}");
        }
    };
    check(&cluster.replicas[0]);
    cluster.primaries[0].restart();
    check(&cluster.primaries[0]);
}
