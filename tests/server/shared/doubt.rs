//! When a server with the SQL ledger is in doubt.

use std::fs;

use super::{next, ready};
use crate::harness::{Backend, Database, Pair, Server, copy_directory};

on_each_database!(
    a_replica_with_another_ledger_says_so_and_is_in_doubt_when_promoted,
    an_old_rdb_beside_a_new_database_is_in_doubt,
    a_restart_while_the_table_is_away_waits_for_it,
    no_write_commits_in_an_emptied_table,
    on_lost_ledger_hold_causes_doubt_only_while_there_is_no_table,
);

const OTHER_TABLE: &str = "\nidgen.ledger-table other\n";

fn a_replica_with_another_ledger_says_so_and_is_in_doubt_when_promoted(backend: Backend) {
    let database = Database::start(backend);
    let (own, other) = (database.config(), database.config() + OTHER_TABLE);
    // The replica has no URL, then a table that is missing, and then a table that belongs to another deployment. The
    // table stays missing in the second case, because a replica creates none.
    for (config, cause) in [
        ("", "was promoted"),
        (&other, "table is missing"),
        (&other, "was promoted"),
    ] {
        let _owner = (!config.is_empty() && cause == "was promoted").then(|| ready(&other));
        let primary = ready(&own);
        // The server starts as a replica, because as a primary it would create the table.
        let replica = Server::start(&format!("{config}\nreplicaof 127.0.0.1 {}", primary.port));
        let pair = Pair::of(primary, replica);
        assert_eq!(pair.primary.client().info("idgen_failover"), "covered");
        pair.replica.client().wait_for("idgen_failover", "mismatch");
        pair.primary.client().fail_over();
        pair.replica.assert_in_doubt(cause);
    }
}

#[test]
fn a_replica_with_a_url_is_in_doubt_if_its_primary_had_a_local_ledger_or_was_in_doubt() {
    let database = Database::start(Backend::Postgres);
    let (stranger, _owner) = (Server::start(""), ready(&database.config()));
    stranger.client().run_all(&["IDGEN.NEXT a", "SAVE"]);
    let in_doubt = Server::new(&database.config());
    fs::copy(stranger.path("dump.rdb"), in_doubt.path("dump.rdb")).unwrap();
    for primary in [stranger, in_doubt.started()] {
        let replica = Server::start(&database.config());
        replica.client().follow(primary.port);
        primary.client().wait_for_replica();
        replica.client().run("REPLICAOF NO ONE");
        replica.assert_in_doubt("was promoted");
    }
}

fn an_old_rdb_beside_a_new_database_is_in_doubt(backend: Backend) {
    let database = Database::start(backend);
    let old = ready(&database.config());
    old.client()
        .run_all(&["IDGEN.SEGMENT a 5", "SAVE", "IDGEN.SEGMENT a 2000"]);
    let on_rdb = |config: &str| {
        let new = Server::new(&(database.config() + config));
        fs::copy(old.path("dump.rdb"), new.path("dump.rdb")).unwrap();
        new.started()
    };
    let misplaced = on_rdb(OTHER_TABLE);
    misplaced.assert_in_doubt("table is missing");
    assert_eq!(misplaced.client().info("idgen_ledger_status"), "failing");
    let _owner = ready(&(database.config() + OTHER_TABLE));
    misplaced.wait_for_log("comes from another ledger");
    misplaced.assert_in_doubt("comes from another ledger");
    misplaced.client().run("IDGEN.ADVANCE a 2005");
    misplaced.client().retry("IDGEN.RESUME");
    assert_eq!(
        next(&mut ready(&(database.config() + OTHER_TABLE)).client(), "a"),
        2006
    );

    // With the right table, a server on the old RDB issues IDs at once. So does a copy of the whole directory.
    assert!(on_rdb("").client().number("IDGEN.NEXT a") > 2005);
    let copy = Server::new(&database.config());
    old.while_frozen(|| copy_directory(old.dir.path(), copy.dir.path()));
    assert!(copy.started().client().number("IDGEN.NEXT a") > 2005);
}

fn a_restart_while_the_table_is_away_waits_for_it(backend: Backend) {
    let database = Database::start(backend);
    let mut server = ready(&database.config());
    server.client().run("IDGEN.SEGMENT plain 5");
    ready(&database.config())
        .client()
        .run("IDGEN.SEGMENT plain 5000");
    database.dump();
    database.sql("DROP TABLE idgen_ledger");
    server.client().wait_for("idgen_in_doubt", "1");
    assert_eq!(server.client().run("IDGEN.NEXT plain"), "6");
    server.crash_and_restart();
    server.assert_in_doubt("table is missing");
    database.restore_dump();
    assert!(next(&mut server.client(), "plain") > 5005);
}

fn no_write_commits_in_an_emptied_table(backend: Backend) {
    let database = Database::start(backend);
    let server = ready(&database.config());
    let mut client = server.client();
    client.run("IDGEN.SEGMENT plain 1000");
    database.sql("TRUNCATE TABLE idgen_ledger");
    client.refuses("IDGEN.SEGMENT new 5", "TRYAGAIN", "emptied");
    server.client().run("IDGEN.ADVANCE plain 7000");
    // A new server must not take the emptied table for a first start either.
    Server::start(&database.config()).assert_in_doubt("emptied");
    assert_eq!(database.sql("SELECT count(*) FROM idgen_ledger"), ["0"]);
    client.retry("IDGEN.RESUME");
    assert_eq!(next(&mut ready(&database.config()).client(), "plain"), 7001);
}

fn on_lost_ledger_hold_causes_doubt_only_while_there_is_no_table(backend: Backend) {
    let database = Database::start(backend);
    let config = database.config() + "\nidgen.on-lost-ledger hold\n";
    let [first, second] = [(); 2].map(|()| Server::start(&config));
    first.assert_in_doubt("on-lost-ledger is set to hold");
    first.client().retry("IDGEN.RESUME");
    assert_eq!(first.client().run("IDGEN.SEGMENT a 5"), "1 5");
    assert!(next(&mut second.client(), "a") > 5);
    assert!(Server::start(&config).client().number("IDGEN.NEXT a") > 5);
}

#[test]
fn without_its_url_a_server_is_in_doubt_until_the_url_is_back() {
    let database = Database::start(Backend::Postgres);
    for stop in [Server::kill, Server::shut_down] {
        let mut server = ready(&database.config());
        server.client().run("IDGEN.SEGMENT plain 1");
        stop(&mut server);
        let later = ready(&database.config())
            .client()
            .number("IDGEN.INCRBY plain 1000");
        let with_url = server.config.clone();
        server.config = with_url.replace(&database.config(), "");
        server.launch();
        server.restart();
        server.assert_in_doubt("it last ran with a ledger-url");
        server.config = with_url;
        server.restart();
        assert!(server.client().number("IDGEN.NEXT plain") > later);
    }
}

#[test]
fn with_the_sql_ledger_no_id_waits_for_the_ledger_file() {
    let database = Database::start(Backend::Postgres);
    let server = Server::new(&database.config()).with_faulty_disk().started();
    let mut client = server.client();
    client.run("IDGEN.SEGMENT plain 100");
    server.set_disk("hang");
    client.run("IDGEN.SEGMENT plain 100001");
    client.wait_for("idgen_ledger_file_status", "stalled");
    assert_eq!(client.info("idgen_ledger_status"), "ok");
}
