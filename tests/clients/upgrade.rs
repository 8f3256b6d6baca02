//! The supported ways to upgrade from release 2.0. `make test-clients` builds that release from this repository's
//! history.

use std::fs;

use crate::harness::{Backend, Database, LISTED_KEY, Load, Server, create_every_kind, wait_until};

/// Starts a server with release 2.0.
fn released(config: &str) -> Server {
    let library =
        fs::canonicalize("target/debug/libidgen_released.so").expect("run `make test-clients`");
    let mut server = Server::new(config).without_module();
    server.config = format!("loadmodule {}\n{}", library.display(), server.config);
    server.started()
}

/// Stops the server, and gives it the new library.
fn install(server: &mut Server) {
    // A replica that has just synced refuses SHUTDOWN until its first AOF is written.
    for field in ["aof_rewrite_scheduled", "aof_rewrite_in_progress"] {
        server.client().wait_for(field, "0");
    }
    server.shut_down();
    server.config = server.config.split_once('\n').unwrap().1.into();
    server.module_args = Some(String::new());
}

fn upgrade(server: &mut Server) {
    install(server);
    server.launch();
}

fn upgrade_replica(server: &mut Server, primary: u16) {
    server.config += &format!("replicaof 127.0.0.1 {primary}\n");
    upgrade(server);
    server.client().wait_for("master_link_status", "up");
}

/// A primary of the last release under load, whose replica has been upgraded.
fn half_upgraded_pair(ledger: &str) -> (Server, Server, Load) {
    let config = format!("{ledger}\nidgen.incr-prefixes {LISTED_KEY}\nappendonly yes");
    let [first, mut second] = [(); 2].map(|()| released(&config));
    second.client().follow(first.port);
    create_every_kind(&mut first.client());
    assert_eq!(first.client().retry("INCRBY listed-idle 70"), "70");
    let load = Load::default().with_listed_key();
    let load = load.on(&[first.port, second.port]);
    load.wait_for_successes(first.port);

    upgrade_replica(&mut second, first.port);
    load.wait_for_successes(first.port);
    assert!(second.client().number("GET listed-idle") >= 70);
    (first, second, load)
}

fn assert_unique_and_level(load: Load, primary: &Server, replica: &Server) {
    load.wait_for_successes(primary.port);
    load.finish().assert_unique();
    primary.client().wait_for_replica();
    let read = format!("MGET {LISTED_KEY} listed-idle");
    let [own, copy] = [primary, replica].map(|it| it.client().run(&read));
    assert!(own == copy && !own.contains("nil"), "{own} {copy}");
}

#[test]
fn upgrading_the_replica_and_then_failing_over_repeats_no_id() {
    let database = Database::start(Backend::Postgres);
    for ledger in [String::new(), database.config()] {
        let (mut first, second, load) = half_upgraded_pair(&ledger);
        first.client().fail_over();
        load.wait_for_successes(second.port);
        // The old release cannot read what the new one sends it, and says so in its log.
        first.wait_for_log("has a format that this version of idgen does not read");
        first.kill();
        fs::remove_file(first.path("log")).unwrap();
        fs::remove_dir_all(first.path("appendonlydir")).unwrap();
        first.config = first.config.split_once('\n').unwrap().1.into();
        first.config += &format!("replicaof 127.0.0.1 {}\n", second.port);
        first.module_args = Some(String::new());
        first.launch();
        first.client().wait_for("master_link_status", "up");
        assert_unique_and_level(load, &second, &first);
    }
}

#[test]
fn with_the_local_ledger_upgrading_the_replica_and_then_the_primary_in_place_repeats_no_id() {
    let (mut first, second, load) = half_upgraded_pair("");
    upgrade(&mut first);
    load.wait_for_successes(first.port);
    second.client().wait_for("master_link_status", "up");
    first.client().wait_for("idgen_failover", "uncovered");
    first.client().fail_over();
    first.client().wait_for("master_link_status", "up");
    assert_unique_and_level(load, &second, &first);
}

#[test]
fn idgen_cli_doctor_finds_a_group_that_is_half_upgraded() {
    let (first, _second, load) = half_upgraded_pair("");
    load.finish().assert_unique();
    first.cli(&["doctor"]).assert_fails(1, "different versions");
}

#[test]
fn prefixes_that_the_last_release_took_from_a_comment_can_be_removed() {
    let mut server = released("idgen.incr-prefixes id: # not rate");
    server.client().run("INCR id:a");
    server.config = server.config.replace(" # not rate", "");
    upgrade(&mut server);
    // Release 2.0 took the words of the comment for prefixes, and the ledger remembers them. CONFIG REWRITE copies them
    // into redis.conf, and the server must still be able to start on that file.
    server.client().run("CONFIG REWRITE");
    server.shut_down();
    assert!(server.try_launch_on_own_config());
    let mut client = server.client();
    client.run("CONFIG SET idgen.incr-prefixes id: idgen.incr-keys \"\"");
    client.wait_for("idgen_health", "ok");
    client.run_all(&["INCR rate:a", "DEL rate:a"]);
    assert_eq!(
        [client.run("INCR rate:a"), client.run("INCR id:a")],
        ["1", "2"]
    );
}

#[test]
fn a_clean_stop_before_the_upgrade_leaves_no_gap_and_keeps_listed_keys() {
    for persistence in ["save 1000 1", "appendonly yes"] {
        let mut server = released(&format!("idgen.incr-prefixes id:\n{persistence}"));
        (server.client()).run_all(&[
            "INCRBY id:a 70",
            "EXPIRE id:a 9000",
            "INCRBY id:gone 5",
            "DEL id:gone",
            "SET id:seeded 41000",
        ]);
        upgrade(&mut server);
        let mut client = server.client();
        assert_eq!(client.run("MGET id:a"), "70");
        assert!(client.number("TTL id:a") > 8000);
        assert_eq!(
            [client.run("INCR id:a"), client.run("INCR id:gone")],
            ["71", "6"]
        );
        client.wait_for("idgen_health", "ok");
        client.run("DEL id:seeded");
        assert_eq!(client.run("INCR id:seeded"), "41001");
    }
}

#[test]
fn the_last_release_refuses_what_this_one_has_stored() {
    let mut new = Server::start("save 1000 1");
    new.client().run("IDGEN.SEGMENT user 500");
    let payload = new.client().dump("user");
    new.shut_down();

    for file in ["idgen.ledger", "dump.rdb"] {
        let mut old = released("");
        assert!(old.client().restore("user", &payload).is_err());
        old.kill();
        fs::copy(new.path(file), old.path(file)).unwrap();
        assert!(!old.try_launch(), "{file} was opened");
    }
}

#[test]
fn a_primary_of_the_last_release_refuses_the_generators_that_this_one_has_written() {
    for database in [Backend::Postgres, Backend::Mysql].map(Database::start) {
        let mut old = released(&database.config());
        for name in ["shared", "own"] {
            (old.client()).retry(&format!("IDGEN.CREATE {name} SEQUENCE RESERVE 0"));
        }
        assert_eq!(old.client().retry("IDGEN.NEXT shared"), "1");
        let new = Server::start(&database.config());
        assert_eq!(new.client().retry("IDGEN.NEXT shared"), "2");

        wait_until("the row is refused", || {
            let refusal = old.client().try_run("IDGEN.NEXT shared").unwrap_err();
            refusal.contains("format")
        });
        assert_eq!(old.client().retry("IDGEN.NEXT own"), "1");
        upgrade(&mut old);
        assert_eq!(old.client().retry("IDGEN.NEXT shared"), "3");
    }
}
