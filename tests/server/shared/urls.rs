//! `ledger-url` in the forms that providers show, each compared with the database's own client. Also
//! `ledger-password-file`.

use std::fs;
use std::net::TcpListener;
use std::process::Command;

use self::Expected::{Connects, Fails};
use crate::harness::{
    Backend, Database, PASSWORD, Server, free_port, postgres_program, wait_until,
};

on_each_database!(
    the_password_comes_from_a_file,
    a_silent_first_host_is_skipped
);

/// What a URL must do, in idgen and in the database's own client.
#[derive(Clone, Copy, PartialEq)]
enum Expected {
    Connects,
    Fails,
}

/// Starts a server with this URL. If its ledger fails, returns the server's `INFO idgen` as the error.
fn try_url(url: &str) -> Result<(), String> {
    let server = Server::start(&format!("idgen.ledger-url {url}"));
    let (mut client, mut info) = (server.client(), String::new());
    wait_until(url, || {
        info = client.run("INFO idgen");
        info.contains("idgen_ledger_status:ok") || info.contains("idgen_ledger_status:failing")
    });
    assert!(!server.log().contains(PASSWORD));
    info.contains("idgen_ledger_status:ok")
        .then_some(())
        .ok_or(info)
}

/// The database's URL with this query, in which `~` stands for the directory of the certificates.
fn url_with(database: &Database, query: &str) -> String {
    format!(
        "{}?{}",
        database.url(),
        query.replace('~', &database.path(""))
    )
}

#[track_caller]
fn assert_like_psql(url: &str, expected: Expected) {
    let works = expected == Connects;
    let psql = Command::new(postgres_program("psql"))
        .args([url, "-Xwc", "SELECT"])
        .output();
    assert_eq!(psql.unwrap().status.success(), works, "psql {url}");
    assert_eq!(try_url(url).is_ok(), works, "{url}: {:?}", try_url(url));
}

fn relaunch_with_hba_rule(database: &mut Database, rule: &str, options: &str) {
    let rules =
        format!("host all postgres 127.0.0.1/32 trust\nlocal all all scram-sha-256\n{rule}\n");
    fs::write(database.path("data/pg_hba.conf"), rules).unwrap();
    database.relaunch_with(&options.replace('~', &database.path("")));
}

#[test]
fn postgres_tls_options_work_as_in_psql() {
    let mut database = Database::start(Backend::Postgres);
    let rule = "hostssl all all 127.0.0.1/32 scram-sha-256";
    relaunch_with_hba_rule(&mut database, rule, "");
    for (query, expected) in [
        ("", Connects),
        ("sslmode=prefer", Connects),
        ("sslmode=allow", Connects),
        ("sslmode=disable", Fails),
        (
            "sslmode=verify-full&sslrootcert=~ca.pem&channel_binding=require",
            Connects,
        ),
        ("sslmode=verify-ca&sslrootcert=~other.pem", Fails),
        ("sslmode=verify-full&sslrootcert=system", Fails),
    ] {
        assert_like_psql(&url_with(&database, query), expected);
    }
    // Here idgen checks more than libpq does, and says what to write.
    for query in ["sslmode=require", "sslrootcert=system"] {
        let error = try_url(&url_with(&database, query)).unwrap_err();
        assert!(
            error.contains("sslrootcert") && error.contains("no-verify"),
            "{error}"
        );
    }
    try_url(&url_with(&database, "sslmode=no-verify")).unwrap();
    let version: u32 = database.sql("SHOW server_version_num")[0].parse().unwrap();
    assert_like_psql(
        &url_with(
            &database,
            "sslmode=verify-full&sslrootcert=~ca.pem&sslnegotiation=direct",
        ),
        if version >= 170_000 { Connects } else { Fails },
    );
    let socket = format!(
        "postgres://idgen:{PASSWORD}@/ids?host={}&port={}",
        database.path(""),
        database.port
    );
    assert_like_psql(&socket, Connects);

    relaunch_with_hba_rule(
        &mut database,
        rule,
        "--ssl_cert_file=~nameless.pem --ssl_key_file=~nameless.key",
    );
    assert_like_psql(
        &url_with(&database, "sslmode=verify-ca&sslrootcert=~ca.pem"),
        Connects,
    );
    assert_like_psql(
        &url_with(&database, "sslmode=verify-full&sslrootcert=~ca.pem"),
        Fails,
    );
    relaunch_with_hba_rule(
        &mut database,
        rule,
        "--ssl_cert_file=~other.pem --ssl_key_file=~other.key",
    );
    assert_like_psql(
        &url_with(&database, "sslmode=require&sslrootcert=~other.pem"),
        Connects,
    );
    assert_like_psql(
        &url_with(&database, "sslmode=require&sslrootcert=~ca.pem"),
        Fails,
    );

    relaunch_with_hba_rule(
        &mut database,
        "hostssl all all 127.0.0.1/32 cert",
        "--ssl_ca_file=~ca.pem",
    );
    fs::copy(database.path("client.key"), database.path("own.key")).unwrap();
    assert_like_psql(
        &url_with(&database, "sslcert=~client.pem&sslkey=~own.key"),
        Connects,
    );
    assert_like_psql(&database.url(), Fails);
    relaunch_with_hba_rule(
        &mut database,
        "hostnossl all all 127.0.0.1/32 scram-sha-256",
        "",
    );
    assert_like_psql(&database.url(), Connects);
}

