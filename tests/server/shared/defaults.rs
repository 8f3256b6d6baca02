//! The settings and users of the database. A setting that could repeat an ID is overridden, or refused with its cause.

use std::thread;

use super::{assert_refuses, next, ready};
use crate::harness::{Backend, Database, Issued, PASSWORD, Server, wait_until};

on_each_database!(
    settings_that_lose_commits_are_refused_unless_the_url_accepts_them,
    a_table_that_loses_commits_is_refused,
    the_manuals_statements_create_the_table_and_list_its_generators,
);

fn is_mariadb(database: &Database) -> bool {
    database.sql("SELECT version()")[0].contains("MariaDB")
}

fn settings_that_lose_commits_are_refused_unless_the_url_accepts_them(backend: Backend) {
    let mut database = Database::start(backend);
    let cases = backend.pick(
        &[("--fsync=off", "fsync")][..],
        &[
            (
                "--innodb-flush-log-at-trx-commit=2",
                "innodb_flush_log_at_trx_commit",
            ),
            (
                "--log-bin=binlog --server-id=1 --sync-binlog=0",
                "sync_binlog",
            ),
        ],
    );
    let server = ready(&database.config());
    for (options, cause) in cases {
        database.relaunch_with(options);
        assert_refuses(&server, cause);
        assert_refuses(&server, "accept_lost_commits");
        let accepting = ready(&format!(
            "idgen.ledger-url {}?accept_lost_commits=true",
            database.url()
        ));
        assert!(next(&mut accepting.client(), "k") > 0);
    }
    database.relaunch_with(backend.pick("", "--log-bin=binlog --server-id=1 --sync-binlog=1"));
    assert!(next(&mut server.client(), "k") > 0);
}

/// Neon runs with fsync off, and commits to a quorum. idgen recognises Neon by a `neon.*` setting, which a stock
/// PostgreSQL accepts as a placeholder.
#[test]
fn neon_is_accepted_with_fsync_off() {
    let mut database = Database::start(Backend::Postgres);
    database.relaunch_with("--fsync=off --neon.safekeepers=keeper:5454");
    assert!(next(&mut ready(&database.config()).client(), "k") > 0);
}

#[test]
fn mariadb_that_syncs_each_commit_itself_needs_no_synced_binary_log() {
    let mut database = Database::start(Backend::Mysql);
    let options =
        "--log-bin=binlog --server-id=1 --sync-binlog=0 --innodb-flush-log-at-trx-commit=3";
    database.relaunch_with(options);
    let mut server = Server::start(&database.config());
    // MySQL has no value 3, and takes it for 2, which can lose commits.
    if !is_mariadb(&database) {
        return assert_refuses(&server, "innodb_flush_log_at_trx_commit");
    }
    server.client().retry("IDGEN.SEGMENT k 1000");
    server.kill();
    database.relaunch_with(options);
    assert!(next(&mut ready(&database.config()).client(), "k") > 1000);
}

/// A trigger raises the errors by which Group Replication reports a conflict.
#[test]
fn a_race_that_is_lost_in_group_replication_is_no_outage() {
    let database = Database::start(Backend::Mysql);
    let server = ready(&format!("{}idgen.timeout-ms 60000", database.config()));
    for (code, text) in [
        (3101, "Plugin instructed the server to rollback"),
        (1180, "Got error 149 during COMMIT"),
    ] {
        database.sql(&format!(
            "CREATE TRIGGER conflict BEFORE INSERT ON idgen_ledger FOR EACH ROW IF NEW.name = 'k{code}' AND \
             @lost{code} IS NULL THEN SET @lost{code} = 1; SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = {code}, \
             MESSAGE_TEXT = '{text}'; END IF"
        ));
        assert_eq!(
            server.client().run(&format!("IDGEN.SEGMENT k{code} 1")),
            "1 1"
        );
        database.sql("DROP TRIGGER conflict");
    }
    assert!(!server.log().contains("database fails"));
}

#[test]
fn the_table_is_made_where_gtids_are_enforced() {
    let mut database = Database::start(Backend::Mysql);
    database.relaunch_with(
        "--log-bin=binlog --server-id=1 --sync-binlog=1 --loose-gtid-mode=ON --loose-enforce-gtid-consistency=ON",
    );
    assert_eq!(
        ready(&database.config()).client().run("IDGEN.SEGMENT k 1"),
        "1 1"
    );
}

#[test]
fn a_user_who_may_not_see_the_system_identifier_can_use_the_ledger() {
    let database = Database::start(Backend::Postgres);
    database.sql("REVOKE EXECUTE ON FUNCTION pg_control_system() FROM PUBLIC");
    assert_eq!(
        ready(&database.config()).client().run("IDGEN.SEGMENT k 1"),
        "1 1"
    );
}

fn the_manuals_statements_create_the_table_and_list_its_generators(backend: Backend) {
    let manual = include_str!("../../../docs/sql-ledger.md");
    let statement = |start: &str| {
        let label = format!("-- {}\n", backend.pick("PostgreSQL", "MySQL and MariaDB"));
        let text = manual
            .split(&label)
            .find(|it| it.starts_with(start))
            .unwrap();
        text.split_once(';').unwrap().0.to_owned()
    };
    let database = Database::start(backend);
    database
        .session_of_the_modules_user()
        .run(&statement("CREATE TABLE"));
    let server = Server::start(&database.config());
    server.assert_in_doubt("created by hand");
    let mut client = server.client();
    client.retry("IDGEN.RESUME");
    client.run("IDGEN.SEGMENT orders:eu 1");
    assert_eq!(database.sql(&statement("SELECT")), ["orders:eu"]);
}

