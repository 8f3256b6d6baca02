//! A database that is away, refuses, or has lost commits.

use crate::harness::{
    Backend, Database, Issued, Load, PASSWORD, Proxy, Server, create_every_kind, wait_until,
};

on_each_database!(
    a_server_recovers_after_its_database_was_stopped_or_silent,
    a_server_recovers_after_its_database_was_read_only_or_out_of_connections,
    a_server_writes_its_generators_back_after_a_restore_or_the_loss_of_the_table,
    a_url_with_a_new_password_takes_effect_once_the_database_accepts_it,
    only_a_trusted_certificate_is_accepted,
    a_busy_generators_reserve_lasts_through_an_outage_of_a_minute,
);

fn start_under_load(url: &str) -> (Server, Load) {
    let server = Server::start(&format!(
        "idgen.ledger-url {url}\nidgen.timeout-ms 300\nloglevel verbose"
    ));
    create_every_kind(&mut server.client());
    let load = Load::default().on(&[server.port]);
    load.wait_for_successes(server.port);
    (server, load)
}

/// Waits until the error reply, INFO and the log each name one of the `causes`. None of them may show the password.
#[track_caller]
fn assert_fails_with(server: &Server, causes: &[&str]) {
    let (mut client, mut shown) = (server.client(), String::new());
    let has_cause = |text: &str| causes.iter().any(|cause| text.contains(cause));
    wait_until(&format!("the server reports {causes:?}"), || {
        let reply = client.try_run(&format!("IDGEN.NEXT new{}", fastrand::u64(..)));
        let (error, info) = (reply.err().unwrap_or_default(), client.run("INFO idgen"));
        shown = format!("{error}{info}{}", server.log());
        error.starts_with("TRYAGAIN")
            && info.contains("status:failing")
            && [error, info, server.log()].iter().all(|it| has_cause(it))
    });
    assert!(!shown.contains(PASSWORD));
    assert_eq!(client.run("SET other 1"), "OK");
}

/// Asserts that a new URL fails with one of the `causes`, and that the server still issues IDs through the old URL.
#[track_caller]
fn assert_move_waits_with(server: &Server, load: &Load, causes: &[&str]) {
    let (mut client, mut shown) = (server.client(), Vec::new());
    wait_until(&format!("the server reports {causes:?}"), || {
        shown = vec![
            client.run("INFO idgen"),
            client.run("IDGEN.DOCTOR"),
            server.log(),
        ];
        shown
            .iter()
            .all(|text| causes.iter().any(|cause| text.contains(cause)))
    });
    assert!(shown[0].contains("status:failing") && !shown.concat().contains(PASSWORD));
    client.run(&format!("IDGEN.NEXT new{}", fastrand::u64(..)));
    load.wait_for_successes(server.port);
}

#[track_caller]
fn assert_resumes(server: &Server, load: &Load) {
    server.client().wait_for("idgen_ledger_status", "ok");
    server
        .client()
        .retry(&format!("IDGEN.NEXT new{}", fastrand::u64(..)));
    load.wait_for_successes(server.port);
}

fn a_server_recovers_after_its_database_was_stopped_or_silent(backend: Backend) {
    let mut database = Database::start(backend);
    let (mut server, load) = start_under_load(&database.url());
    database.kill();
    assert_fails_with(&server, &["refused"]);
    server.crash_and_restart();
    assert_fails_with(&server, &["refused"]);
    assert_eq!(server.client().run("IDGEN.DECODE plain 5"), "seq 5");
    database.launch();
    assert_resumes(&server, &load);

    let link = Proxy::to(database.port);
    server.client().run(&format!(
        "CONFIG SET idgen.ledger-url {}",
        database.url_at(link.port)
    ));
    assert_resumes(&server, &load);
    link.stall();
    server.client().wait_for("idgen_ledger_status", "stalled");
    server
        .client()
        .refuses("IDGEN.NEXT new", "TRYAGAIN", "has not answered");
    assert_fails_with(&server, &["has not answered for 5 seconds"]);
    link.resume();
    assert_resumes(&server, &load);
    load.finish().assert_unique();
}

fn a_server_recovers_after_its_database_was_read_only_or_out_of_connections(backend: Backend) {
    let mut database = Database::start(backend);
    let link = Proxy::to(database.port);
    let (server, load) = start_under_load(&database.url_at(link.port));
    database.kill();
    database.launch_with(backend.pick("--default_transaction_read_only=on", "--read-only"));
    assert_fails_with(&server, &["read-only"]);
    database.kill();
    database.launch();
    assert_resumes(&server, &load);

    database.sql(backend.pick(
        "ALTER USER idgen CONNECTION LIMIT 1",
        "ALTER USER idgen WITH MAX_USER_CONNECTIONS 1",
    ));
    link.stall();
    database.relaunch_with("");
    let only_session = database.session_of_the_modules_user();
    link.resume();
    assert_fails_with(&server, &["too many connections", "max_user_connections"]);
    drop(only_session);
    assert_resumes(&server, &load);
    load.finish().assert_unique();
}

