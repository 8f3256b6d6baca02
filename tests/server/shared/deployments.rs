//! A real Sentinel and a real cluster, with clients that issue throughout.

use crate::harness::{Backend, Cluster, Database, KINDS, Load, Proxy, Server, Watched, wait_until};

on_each_database!(
    no_id_repeats_under_sentinel,
    no_id_repeats_in_a_cluster,
    no_id_repeats_when_either_end_fails_during_a_slot_migration,
    a_reservation_that_is_won_after_the_slot_has_moved_makes_no_key_on_the_old_owner
);

fn no_id_repeats_under_sentinel(backend: Backend) {
    let database = Database::start(backend);
    let mut group = Watched::start(&database.config());
    let load = Load::default().on(&group.ports());
    for event in [Watched::rolling_restart, Watched::lose_primary] {
        load.wait_for_successes(group.servers[0].port);
        event(&mut group);
    }
    load.wait_for_successes(group.servers[0].port);
    load.finish().assert_unique();
}

fn no_id_repeats_in_a_cluster(backend: Backend) {
    let database = Database::start(backend);
    let mut cluster = Cluster::start(&database.config());
    let load = cluster.load();
    for event in [Cluster::rolling_restart, Cluster::lose_primary] {
        load.wait_for_successes(cluster.primaries[0].port);
        event(&mut cluster);
    }
    load.wait_for_successes(cluster.primaries[0].port);
    load.finish().assert_unique();
}

fn set_slot(node: &Server, name: &str, state: &str, other: &Server) {
    let slot = node.client().run(&format!("CLUSTER KEYSLOT {name}"));
    node.client().run(&format!(
        "CLUSTER SETSLOT {slot} {state} {}",
        other.cluster_id()
    ));
}

fn no_id_repeats_when_either_end_fails_during_a_slot_migration(backend: Backend) {
    let database = Database::start(backend);
    let mut cluster = Cluster::start(&format!("{}cluster-node-timeout 15000", database.config()));
    let load = cluster.load();
    let ([source, target, _], [source_replica, target_replica, _]) =
        (&mut cluster.primaries, &cluster.replicas);
    load.wait_for_successes(source.port);
    source.client().run("SAVE");
    for (name, _) in KINDS {
        set_slot(target, name, "IMPORTING", source);
        set_slot(source, name, "MIGRATING", target);
        source
            .client()
            .run(&format!("MIGRATE 127.0.0.1 {} {name} 0 60000", target.port));
    }
    load.wait_for_successes(target.port);

    // The source comes back with the keys of its RDB, and then its replica takes over with none.
    source.crash_and_restart();
    load.wait_for_successes(source.port);
    source_replica.client().run("CLUSTER FAILOVER TAKEOVER");
    source.client().wait_for("role", "slave");
    target.kill();
    target_replica.client().run("CLUSTER FAILOVER TAKEOVER");
    for (name, _) in KINDS {
        let slot = target_replica
            .client()
            .run(&format!("CLUSTER KEYSLOT {name}"));
        target_replica.client().run(&format!(
            "CLUSTER SETSLOT {slot} NODE {}",
            target_replica.cluster_id()
        ));
    }
    wait_until("the target's replica has the highest epoch", || {
        target_replica.client().run("CLUSTER BUMPEPOCH");
        let error = source_replica
            .client()
            .try_run("IDGEN.INFO plain")
            .err()
            .unwrap_or_default();
        error.starts_with("MOVED") && error.ends_with(&format!(":{}", target_replica.port))
    });
    load.wait_for_successes(target_replica.port);
    load.finish().assert_unique();
}

fn a_reservation_that_is_won_after_the_slot_has_moved_makes_no_key_on_the_old_owner(
    backend: Backend,
) {
    let database = Database::start(backend);
    let link = Proxy::to(database.port);
    let cluster = Cluster::start(&format!(
        "idgen.ledger-url {}\nidgen.timeout-ms 60000",
        database.url_at(link.port)
    ));
    let [source, target, _] = &cluster.primaries;
    let mut waiting = source.client();
    link.stall();
    waiting.send("IDGEN.SEGMENT late 5");
    source.client().wait_for("idgen_held_replies_now", "1");
    set_slot(target, "late", "IMPORTING", source);
    [target, source]
        .iter()
        .for_each(|node| set_slot(node, "late", "NODE", target));
    link.resume();
    let reply = waiting.receive_text();
    assert!(reply == "1 5" || reply.starts_with("MOVED"), "{reply}");
    source.client().wait_for("idgen_held_replies_now", "0");
    assert_eq!(
        source.client().number("DBSIZE"),
        KINDS.len() as u64,
        "the old owner has made a key"
    );
    assert!(
        target
            .client()
            .retry("IDGEN.NEXT late")
            .parse::<u64>()
            .unwrap()
            > 5
    );
}
