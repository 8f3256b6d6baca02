//! Moving the ledger: from the local ledger to an SQL ledger, to another SQL ledger, and back.

use super::{next, ready, set_url};
use crate::harness::{Backend, Database, Load, Pair, Proxy, Server, create_every_kind, free_port};

#[test]
fn config_set_moves_a_pair_through_every_kind_of_ledger_under_load() {
    let [postgres, mysql] = [Backend::Postgres, Backend::Mysql].map(Database::start);
    let mut servers = [(); 2].map(|()| Server::start(""));
    servers[1].client().follow(servers[0].port);
    create_every_kind(&mut servers[0].client());
    let load = Load::default()
        .on(&[servers[0].port])
        .on(&[servers[1].port]);
    let urls = [
        postgres.url(),
        mysql.url(),
        postgres.url(),
        String::new(),
        mysql.url(),
    ];
    for (round, url) in urls.iter().enumerate() {
        let [primary, replica] = &servers;
        let mut client = primary.client();
        client.retry(&format!("IDGEN.SEGMENT idle{round} 500"));
        load.wait_for_successes(primary.port);
        set_url(primary, url);
        load.wait_for_successes(primary.port);
        client.wait_for("idgen_ledger_status", "ok");
        replica.client().wait_for("idgen_failover", "mismatch");
        set_url(replica, url);
        replica.client().wait_for("idgen_failover", "replica");
        client.wait_for(
            "idgen_failover",
            if url.is_empty() {
                "uncovered"
            } else {
                "covered"
            },
        );
        client.wait_for_replica();
        client.fail_over();
        load.wait_for_successes(replica.port);
        servers.swap(0, 1);
    }
    load.finish().assert_unique();
    assert!(
        servers
            .iter()
            .all(|it| !it.log().contains("this server is in doubt"))
    );
    let empty = ready(&mysql.config());
    assert!((0..urls.len()).all(|name| next(&mut empty.client(), &format!("idle{name}")) > 500));
}

#[test]
fn other_primaries_refuse_the_retired_table_and_accept_its_successor() {
    let [old, new] = [Backend::Mysql, Backend::Postgres].map(Database::start);
    let [mover, other] = [(); 2].map(|()| ready(&old.config()));
    create_every_kind(&mut mover.client());
    other.client().run_all(&[
        "IDGEN.SEGMENT unmet 900",
        "IDGEN.NEXT gone",
        "IDGEN.DROP gone",
    ]);
    let load = Load::default().on(&[mover.port]).on(&[other.port]);
    load.wait_for_successes(other.port);
    set_url(&mover, &new.url());
    other.assert_in_doubt("has been retired");
    Server::start(&old.config()).assert_in_doubt("has been retired");
    load.wait_for_successes(mover.port);
    set_url(&other, &new.url());
    other.client().wait_for("idgen_in_doubt", "0");
    load.wait_for_successes(other.port);
    load.finish().assert_unique();
    mover.client().wait_for("idgen_ledger_status", "ok");
    let empty = ready(&new.config());
    assert!(next(&mut empty.client(), "unmet") > 900);
    assert_eq!(
        new.sql("SELECT count(*) FROM idgen_ledger WHERE db = -2"),
        ["1"]
    );
}

#[test]
fn neither_another_url_of_the_same_table_nor_a_mistyped_url_retires_the_table() {
    let database = Database::start(Backend::Postgres);
    let [server, other] = [(); 2].map(|()| ready(&database.config()));
    let (mut client, proxy) = (server.client(), Proxy::to(database.port));
    client.run("IDGEN.SEGMENT a 5");
    set_url(&server, &database.url_at(free_port()));
    client.wait_for("idgen_ledger_status", "failing");
    assert_eq!(client.run("IDGEN.NEXT a"), "6");
    set_url(&server, &database.url_at(proxy.port));
    client.wait_for("idgen_ledger_status", "ok");
    assert_eq!(other.client().run("IDGEN.SEGMENT b 5"), "1 5");
    assert_eq!(client.run("IDGEN.NEXT a"), "7");
    assert!(
        [server, other]
            .iter()
            .all(|it| !it.log().contains("in doubt"))
    );
}

