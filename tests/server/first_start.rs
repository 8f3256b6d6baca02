//! A server that has only ever been a replica, and what IDGEN.RESUME does for it.

use crate::harness::{Backend, Database, Proxy, Server, free_port, wait_until};

const LISTED: &str = "idgen.incr-prefixes icr:\n";

/// A replica with idgen that has caught up with a primary without idgen. The primary is killed when this returns.
fn replica_of_a_stock_primary(config: &str) -> Server {
    let primary = Server::new("").without_module().started();
    let replica = Server::start(&format!(
        "{LISTED}{config}\nreplicaof 127.0.0.1 {}",
        primary.port
    ));
    primary.client().run_all(&[
        "INCRBY icr:order 41000",
        "SET icr:today 70 EX 9000",
        "EVAL \"for i = 1, 20000 do redis.call('SET', 'other:' .. i, i) end\" 0",
    ]);
    primary.client().wait_for_replica();
    replica
}

#[test]
fn doctor_says_that_the_primary_does_not_run_idgen() {
    let database = Database::start(Backend::Postgres);
    let stock = Server::new("").without_module().started();
    let [primary, replica] = [(); 2].map(|()| Server::start(&database.config()));
    let mut client = replica.client();
    // The replica must forget what its first primary has announced, once it follows another primary.
    client.follow(primary.port);
    client.wait_for("idgen_failover", "replica");
    client.follow(stock.port);
    assert_eq!(client.info("idgen_failover"), "unprotected");
    let text = client.run("IDGEN.DOCTOR");
    for words in [
        "WARNING",
        "could repeat",
        "does not run idgen",
        "docs/moving-in.md",
    ] {
        assert!(text.contains(words), "{text}");
    }
    client.follow(primary.port);
    client.wait_for("idgen_health", "ok");
}

#[test]
fn with_a_url_and_no_table_a_promotion_is_a_first_start() {
    let database = Database::start(Backend::Postgres);
    let replica = replica_of_a_stock_primary(&database.config());
    let mut client = replica.client();
    client.run("REPLICAOF NO ONE");
    assert_eq!(client.retry("INCR icr:order"), "41001");
    assert_eq!(client.stat("refused_doubt"), 0);

    // A Kubernetes operator starts each pod as a replica of an address where nothing answers, and then promotes one
    // pod.
    let config = format!(
        "{}idgen.ledger-table pods\nreplicaof 127.0.0.1 {}",
        database.config(),
        free_port()
    );
    let pod = Server::start(&config);
    pod.client().run("REPLICAOF NO ONE");
    assert_eq!(pod.client().retry("IDGEN.SEGMENT a 5"), "1 5");
}

#[test]
fn a_replica_that_has_heard_of_a_ledger_does_not_start_another() {
    let database = Database::start(Backend::Postgres);
    let primary = Server::start("");
    let replica = Server::start(&format!(
        "{}replicaof 127.0.0.1 {}",
        database.config(),
        primary.port
    ));
    replica.client().wait_for("idgen_failover", "mismatch");
    replica.client().run("REPLICAOF NO ONE");
    replica.assert_in_doubt("was promoted");
}

#[test]
fn skip_raises_listed_keys_that_have_no_generator() {
    let database = Database::start(Backend::Postgres);
    for config in [
        String::new(),
        format!("{}idgen.on-lost-ledger hold", database.config()),
    ] {
        let replica = replica_of_a_stock_primary(&config);
        let mut client = replica.client();
        client.send_together(&["REPLICAOF NO ONE", "IDGEN.RESUME SKIP 100000"]);
        assert_eq!([client.receive_text(), client.receive_text()], ["OK", "OK"]);
        assert_eq!(client.run("INCR icr:order"), "141001");
        assert_eq!(client.run("INCR icr:today"), "100071");
    }
}

#[test]
fn skip_is_refused_if_some_listed_keys_cannot_be_remembered() {
    let replica = replica_of_a_stock_primary("idgen.incr-prefixes other:\nmaxmemory 20mb");
    let mut client = replica.client();
    client.run("REPLICAOF NO ONE");
    client.refuses(
        "IDGEN.RESUME SKIP 100000",
        "ERR",
        "cannot raise every listed key under 'other:'",
    );
    assert_eq!(client.stat("in_doubt"), 1);
}

#[test]
fn resume_replies_ok_only_if_the_server_then_issues_ids() {
    let mut database = Database::start(Backend::Postgres);
    let link = Proxy::to(database.port);
    link.stall();
    let url = database.url_at(link.port);
    let server = Server::start(&format!(
        "idgen.on-lost-ledger hold\nidgen.timeout-ms 200\nidgen.ledger-url {url}"
    ));
    let mut client = server.client();
    client.refuses("IDGEN.RESUME", "TRYAGAIN", "database");
    // The server finds its doubt only once it reaches the database. The RESUME that it has refused must not end that
    // doubt.
    link.resume();
    server.assert_in_doubt("found no ledger");
    assert_eq!(client.retry("IDGEN.RESUME"), "OK");
    assert_eq!(client.retry("IDGEN.SEGMENT a 5"), "1 5");
    database.kill();
    client.wait_for("idgen_ledger_status", "failing");
    client.refuses("IDGEN.RESUME", "TRYAGAIN", "database");
}

#[test]
fn a_larger_skip_is_refused_while_a_smaller_one_is_under_way() {
    let server = Server::new("idgen.on-lost-ledger hold\nidgen.timeout-ms 600000")
        .with_faulty_disk()
        .started();
    let (mut first, mut second) = (server.client(), server.client());
    first.run("IDGEN.CREATE a SEQUENCE");
    server.set_disk("hang");
    first.send("IDGEN.RESUME SKIP 10");
    wait_until("the doubt has ended", || second.stat("in_doubt") == 0);
    second.refuses("IDGEN.RESUME SKIP 1000", "ERR", "has skipped only 10 IDs");
    server.set_disk("");
    assert_eq!(
        [first.receive_text(), first.run("IDGEN.NEXT a")],
        ["OK", "11"]
    );
}
