//! docs/moving-the-ledger.md, while clients take IDs of every kind. shared/moves.rs interrupts a move at each stage.

use super::page::steps;
use super::site::Site;
use crate::harness::{Backend, Database, LISTED_KEY, Load, Pair, Server, create_every_kind};

#[test]
fn the_ledger_moves_to_another_database_also_if_the_primary_crashes() {
    let [set_on_primary, wait, set_on_other, rewrite, doctor] =
        steps("moving-the-ledger", "Move to another ledger");
    let [old, new] = [(); 2].map(|()| Database::start(Backend::Postgres));
    let mut pair = {
        let [primary, replica] = [(); 2].map(|()| Server::new(""));
        let site = Site::of([&primary]).with_database("db.internal", &old);
        let config = site.local(&format!(
            "idgen.ledger-url postgres://idgen@db.internal/ids\nidgen.ledger-password-file /etc/redis/ledger-password\n\
             idgen.incr-prefixes {LISTED_KEY}"
        ));
        let [primary, replica] = [primary, replica].map(|mut server| {
            server.config += &config;
            server.started()
        });
        Pair::of(primary, replica)
    };
    let site = Site::of([&pair.primary, &pair.replica]).with_database("new-db.internal", &new);
    let load = Load::default()
        .with_listed_key()
        .on(&[pair.primary.port, pair.replica.port]);
    load.wait_for_successes(pair.primary.port);

    // Its redis.conf still has the old URL, so the table of failures says to repeat step 1.
    site.run(&set_on_primary);
    pair.primary.crash_and_restart();
    site.run(&set_on_primary);
    site.repeat(&wait);
    site.run(&set_on_other);
    site.run(&rewrite);
    site.run(&rewrite.replace("redis-1", "redis-2"));
    site.repeat(&doctor);

    drop(old);
    pair.primary.kill();
    pair.replica.client().run("REPLICAOF NO ONE");
    load.wait_for_successes(pair.replica.port);
    load.finish().assert_unique();
}

#[test]
fn a_primary_writes_back_what_a_restored_database_has_lost() {
    let [wait] = steps(
        "moving-the-ledger",
        "After a failover or a restore of the database",
    );
    let mut database = Database::start(Backend::Postgres);
    let mut server = Server::start(&database.config());
    create_every_kind(&mut server.client());
    let load = Load::default().on(&[server.port]);
    database.back_up();
    load.wait_for_successes(server.port);
    server.client().retry("IDGEN.SEGMENT later 500");
    database.restore_backup();
    // The runbook waits a second for the primary to notice. The test can see when it has.
    crate::harness::wait_until("the primary writes back", || {
        database.sql("SELECT count(*) FROM idgen_ledger WHERE name = 'later'") == ["1"]
    });
    Site::of([&server]).repeat(&wait);
    assert!(!server.log().contains("waited in vain"));

    // Only the table knows the IDs now.
    server.wipe_and_restart();
    load.wait_for_successes(server.port);
    assert_eq!(server.client().retry("IDGEN.NEXT later"), "533");
    load.finish().assert_unique();
}
