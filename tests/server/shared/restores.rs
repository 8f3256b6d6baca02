//! A table that is restored or moved while servers run, by the databases' own tools.

use super::{next, ready};
use crate::harness::{Backend, Database, Server, wait_until};

on_each_database!(
    after_a_restore_over_the_live_table_the_lost_reservations_are_written_back,
    a_dropped_database_waits_for_its_restore,
    a_new_database_gets_every_generator,
    a_data_only_restore_follows_a_truncate_under_load,
);

/// Starts a server, takes IDs from the generator `idle`, dumps the database, and takes more IDs. The dump lacks the
/// last reservation, and no later call on `idle` will write it again.
fn start_and_issue_past_a_dump(database: &Database) -> Server {
    let server = ready(&database.config());
    let mut client = server.client();
    client.run_all(&[
        "IDGEN.SEGMENT idle 10",
        "IDGEN.CREATE busy SEQUENCE RESERVE 0",
    ]);
    database.dump();
    client.run("IDGEN.SEGMENT idle 100000");
    server
}

#[track_caller]
fn assert_an_empty_server_goes_on(database: &Database, running: &Server) {
    running.client().wait_for("idgen_ledger_status", "ok");
    assert!(next(&mut ready(&database.config()).client(), "idle") > 100_010);
}

fn after_a_restore_over_the_live_table_the_lost_reservations_are_written_back(backend: Backend) {
    let database = Database::start(backend);
    let server = start_and_issue_past_a_dump(&database);
    database.restore_dump();
    // The writes for `busy` succeed after the restore. They must not hide from the server that the table has gone back.
    wait_until("the idle generator's row is written back", || {
        next(&mut server.client(), "busy");
        database.sql("SELECT reserved FROM idgen_ledger WHERE name = 'idle'") == ["100042"]
    });
    assert_an_empty_server_goes_on(&database, &server);
}

fn a_dropped_database_waits_for_its_restore(backend: Backend) {
    let database = Database::start(backend);
    let server = start_and_issue_past_a_dump(&database);
    Server::start(&database.config())
        .client()
        .retry("IDGEN.SEGMENT unmet 50");
    database.dump();
    database.server_sql(backend.pick("DROP DATABASE ids WITH (FORCE)", "DROP DATABASE ids"));
    database.server_sql(backend.pick("CREATE DATABASE ids OWNER idgen", "CREATE DATABASE ids"));
    server.wait_for_log("its ledger table is missing");
    server
        .client()
        .refuses("IDGEN.NEXT new", "TRYAGAIN", "IDGEN.RESUME");
    database.restore_dump();
    assert_an_empty_server_goes_on(&database, &server);
    assert!(next(&mut server.client(), "unmet") > 50);
}

fn a_new_database_gets_every_generator(backend: Backend) {
    let [old, new] = [backend, Backend::Postgres].map(Database::start);
    let server = ready(&old.config());
    server.wait_for_log(backend.pick(
        "created the table ids.public.idgen_ledger",
        "created the table ids.idgen_ledger",
    ));
    let other = ready(&format!("{}idgen.timeout-ms 60000", old.config()));
    other
        .client()
        .run("EVAL \"for i = 1, 600 do redis.call('IDGEN.SEGMENT', 'name' .. i, 7) end\" 0");
    drop(other);
    let mut client = server.client();
    client.run_all(&[
        "MULTI",
        &format!("CONFIG SET idgen.ledger-url {}", new.url()),
        "INFO idgen",
    ]);
    assert!(!client.run("EXEC").contains("idgen_ledger_status:ok"));
    client.wait_for("idgen_ledger_status", "ok");
    assert_eq!(
        new.sql("SELECT count(*) FROM idgen_ledger WHERE db = 0"),
        ["600"]
    );
    assert_eq!(client.info("idgen_ledger_table"), "ids.public.idgen_ledger");
}

fn a_data_only_restore_follows_a_truncate_under_load(backend: Backend) {
    let database = Database::start(backend);
    let server = ready(&database.config());
    let mut client = server.client();
    client.run_all(&[
        "IDGEN.SEGMENT idle 1000",
        "IDGEN.CREATE busy SEQUENCE RESERVE 0",
    ]);
    database.sql("CREATE TABLE backup AS SELECT * FROM idgen_ledger");
    let last = std::thread::scope(|scope| {
        let ids =
            scope.spawn(|| std::iter::from_fn(|| client.try_run("IDGEN.NEXT busy").ok()).last());
        wait_until("the server reserves IDs", || {
            server.client().stat("reservations") > 20
        });
        database.sql("TRUNCATE TABLE idgen_ledger");
        ids.join().unwrap().unwrap()
    });
    server.assert_in_doubt("emptied");
    database.sql("INSERT INTO idgen_ledger SELECT * FROM backup");
    assert!(next(&mut client, "busy") > last.parse().unwrap());
    assert!(next(&mut ready(&database.config()).client(), "idle") > 1000);
}