fn a_server_writes_its_generators_back_after_a_restore_or_the_loss_of_the_table(backend: Backend) {
    let mut database = Database::start(backend);
    let (mut server, load) = start_under_load(&database.url());
    database.back_up();
    let drop_table = |database: &mut Database| drop(database.sql("DROP TABLE idgen_ledger"));
    for (round, loss) in [Database::restore_backup, drop_table]
        .into_iter()
        .enumerate()
    {
        assert_resumes(&server, &load);
        server.client().retry("IDGEN.SEGMENT idle 1000");
        loss(&mut database);
        if round == 1 {
            server.wait_for_log("its ledger table is missing");
            server.client().retry("IDGEN.RESUME");
        }
        server.client().wait_for("idgen_ledger_status", "ok");
        wait_until("the idle generator's row is written back", || {
            let has_table = !database
                .sql("SELECT 'x' FROM information_schema.tables WHERE table_name = 'idgen_ledger'")
                .is_empty();
            has_table
                && database.sql("SELECT reserved FROM idgen_ledger WHERE name = 'idle'")
                    == [server.client().map("IDGEN.INFO idle")["reserved"].clone()]
        });
        assert_resumes(&server, &load);
        server.wipe_and_restart();
        assert!(
            server
                .client()
                .retry("IDGEN.NEXT idle")
                .parse::<usize>()
                .unwrap()
                > 1000 * (round + 1)
        );
    }
    assert_resumes(&server, &load);
    load.finish().assert_unique();
}

fn a_url_with_a_new_password_takes_effect_once_the_database_accepts_it(backend: Backend) {
    let database = Database::start(backend);
    let (server, load) = start_under_load(&database.url());
    let mut client = server.client();
    let rotated = database
        .url()
        .replace(PASSWORD, &format!("{PASSWORD}%2F%40new"));
    client.run(&format!("CONFIG SET idgen.ledger-url {rotated}"));
    assert_move_waits_with(
        &server,
        &load,
        &["password authentication failed", "Access denied"],
    );
    database.sql(&format!(
        "ALTER USER idgen {} '{PASSWORD}/@new'",
        backend.pick("PASSWORD", "IDENTIFIED BY")
    ));
    assert_resumes(&server, &load);
    let refusal = client
        .try_run(&format!("CONFIG SET idgen.ledger-url {rotated}?no-such=1"))
        .unwrap_err();
    assert!(refusal.contains("ledger-url is not valid"), "{refusal}");
    load.finish().assert_unique();
    let shown = [refusal, client.run("INFO everything"), server.log()].concat();
    assert!(!shown.contains(PASSWORD));
}

fn only_a_trusted_certificate_is_accepted(backend: Backend) {
    let database = Database::start(backend);
    let trusting = |file| {
        format!(
            "{}?{}={}",
            database.url(),
            backend.pick("sslrootcert", "ssl-ca"),
            database.path(file)
        )
    };
    let (server, load) = start_under_load(&trusting("ca.pem"));
    let system_roots = format!(
        "{}?{}",
        database.url(),
        backend.pick("sslmode=require", "ssl-mode=VERIFY_IDENTITY")
    );
    for url in [trusting("other.pem"), system_roots] {
        server
            .client()
            .run(&format!("CONFIG SET idgen.ledger-url {url}"));
        assert_move_waits_with(&server, &load, &["invalid peer certificate"]);
        server.client().run(&format!(
            "CONFIG SET idgen.ledger-url {}",
            trusting("ca.pem")
        ));
        assert_resumes(&server, &load);
    }
    load.finish().assert_unique();
}

/// The test moves the server's clock by a second for each burst, so it does not take a real minute.
fn a_busy_generators_reserve_lasts_through_an_outage_of_a_minute(backend: Backend) {
    let mut database = Database::start(backend);
    let config = format!("{}idgen.snowflake-reserve-seconds 150", database.config());
    let server = Server::new(&config)
        .with_clock("2026-12-25T11:00:00Z")
        .started();
    let (mut client, mut issued) = (server.client(), Issued::default());
    create_every_kind(&mut client);
    let mut refusals = 0;
    for second in 0..160 {
        server.freeze_clock(&format!(
            "2026-12-25 12:{:02}:{:02}",
            second / 60,
            second % 60
        ));
        if second == 100 {
            client.wait_for("idgen_ledger_queued_writes", "0");
            database.kill();
            client.wait_for("idgen_ledger_status", "failing");
            refusals = client.stat("refused_ledger");
        }
        issued.burst(&mut client);
    }
    assert_eq!(client.stat("refused_ledger"), refusals);
    issued.assert_unique();
}

#[test]
fn the_ledger_works_behind_pgbouncer_in_transaction_mode() {
    let mut database = Database::start(Backend::Postgres);
    let url = {
        let port = database.start_pooler();
        database.url_at(port)
    };
    let (first, load) = start_under_load(&url);
    let others = [(); 2].map(|()| Server::start(&format!("idgen.ledger-url {url}")));
    let load = load.on(&[others[0].port]).on(&[others[1].port]);
    for server in others.iter().chain([&first]) {
        assert_resumes(server, &load);
        assert!(!server.log().contains("database fails"));
    }
    database.kill();
    first.client().wait_for("idgen_ledger_status", "failing");
    database.launch();
    assert_resumes(&first, &load);
    load.finish().assert_unique();
}
