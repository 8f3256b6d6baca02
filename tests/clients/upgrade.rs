//! From release 1.1, which `make test-clients` builds out of this repository's history.

use std::fs;

use crate::harness::{
    Backend, Database, Load, Pair, SERVED_KEY, Server, create_every_kind, wait_until,
};

fn released(config: &str) -> Server {
    let library =
        fs::canonicalize("target/debug/libidgen_released.so").expect("run `make test-clients`");
    let mut server = Server::new(config).without_module();
    server.config = format!("loadmodule {}\n{}", library.display(), server.config);
    server.started()
}

fn upgrade(server: &mut Server, primary: Option<u16>) {
    // A replica that has just synced refuses SHUTDOWN until its first AOF is written.
    for field in ["aof_rewrite_scheduled", "aof_rewrite_in_progress"] {
        server.client().wait_for(field, "0");
    }
    server.shut_down();
    server.config = server.config.split_once('\n').unwrap().1.into();
    server
        .config
        .extend(primary.map(|port| format!("replicaof 127.0.0.1 {port}\n")));
    server.module_args = Some(String::new());
    server.launch();
}

fn a_pair_upgrades_under_load(ledger: &str) {
    let config = format!("{ledger}\nidgen.incr-prefixes {SERVED_KEY}\nappendonly yes");
    let [mut first, mut second] = [(); 2].map(|()| released(&config));
    second.client().follow(first.port);
    create_every_kind(&mut first.client());
    assert_eq!(first.client().retry("INCRBY served-idle 70"), "70");
    let load = Load::default()
        .with_served_key()
        .on(&[first.port, second.port]);
    load.wait_for_successes(first.port);

    upgrade(&mut second, Some(first.port));
    second.client().wait_for("master_link_status", "up");
    load.wait_for_successes(first.port);
    assert!(second.client().number("GET served-idle") >= 70);
    wait_until("the failover starts", || {
        first.client().try_run("FAILOVER").is_ok()
    });
    first.client().wait_for("master_link_status", "up");
    load.wait_for_successes(second.port);
    // The old release follows the new one.
    wait_until("the idle key is a string", || {
        first.client().run("TYPE served-idle") == "string"
    });

    upgrade(&mut first, Some(second.port));
    first.client().wait_for("master_link_status", "up");
    load.wait_for_successes(second.port);
    load.finish().assert_unique();
    second.client().wait_for_replica();
    let [a, b] =
        [&first, &second].map(|it| it.client().run(&format!("MGET {SERVED_KEY} served-idle")));
    assert!(a == b && !a.contains("nil"), "{a} {b}");
}

#[test]
fn a_pair_with_the_file() {
    a_pair_upgrades_under_load(Pair::STRICT);
}

#[test]
fn a_pair_with_a_database() {
    let database = Database::start(Backend::Postgres);
    a_pair_upgrades_under_load(&database.config());
}

#[test]
fn stored_served_keys_open_as_strings() {
    for persistence in ["save 1000 1", "appendonly yes"] {
        let mut server = released(&format!("idgen.incr-prefixes id:\n{persistence}"));
        (server.client()).run_all(&[
            "INCRBY id:a 70",
            "EXPIRE id:a 9000",
            "INCRBY id:gone 5",
            "DEL id:gone",
        ]);
        assert_eq!(server.client().run("TYPE id:a"), "idgen-gen");
        upgrade(&mut server, None);
        let mut client = server.client();
        wait_until("the key is a string", || client.run("MGET id:a") == "70");
        assert!(client.number("TTL id:a") > 8000);
        assert_eq!(
            [client.run("INCR id:a"), client.run("INCR id:gone")],
            ["71", "6"]
        );
        server.restart();
        assert_eq!(server.client().run("MGET id:a id:gone"), "71 6");
    }
}

#[test]
fn the_old_release_opens_the_file_of_a_clean_stop_and_voids_its_bookmarks() {
    let mut server = released("");
    let old_config = server.config.clone();
    let segment = |server: &Server| server.client().run("IDGEN.SEGMENT a 1");
    assert_eq!(segment(&server), "1 1");
    upgrade(&mut server, None);
    assert_eq!(segment(&server), "2 2");

    server.shut_down();
    let new_config = std::mem::replace(&mut server.config, old_config);
    server.module_args = None;
    server.launch();
    let from_old = server.client().number("IDGEN.NEXT a");
    assert!(from_old > 2);

    server.kill();
    (server.config, server.module_args) = (new_config, Some(String::new()));
    server.launch();
    assert!(server.client().number("IDGEN.NEXT a") > from_old);
}

#[test]
fn primaries_of_both_releases_share_a_table() {
    for database in [Backend::Postgres, Backend::Mysql].map(Database::start) {
        let config = format!("{}idgen.reserve-seconds 1", database.config());
        let (old, mut new) = (released(&config), Server::start(&config));
        create_every_kind(&mut old.client());
        let load = Load::default().on(&[old.port]).on(&[new.port]);
        // Each stop hands back, and the old release writes over that.
        for _ in 0..3 {
            load.wait_for_successes(new.port);
            new.client().retry("IDGEN.ADVANCE plain BY 5");
            new.restart();
            load.wait_for_successes(old.port);
        }
        load.finish().assert_unique();
    }
}
