//! Several primaries on one SQL ledger, and the IDs that a planned stop releases.

use super::{next, ready};
use crate::harness::{Backend, Database, Pair, Proxy, Server, wait_until};

on_each_database!(
    a_change_reaches_the_other_primary,
    a_repair_goes_on_above_the_other_primary,
    an_empty_server_answers_from_the_table,
    a_planned_stop_leaves_no_gap,
);

fn a_change_reaches_the_other_primary(backend: Backend) {
    let database = Database::start(backend);
    let servers = [(); 2].map(|()| ready(&database.config()));
    let [mut a, mut b] = servers.each_ref().map(Server::client);
    a.run("IDGEN.CREATE k SEQUENCE RESERVE 1000");
    assert_eq!([next(&mut b, "k"), next(&mut a, "k")], [1, 1002]);
    let mut wait_for = |field: &str, is_it: &dyn Fn(&str) -> bool| {
        wait_until(field, || is_it(&b.map("IDGEN.INFO k")[field]));
        b.retry("IDGEN.NEXT k")
    };
    // The first primary is already above 500, so this ADVANCE moves only the second one.
    a.run("IDGEN.ADVANCE k 500");
    assert_eq!(wait_for("last", &|last| last != "1"), "2003");
    assert_eq!(next(&mut a, "k"), 1003);
    a.run("IDGEN.ADVANCE k 987654");
    assert_eq!(wait_for("last", &|last| last == "987654"), "987655");
    a.run("IDGEN.ALTER k FORMAT K{seq}");
    assert_eq!(
        wait_for("definition", &|it| it.contains("FORMAT")),
        "K988656"
    );
    a.run("IDGEN.DROP k");
    wait_until("the drop arrives", || b.try_run("IDGEN.INFO k").is_err());
}

#[test]
fn more_changes_than_the_row_of_changes_lists_still_reach_the_other_primary() {
    let database = Database::start(Backend::Postgres);
    let link = Proxy::to(database.port);
    let a = ready(&format!("{}idgen.timeout-ms 60000", database.config()));
    let b = ready(&format!("idgen.ledger-url {}", database.url_at(link.port)));
    b.client().retry("IDGEN.SEGMENT k 1");
    link.stall();
    a.client()
        .run_all(&["IDGEN.ADVANCE k 5000", "IDGEN.CREATE other SEQUENCE"]);
    assert!(
        a.client()
            .pipeline("IDGEN.ADVANCE other 5", 260)
            .iter()
            .all(Result::is_ok)
    );
    link.resume();
    wait_until("the change arrives", || {
        b.client().map("IDGEN.INFO k")["last"] == "5000"
    });
}

fn a_repair_goes_on_above_the_other_primary(backend: Backend) {
    let database = Database::start(backend);
    let link = Proxy::to(database.port);
    let start = |url: String| {
        Server::new(&format!("idgen.ledger-url {url}"))
            .with_clock("2026-12-25T08:00:00Z")
            .started()
    };
    let servers = [start(database.url()), start(database.url_at(link.port))];
    let [mut a, mut b] = servers.each_ref().map(Server::client);
    let definition = "SEQUENCE FORMAT {yyyy}{MM}{dd}-{seq:6} RESET DAILY";
    a.retry(&format!("IDGEN.CREATE k {definition}"));
    assert_eq!(
        [a.retry("IDGEN.NEXT k"), b.retry("IDGEN.NEXT k")],
        ["20261225-000001", "20261225-000034"]
    );
    link.stall();
    a.run("IDGEN.ADVANCE k 20271225-000001");
    a.run(&format!(
        "IDGEN.REPAIR k AFTER 20261225-000034 {definition}"
    ));
    assert_eq!(
        [a.retry("IDGEN.NEXT k"), b.run("IDGEN.NEXT k")],
        ["20261225-000067", "20261225-000035"]
    );
}

fn an_empty_server_answers_from_the_table(backend: Backend) {
    let database = Database::start(backend);
    let first = ready(&database.config());
    first.client().run("IDGEN.CREATE early TIMESTAMP");
    let second = Server::start(&format!("{}idgen.timeout-ms 60000", database.config()));
    let (mut client, mut cursor, mut names) = (second.client(), String::from("0"), String::new());
    wait_until("the scan ends", || {
        let reply = client.run(&format!("IDGEN.SCAN {cursor}"));
        let (next, found) = reply.split_once(' ').unwrap();
        (cursor, names) = (next.into(), format!("{names}{found}"));
        cursor == "0"
    });
    assert_eq!(names, "early");
    for (name, command, reply) in [
        ("a", "IDGEN.INFO a", "kind TIMESTAMP"),
        ("b", "IDGEN.DECODE b 5", "time 2022"),
        ("c", "IDGEN.BOUNDS c 2022-01-01 2022-01-01", "0 "),
        ("d", "EVAL \"return redis.call('IDGEN.COUNT', 'd')\" 0", "0"),
    ] {
        first
            .client()
            .run(&format!("IDGEN.CREATE {name} TIMESTAMP"));
        assert!(client.run(command).starts_with(reply), "{command}");
    }
    client.refuses("IDGEN.INFO none", "ERR", "no such generator");
    assert_eq!(client.run("DBSIZE"), "0");
}

fn a_planned_stop_leaves_no_gap(backend: Backend) {
    let database = Database::start(backend);
    let config = format!("{}idgen.incr-prefixes id:\nsave 1000 1", database.config());
    let mut server = Server::start(&config);
    let take = |server: &Server, number: u64| {
        let mut client = server.client();
        client.retry("IDGEN.CREATE invoice SEQUENCE FORMAT {seq:4}");
        assert_eq!(client.retry("IDGEN.NEXT invoice"), format!("{number:04}"));
        assert_eq!(client.retry("INCR id:a"), number.to_string());
    };
    take(&server, 1);
    server.client().run("IDGEN.NEXT dropped");
    server.restart();
    take(&server, 2);
    server.shut_down();
    let mut elsewhere = Server::start(&config);
    take(&elsewhere, 3);
    elsewhere.shut_down();

    let pair = Pair::start(&config);
    assert_eq!(pair.primary.client().run("IDGEN.DROP dropped"), "1");
    take(&pair.primary, 4);
    pair.primary.client().wait_for_replica();
    pair.replica.client().run("REPLICAOF NO ONE");
    pair.replica.client().wait_for("idgen_ledger_status", "ok");
    pair.primary.client().follow(pair.replica.port);
    let mut client = pair.replica.client();
    wait_until("the unused IDs are released", || {
        client.number("IDGEN.PEEK invoice") == 5
    });
    assert_eq!(client.run("IDGEN.NEXT invoice"), "0005");
    // The counter's string was raised when the new primary read the table, which was before the release. A string never
    // goes back, so the counter may have a gap. But GET and INCR must agree.
    assert_eq!(client.number("GET id:a") + 1, client.number("INCR id:a"));
    assert!(ready(&config).client().number("IDGEN.NEXT invoice") > 33);
}

#[test]
fn a_shutdown_does_not_wait_for_a_silent_database() {
    let database = Database::start(Backend::Postgres);
    let link = Proxy::to(database.port);
    let mut server = ready(&format!(
        "idgen.ledger-url {}\nidgen.timeout-ms 600000",
        database.url_at(link.port)
    ));
    server.client().run("IDGEN.SEGMENT k 1");
    link.stall_forever();
    server.shut_down();
    assert_eq!(next(&mut ready(&database.config()).client(), "k"), 34);
}