#[test]
fn a_restored_dump_at_a_new_url_is_another_table() {
    let [old, new] = [(); 2].map(|()| Database::start(Backend::Postgres));
    let [mover, other] = [(); 2].map(|()| ready(&old.config()));
    other.client().run("IDGEN.SEGMENT a 5");
    new.copy_from(&old);
    other.client().run("IDGEN.SEGMENT a 5000");
    set_url(&mover, &new.url());
    other.assert_in_doubt("has been retired");
    assert!(next(&mut mover.client(), "a") > 5005);
}

#[test]
fn a_move_ends_in_doubt_only_if_the_old_table_cannot_be_read() {
    let [mut old, new] = [(); 2].map(|()| Database::start(Backend::Postgres));
    let server = ready(&old.config());
    server.client().run("IDGEN.SEGMENT a 5");
    old.kill();
    set_url(&server, &new.url());
    server.assert_in_doubt("move to another ledger has not finished");
    server.wait_for_log("the table at the previous ledger-url cannot be read");
    server.client().retry("IDGEN.RESUME SKIP 100");
    assert_eq!(next(&mut ready(&new.config()).client(), "a"), 138);
}

#[test]
fn a_url_by_config_set_is_hidden() {
    let (database, server) = (Database::start(Backend::Postgres), Server::start(""));
    let mut client = server.client();
    set_url(&server, &database.url());
    assert!(!client.run("CONFIG GET *").contains("ledger-url"));
    assert_eq!(
        client.map("CONFIG GET idgen.ledger-url")["idgen.ledger-url"],
        database.url()
    );
    client.refuses(
        "CONFIG SET idgen.ledger-password-file /x",
        "ERR",
        "immutable",
    );
    client.run("CONFIG REWRITE");
    assert!(
        std::fs::read_to_string(server.path("redis.conf"))
            .unwrap()
            .contains(&database.url())
    );

    let mut with_password = Server::new("");
    with_password.module_args = Some(format!("ledger-url {}", database.url()));
    assert!(!with_password.try_launch());
    assert!(with_password.log().contains("HELLO shows load arguments"));
}

#[test]
fn reserve_seconds_that_is_set_together_with_a_url_is_kept() {
    let database = Database::start(Backend::Postgres);
    for (setting, shown) in [("", "auto"), ("idgen.reserve-seconds 10", "10")] {
        let server = Server::start("");
        let mut client = server.client();
        client.run(&format!(
            "CONFIG SET idgen.ledger-url {} {setting}",
            database.url()
        ));
        assert_eq!(
            client.map("CONFIG GET idgen.*")["idgen.reserve-seconds"],
            shown
        );
    }
}

#[test]
fn a_failover_in_the_same_turn_as_a_move_of_the_ledger_is_aborted() {
    let database = Database::start(Backend::Postgres);
    let primary = Server::start("idgen.timeout-ms 60000");
    let pair = Pair::of(primary, Server::start(""));
    let mut client = pair.primary.client();
    client.wait_for("idgen_failover", "uncovered");
    // The script waits until the primary issues from the SQL ledger. FAILOVER then pauses writes before the replica has
    // heard of the move. The replica would take over the old local ledger, so the primary must abort.
    client.send_together(&[
        &format!("CONFIG SET idgen.ledger-url {}", database.url()),
        "EVAL \"return redis.call('IDGEN.NEXT', KEYS[1])\" 1 plain",
        "FAILOVER",
    ]);
    assert_eq!([(); 3].map(|()| client.receive_text()), ["OK", "1", "OK"]);
    client.wait_for("master_failover_state", "no-failover");
    assert_eq!(client.info("role"), "master");
    assert_eq!(pair.replica.client().info("role"), "slave");
    assert!(client.number("IDGEN.NEXT plain") > 1);
}
