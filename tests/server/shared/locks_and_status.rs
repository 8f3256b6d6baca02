//! Locks and failing writes in the database. The module leaves no statements waiting, and its status tells the truth.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use super::{next, ready};
use crate::harness::{Backend, Database, Issued, Proxy, Server, wait_until};

on_each_database!(
    a_table_lock_leaves_no_waiting_connections,
    a_locked_row_refuses_only_its_generator,
    the_status_is_failing_while_no_new_generator_fits,
    the_status_stays_unhealthy_until_a_write_succeeds,
    a_distant_primary_gets_priority_and_a_lost_race_is_no_outage,
);

/// Watches the module's connections until the module has given up two statements. Asserts that it has ended each of
/// them in the database, so that waiting statements do not pile up.
fn assert_leaves_none_waiting(database: &Database, server: &Server) {
    let (mut seen, mut most) = (Vec::new(), 0);
    let waiting = || {
        match database.backend {
        Backend::Postgres => database.sql(
            "SELECT pid || ' ' || query_start FROM pg_stat_activity WHERE usename = 'idgen' AND wait_event IN ('relation', 'SyncRep')",
        ),
        Backend::Mysql => database.mysql_connections("metadata lock"),
    }
    };
    wait_until("a third statement waits", || {
        let now = waiting();
        most = most.max(now.len());
        seen.extend(
            now.into_iter()
                .filter(|it| !seen.contains(it))
                .collect::<Vec<_>>(),
        );
        thread::sleep(std::time::Duration::from_millis(200));
        seen.len() >= 3
    });
    assert!(most == 1 && database.connections() <= 2, "{most}");
    assert_eq!(server.client().info("idgen_ledger_status"), "failing");
}

fn a_table_lock_leaves_no_waiting_connections(backend: Backend) {
    let mut database = Database::start(backend);
    let port = match backend {
        Backend::Postgres => database.start_pooler(),
        Backend::Mysql => database.port,
    };
    let server = ready(&format!("idgen.ledger-url {}", database.url_at(port)));
    let mut admin = database.admin_session();
    admin.run(backend.pick(
        "BEGIN; LOCK TABLE idgen_ledger",
        "LOCK TABLES idgen_ledger WRITE",
    ));
    assert_leaves_none_waiting(&database, &server);
    admin.run(backend.pick("COMMIT", "UNLOCK TABLES"));
    assert_eq!(server.client().retry("IDGEN.SEGMENT k 1"), "1 1");
}

#[test]
fn a_synchronous_standby_that_is_away_leaves_no_waiting_connections() {
    let database = Database::start(Backend::Postgres);
    let server = ready(&database.config());
    database.sql("ALTER SYSTEM SET synchronous_standby_names = 'away'");
    database.sql("SELECT pg_reload_conf()");
    assert_leaves_none_waiting(&database, &server);
    server
        .client()
        .refuses("IDGEN.NEXT k", "TRYAGAIN", "database fails");
}

fn a_locked_row_refuses_only_its_generator(backend: Backend) {
    let database = Database::start(backend);
    let server = ready(&database.config());
    let (mut client, mut admin) = (server.client(), database.admin_session());
    client.retry("IDGEN.CREATE locked SEQUENCE RESERVE 0");
    client.retry("IDGEN.CREATE free SEQUENCE RESERVE 0");
    let id = database.sql(backend.pick(
        "SELECT encode(id, 'hex') FROM idgen_ledger WHERE name = 'locked'",
        "SELECT hex(id) FROM idgen_ledger WHERE name = 'locked'",
    ));
    admin.run(&format!(
        "BEGIN; SELECT 'x' FROM idgen_ledger WHERE id = {} FOR UPDATE",
        database.bytes(&id[0])
    ));
    client.refuses("IDGEN.NEXT locked", "TRYAGAIN", "row is locked");
    client.wait_for("idgen_ledger_status", "stalled");
    assert!(client.info("idgen_ledger_error").contains("locked"));
    for _ in 0..100 {
        client.refuses(
            "EVAL \"return redis.call('IDGEN.NEXT', 'locked')\" 0",
            "TRYAGAIN",
            "row is locked",
        );
    }
    assert_eq!(client.stat("inline_waits"), 0);

    client.run("CONFIG SET idgen.timeout-ms 600000");
    let mut waiting = server.client();
    waiting.send("IDGEN.NEXT locked");
    for round in 1..=50 {
        assert_eq!(client.number("IDGEN.NEXT free"), round);
        client.run(&format!("IDGEN.NEXT new{round}"));
    }
    assert_eq!(client.stat("held_replies_now"), 1);
    assert!(!server.log().contains("database fails"));
    admin.run("COMMIT");
    assert_eq!(waiting.receive_text(), "1");
    client.wait_for("idgen_ledger_status", "ok");
}

/// A trigger stands in for a full disk, on which a row can be changed but no row can be added.
fn the_status_is_failing_while_no_new_generator_fits(backend: Backend) {
    let database = Database::start(backend);
    let server = ready(&database.config());
    let mut client = server.client();
    client.run("IDGEN.CREATE old SEQUENCE RESERVE 0");
    database.sql(backend.pick(
        "CREATE FUNCTION fail() RETURNS trigger AS 'BEGIN RAISE disk_full; END' LANGUAGE plpgsql; \
         CREATE TRIGGER no_room AFTER INSERT ON idgen_ledger FOR EACH ROW EXECUTE FUNCTION fail()",
        "CREATE TRIGGER no_room AFTER INSERT ON idgen_ledger FOR EACH ROW SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'disk_full'",
    ));
    client.refuses("IDGEN.NEXT new", "TRYAGAIN", "disk_full");
    for id in 1..=20 {
        assert_eq!(next(&mut client, "old"), id);
        assert_eq!(client.info("idgen_ledger_status"), "failing");
    }
    assert!(
        client
            .info("idgen_ledger_error")
            .contains("takes no new rows")
    );
    database.sql(backend.pick(
        "DROP TRIGGER no_room ON idgen_ledger",
        "DROP TRIGGER no_room",
    ));
    client.wait_for("idgen_ledger_status", "ok");
    assert_eq!(
        database.sql("SELECT 'x' FROM idgen_ledger WHERE name = ''"),
        [""; 0]
    );
}