fn a_table_that_loses_commits_is_refused(backend: Backend) {
    let database = Database::start(backend);
    let server = ready(&database.config());
    database.sql(backend.pick(
        "ALTER TABLE idgen_ledger SET UNLOGGED",
        "ALTER TABLE idgen_ledger ENGINE = MyISAM",
    ));
    assert_refuses(&server, backend.pick("UNLOGGED", "MyISAM"));
}

#[test]
fn a_reservation_is_durable_where_synchronous_commit_is_off() {
    let mut database = Database::start(Backend::Postgres);
    let options = "--synchronous_commit=off --wal_writer_delay=10s --wal_writer_flush_after=1GB";
    database.relaunch_with(options);
    let mut server = ready(&database.config());
    assert_eq!(server.client().run("IDGEN.SEGMENT k 1"), "1 1");
    assert_eq!(server.client().run("IDGEN.SEGMENT k 1000"), "2 1001");
    server.kill();
    database.relaunch_with(options);
    assert!(next(&mut ready(&database.config()).client(), "k") > 1001);
}

#[test]
fn a_write_whose_wait_for_the_standby_is_cancelled_gives_no_ids() {
    let database = Database::start(Backend::Postgres);
    let server = ready(&format!("{}idgen.timeout-ms 3000", database.config()));
    let mut admin = database.admin_session();
    admin.run("ALTER SYSTEM SET synchronous_standby_names = 'away'");
    admin.run("SELECT pg_reload_conf()");
    wait_until("the setting holds", || {
        admin.run("SHOW synchronous_standby_names") == ["away"]
    });
    let mut cancel = || {
        admin.run("SELECT pg_cancel_backend(pid)::text FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
    };
    wait_until("a commit waits", || !cancel().is_empty());
    thread::scope(|scope| {
        let call = scope.spawn(|| server.client().refuses("IDGEN.NEXT k", "TRYAGAIN", ""));
        wait_until("the call has its reply", || {
            cancel().is_empty() && call.is_finished()
        });
    });
    server.wait_for_log("synchronous standby was cancelled");
}

#[test]
fn two_users_with_schemas_of_their_own_do_not_get_a_table_each() {
    let database = Database::start(Backend::Postgres);
    database.sql(&format!(
        "CREATE USER other PASSWORD '{PASSWORD}'; CREATE SCHEMA idgen AUTHORIZATION idgen; \
         CREATE SCHEMA other AUTHORIZATION other"
    ));
    let first = ready(&database.config());
    assert_eq!(
        first.client().info("idgen_ledger_table"),
        "ids.idgen.idgen_ledger"
    );
    let config = database.config().replace("//idgen", "//other");
    assert_refuses(&Server::start(&config), "idgen.idgen_ledger exists");
    let apart = ready(&format!("{config}idgen.ledger-table other.idgen_ledger"));
    assert_eq!(apart.client().run("IDGEN.SEGMENT k 1"), "1 1");
}

#[test]
fn a_read_only_host_is_skipped_even_for_a_user_who_could_write_to_it() {
    let databases = [(); 2].map(|()| Database::start(Backend::Mysql));
    databases
        .iter()
        .for_each(|it| _ = it.sql("GRANT ALL ON *.* TO idgen"));
    databases[1].sql("SET GLOBAL read_only = 1");
    let servers = [[0, 1], [1, 0]].map(|[first, second]| {
        let hosts = format!("@127.0.0.1:{},", databases[first].port);
        ready(&format!(
            "idgen.ledger-url {}",
            databases[second].url().replace('@', &hosts)
        ))
    });
    assert_eq!(
        servers
            .each_ref()
            .map(|it| it.client().run("IDGEN.SEGMENT k 1")),
        ["1 1", "34 34"]
    );
    databases[0].sql("SET GLOBAL read_only = 1");
    servers[0]
        .client()
        .refuses("IDGEN.SEGMENT k 500", "TRYAGAIN", "");
    assert_refuses(&servers[0], "read-only");
}

#[test]
fn racing_primaries_are_not_refused_under_snapshot_isolation() {
    let mut database = Database::start(Backend::Mysql);
    database.relaunch_with("--loose-innodb-snapshot-isolation=ON");
    let servers = [(); 3].map(|()| ready(&format!("{}idgen.timeout-ms 60000", database.config())));
    servers[0].client().run("IDGEN.CREATE k SEQUENCE RESERVE 0");
    let take = |server: &Server| server.client().pipeline("IDGEN.NEXT k", 300);
    let ids = thread::scope(|scope| {
        servers
            .each_ref()
            .map(|it| scope.spawn(move || take(it)))
            .map(|it| it.join().unwrap())
    });
    let mut issued = Issued::default();
    ids.concat()
        .into_iter()
        .for_each(|id| _ = issued.record("IDGEN.NEXT k", &id.unwrap()));
    issued.assert_unique();
}

#[test]
fn a_user_with_another_authentication_plugin_connects() {
    let database = Database::start(Backend::Mysql);
    database.sql(&if is_mariadb(&database) {
        format!("INSTALL SONAME 'auth_ed25519'; ALTER USER idgen IDENTIFIED VIA ed25519 USING PASSWORD('{PASSWORD}')")
    } else {
        format!("ALTER USER idgen IDENTIFIED WITH caching_sha2_password BY '{PASSWORD}'")
    });
    assert_eq!(
        ready(&database.config()).client().run("IDGEN.SEGMENT k 1"),
        "1 1"
    );
}