#[test]
fn mysql_tls_options_work_as_in_its_own_client() {
    let mut database = Database::start(Backend::Mysql);
    let directory = database.path("");
    database.relaunch_with(&format!("--ssl-cert={directory}nameless.pem --ssl-key={directory}nameless.key --ssl-ca={directory}ca.pem --bind-address=127.0.0.1,::1"));
    database.sql("ALTER USER idgen REQUIRE SSL");
    let is_mariadb = database.sql("SELECT version()")[0].contains("MariaDB");
    // Tries the URL's `query`, and the same options as MySQL's client or MariaDB's spells them.
    let check = |query: &str, [mysql, mariadb]: [&str; 2], expected: Expected| {
        let works = expected == Connects;
        let options = format!(
            "-u idgen -p{PASSWORD} {} -e DO(1)",
            if is_mariadb { mariadb } else { mysql }
        );
        let mut client = database.tool("", "mysql");
        let status = client
            .args(options.replace('~', &directory).split_whitespace())
            .status();
        assert_eq!(status.unwrap().success(), works, "mysql {options}");
        let url = url_with(&database, query);
        assert_eq!(try_url(&url).is_ok(), works, "{url}: {:?}", try_url(&url));
    };
    check("", ["", "--ssl"], Connects);
    check(
        "ssl-mode=DISABLED",
        ["--ssl-mode=DISABLED", "--skip-ssl"],
        Fails,
    );
    check(
        "ssl-mode=REQUIRED",
        ["--ssl-mode=REQUIRED", "--ssl"],
        Connects,
    );
    check(
        "ssl-mode=VERIFY_CA&ssl-ca=~ca.pem",
        ["--ssl-mode=VERIFY_CA --ssl-ca=~ca.pem", "--ssl-ca=~ca.pem"],
        Connects,
    );
    check(
        "ssl-mode=VERIFY_CA&ssl-ca=~other.pem",
        [
            "--ssl-mode=VERIFY_CA --ssl-ca=~other.pem",
            "--ssl-ca=~other.pem --ssl-verify-server-cert",
        ],
        Fails,
    );
    check(
        "ssl-mode=VERIFY_IDENTITY&ssl-ca=~ca.pem",
        [
            "--ssl-mode=VERIFY_IDENTITY --ssl-ca=~ca.pem",
            "--ssl-ca=~ca.pem --ssl-verify-server-cert",
        ],
        Fails,
    );
    assert!(
        try_url(&url_with(&database, "ssl-ca=~ca.pem"))
            .unwrap_err()
            .contains("VERIFY_CA")
    );
    try_url(&database.url().replace("127.0.0.1", "[::1]")).unwrap();
    database.sql("ALTER USER idgen REQUIRE X509");
    check("ssl-mode=REQUIRED", ["--ssl-mode=REQUIRED", "--ssl"], Fails);
    check(
        "ssl-cert=~client.pem&ssl-key=~client.key",
        ["--ssl-cert=~client.pem --ssl-key=~client.key"; 2],
        Connects,
    );
}