fn the_status_stays_unhealthy_until_a_write_succeeds(backend: Backend) {
    let database = Database::start(backend);
    let server = ready(&database.config());
    let mut client = server.client();
    // Each fault comes with its remedy and its error. The trigger stands in for a full disk: only a write that changes
    // something fails.
    let faults = backend.pick(
        [
            ("REVOKE INSERT ON idgen_ledger FROM idgen", "GRANT INSERT ON idgen_ledger TO idgen", "permission denied"),
            (
                "CREATE FUNCTION fail() RETURNS trigger AS 'BEGIN RAISE disk_full; END' LANGUAGE plpgsql; \
                 CREATE TRIGGER no_room BEFORE INSERT OR UPDATE ON idgen_ledger FOR EACH ROW EXECUTE FUNCTION fail()",
                "DROP TRIGGER no_room ON idgen_ledger",
                "disk_full",
            ),
        ],
        [
            ("REVOKE INSERT ON ids.* FROM idgen; KILL CONNECTION_OF", "GRANT INSERT ON ids.* TO idgen", "INSERT command denied"),
            (
                "CREATE TRIGGER no_room BEFORE INSERT ON idgen_ledger FOR EACH ROW SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'disk_full'",
                "DROP TRIGGER no_room",
                "disk_full",
            ),
        ],
    );
    for (fault, remedy, cause) in faults {
        // MySQL applies a change of a database's grants only to new connections. So its first fault also kills the
        // module's connection.
        let own = (backend == Backend::Mysql).then(|| database.mysql_connections("").remove(0));
        database.sql(&fault.replace("CONNECTION_OF", &own.unwrap_or_default()));
        wait_until(cause, || client.info("idgen_ledger_error").contains(cause));
        for _ in 0..200 {
            assert_eq!(client.info("idgen_ledger_status"), "failing");
            thread::sleep(std::time::Duration::from_millis(5));
        }
        database.sql(remedy);
        client.wait_for("idgen_ledger_status", "ok");
    }
}

fn a_distant_primary_gets_priority_and_a_lost_race_is_no_outage(backend: Backend) {
    let database = Database::start(backend);
    database.sql(backend.pick(
        "ALTER USER idgen SET default_transaction_isolation = 'repeatable read'",
        "SET GLOBAL TRANSACTION ISOLATION LEVEL REPEATABLE READ",
    ));
    let link = Proxy::to(database.port);
    let start = |port| {
        ready(&format!(
            "idgen.ledger-url {}\nidgen.timeout-ms 30000",
            database.url_at(port)
        ))
    };
    let servers = [database.port, database.port, link.port].map(start);
    link.delay(10);
    servers[0].client().run("IDGEN.CREATE k SEQUENCE RESERVE 0");
    let (is_over, mut issued) = (AtomicBool::new(false), Issued::default());
    let take = |server: &Server, limit: usize| {
        let mut client = server.client();
        let calls = (0..limit).take_while(|_| !is_over.load(SeqCst));
        let ids: Vec<_> = calls.map(|_| client.try_run("IDGEN.NEXT k")).collect();
        is_over.store(true, SeqCst);
        ids
    };
    let ids = thread::scope(|scope| {
        let near = [&servers[0], &servers[1]].map(|it| scope.spawn(|| take(it, usize::MAX)));
        [
            take(&servers[2], 10),
            near.map(|it| it.join().unwrap()).concat(),
        ]
        .concat()
    });
    ids.into_iter()
        .for_each(|id| _ = issued.record("IDGEN.NEXT k", &id.unwrap()));
    issued.assert_unique();
    assert!(
        servers
            .iter()
            .all(|it| !it.log().contains("database fails"))
    );
}

/// A read/write splitter such as ProxySQL sends a plain SELECT to a replica, which may lag. It sends SELECT FOR UPDATE
/// to the writer.
#[test]
fn mysql_gets_no_plain_select_and_its_sql_mode_does_not_matter() {
    let database = Database::start(Backend::Mysql);
    let is_mariadb = database.sql("SELECT version()")[0].contains("MariaDB");
    let mode = if is_mariadb {
        "EMPTY_STRING_IS_NULL,SIMULTANEOUS_ASSIGNMENT,ORACLE"
    } else {
        "ANSI,NO_BACKSLASH_ESCAPES"
    };
    database.sql(&format!(
        "SET GLOBAL sql_mode = '{mode}', log_output = 'TABLE', general_log = 1"
    ));
    let mut server = Server::start(&database.config());
    server.client().retry("IDGEN.CREATE \"\" SEQUENCE");
    server.restart();
    assert_eq!(next(&mut server.client(), "\"\""), 1);
    assert_eq!(server.client().run("IDGEN.DROP \"\""), "1");
    let sent = database.sql("SELECT CONVERT(argument USING latin1) FROM mysql.general_log WHERE user_host LIKE '%idgen%' AND argument LIKE '%idgen_ledger%'");
    let readings: Vec<_> = sent
        .iter()
        .filter(|it| it.trim_start_matches('(').starts_with("SELECT"))
        .collect();
    assert!(!readings.is_empty() && readings.iter().all(|it| it.contains("FOR UPDATE")));
}