fn a_silent_first_host_is_skipped(backend: Backend) {
    let (database, silent) = (
        Database::start(backend),
        TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    let hosts = format!(
        "@127.0.0.1:{},127.0.0.1:{},",
        silent.local_addr().unwrap().port(),
        free_port()
    );
    let url =
        database.url().replace('@', &hosts) + backend.pick("?target_session_attrs=read-write", "");
    let server = Server::start(&format!("idgen.ledger-url {url}\nidgen.timeout-ms 60000"));
    assert_eq!(server.client().run("IDGEN.SEGMENT k 1"), "1 1");
}

#[test]
fn libpqs_parameters_mean_the_same_as_in_psql() {
    let database = Database::start(Backend::Postgres);
    let (port, dead) = (database.port, free_port());
    for (url, expected) in [
        (format!("{}?port={port}", database.url_at(dead)), Connects),
        (format!("{}?port={dead}", database.url()), Fails),
        (
            format!(
                "{}?host=127.0.0.1&port={port}",
                database.url_at(dead).replace("127.0.0.1", "localhost")
            ),
            Connects,
        ),
        (format!("{}?host=/no/such/directory", database.url()), Fails),
        (
            format!(
                "{}?host=127.0.0.1,127.0.0.1&port={dead},{port}",
                database.url()
            ),
            Connects,
        ),
        (
            url_with(
                &database,
                "gssencmode=disable&keepalives_count=3&client_encoding=UTF8&sslrootcert=",
            ),
            Connects,
        ),
    ] {
        assert_like_psql(&url, expected);
    }
}

#[test]
fn mysql_trusts_the_systems_authorities_or_the_named_ones_and_never_both() {
    let database = Database::start(Backend::Mysql);
    for (query, system, status) in [
        ("sslrootcert=system", "ca.pem", "ok"),
        ("sslrootcert=system", "other.pem", "failing"),
        ("ssl-ca=~other.pem", "ca.pem", "failing"),
    ] {
        let mut server = Server::new(&format!("idgen.ledger-url {}", url_with(&database, query)));
        server.environment = vec![("SSL_CERT_FILE", database.path(system))];
        server.launch();
        server.client().wait_for("idgen_ledger_status", status);
    }
}

#[test]
fn a_url_in_another_tools_spelling_is_refused_with_what_to_write() {
    for (url, advice) in [
        ("jdbc:postgresql://host/ids", "begin it with postgres://"),
        (
            "postgresql+psycopg2://host/ids",
            "begin it with postgres://",
        ),
        ("mysql2://host/ids", "begin it with mysql://"),
        (
            "postgres://host/ids?schema=public",
            "set idgen.ledger-table",
        ),
        (
            "mysql://host/ids?charset=utf8mb4",
            "'charset' is unknown or has a wrong value: fix or remove it",
        ),
        ("mysql://host/ids?useSSL=true", "write sslmode=verify-full"),
        (
            "mysql://host/ids?verify_ca=false",
            "write sslmode=verify-full",
        ),
        (
            "postgres://host/ids?sslmode=required",
            "no-verify, require,",
        ),
        ("mysql://host/ids?ssl-mode=require", "REQUIRED, VERIFY_CA"),
        (
            "postgres://host/ids?gssencmode=require",
            "leave out gssencmode",
        ),
        (
            "postgres://host/ids?sslrootcert=system&sslmode=disable",
            "needs TLS",
        ),
    ] {
        let mut server = Server::new(&format!("idgen.ledger-url {url}"));
        assert!(
            !server.try_launch() && server.log().contains(advice),
            "{url}: {}",
            server.log()
        );
    }
}

fn the_password_comes_from_a_file(backend: Backend) {
    let database = Database::start(backend);
    let url = database.url().replace(&format!(":{PASSWORD}"), "");
    let server = Server::start(&format!(
        "idgen.ledger-url {url}\nidgen.ledger-password-file password"
    ));
    let mut client = server.client();
    server.wait_for_log("cannot read ledger-password-file");
    fs::write(server.path("password"), "s\n").unwrap();
    // The password is one letter. Hiding it in messages must not take that letter out of their words.
    server.wait_for_log(backend.pick(
        "password authentication failed for user",
        "Access denied for user",
    ));
    fs::write(server.path("password"), format!("idgen\n{PASSWORD}\n")).unwrap();
    server.wait_for_log("has several lines");
    fs::write(
        server.path("password"),
        format!("\u{feff}{PASSWORD}\r\n\r\n"),
    )
    .unwrap();
    client.wait_for("idgen_ledger_status", "ok");
    client.run_all(&[
        "CONFIG SET slowlog-log-slower-than 0",
        &format!("CONFIG SET idgen.ledger-url {url}?sslmode=prefer"),
    ]);
    client.wait_for("idgen_ledger_status", "ok");
    assert!(
        client
            .run("SLOWLOG GET -1")
            .contains("slowlog-log-slower-than")
    );
    assert!(!(client.run("CONFIG GET *") + &server.log()).contains(PASSWORD));
}

#[test]
fn a_file_that_hangs_does_not_hold_up_a_shutdown() {
    let url = format!(
        "idgen.ledger-url postgres://idgen@127.0.0.1:{}/ids",
        free_port()
    );
    for (setting, status) in [
        ("\nidgen.ledger-password-file pipe", "failing"),
        ("?sslrootcert=pipe", "stalled"),
    ] {
        let mut server = Server::new(&format!("{url}{setting}"));
        assert!(
            Command::new("mkfifo")
                .arg(server.path("pipe"))
                .status()
                .unwrap()
                .success()
        );
        server.launch();
        server.client().wait_for("idgen_ledger_status", status);
        server.shut_down();
    }
}
