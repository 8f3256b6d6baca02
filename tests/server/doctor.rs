//! IDGEN.DOCTOR finds each kind of trouble, says how to fix it, and agrees with `idgen_health`.

use crate::harness::{Backend, Client, Database, Pair, Server, wait_until};

/// Waits until DOCTOR's report begins with `summary` and contains all `words`, and `idgen_health` agrees.
#[track_caller]
fn wait_for_finding(client: &mut Client, summary: &str, words: &[&str]) {
    wait_until(&format!("{summary}: {words:?}"), || {
        let text = client.run("IDGEN.DOCTOR");
        text.starts_with(&summary.to_uppercase())
            && words.iter().all(|it| text.contains(it))
            && client.info("idgen_health") == summary
    });
}

#[test]
fn doctor_reports_a_doubt_a_hung_disk_and_a_full_disk() {
    let server = Server::new("idgen.on-lost-ledger hold")
        .with_faulty_disk()
        .started();
    let mut client = server.client();
    wait_for_finding(&mut client, "problem", &["in doubt", "IDGEN.RESUME"]);
    client.run_all(&[
        "IDGEN.RESUME",
        "CONFIG SET idgen.timeout-ms 50 latency-monitor-threshold 1",
    ]);
    wait_for_finding(&mut client, "ok", &["no ID would repeat", "no replica"]);
    for (fault, status) in [("hang", "is stalled"), ("full", "is failing")] {
        server.set_disk(fault);
        client.refuses(&format!("IDGEN.NEXT {fault}"), "TRYAGAIN", "");
        wait_for_finding(&mut client, "problem", &[status, "Once that is fixed"]);
        server.set_disk("healthy");
        wait_for_finding(&mut client, "ok", &[]);
    }
    assert!(client.run("LATENCY LATEST").contains("idgen-held-reply"));
}

#[test]
fn doctor_warns_of_replicas_with_local_ledgers_and_of_skipping_ahead() {
    let pair = Pair::start("");
    for server in [&pair.primary, &pair.replica] {
        wait_for_finding(
            &mut server.client(),
            "warning",
            &["There are replicas and no database", "idgen.ledger-url"],
        );
    }
    let server = Server::start("idgen.failover-skip 1000");
    wait_for_finding(
        &mut server.client(),
        "warning",
        &["IDs repeat if", "set idgen.failover-skip to 0"],
    );
    server.client().follow(pair.primary.port);
    wait_for_finding(&mut server.client(), "warning", &["would skip ahead"]);
    // Until the primary has sent all its records, there is a second warning.
    server.client().wait_for("idgen_warnings", "failover_skip");
    assert!(!server.client().run("IDGEN.DOCTOR").contains("waits for"));
    assert_eq!(pair.primary.client().info("idgen_warnings"), "no_database");
}

#[test]
fn doctor_reports_a_replica_with_another_ledger_an_accepted_risk_and_a_lost_database() {
    let mut database = Database::start(Backend::Postgres);
    let pair = Pair::of(Server::start(&database.config()), Server::start(""));
    let (mut primary, mut replica) = (pair.primary.client(), pair.replica.client());
    wait_for_finding(&mut primary, "ok", &["would issue IDs at once"]);
    wait_for_finding(
        &mut replica,
        "warning",
        &["would be in doubt", "another ledger"],
    );
    replica.run(&format!(
        "CONFIG SET idgen.ledger-url {}?accept_lost_commits=true",
        database.url()
    ));
    wait_for_finding(
        &mut replica,
        "warning",
        &["would issue IDs at once", "accept_lost_commits"],
    );
    database.kill();
    wait_for_finding(&mut primary, "problem", &["The ledger is failing"]);
}

#[test]
fn doctor_warns_of_a_ledger_file_on_tmpfs() {
    let memory = tempfile::tempdir_in("/dev/shm").unwrap();
    let server = Server::start(&format!(
        "idgen.ledger-file {}/ledger",
        memory.path().display()
    ));
    wait_for_finding(
        &mut server.client(),
        "warning",
        &["can repeat IDs", "tmpfs", "volume"],
    );
}

#[test]
fn doctor_reports_patterns_that_came_with_the_data_or_are_being_removed() {
    let mut server = Server::new("idgen.incr-prefixes id:")
        .with_faulty_disk()
        .started();
    server.client().run("INCR id:a");
    server.config += "idgen.incr-prefixes new:";
    server.restart();
    let mut client = server.client();
    wait_for_finding(
        &mut client,
        "warning",
        &["'id:' came with the data", "redis.conf"],
    );

    let server = Server::start("idgen.incr-prefixes id:\nidgen.on-lost-ledger hold");
    let mut client = server.client();
    client.run("CONFIG SET idgen.incr-prefixes \"\"");
    wait_for_finding(
        &mut client,
        "problem",
        &["'id:' has been taken out of the settings"],
    );
    client.refuses("IDGEN.DROP id:a", "TRYAGAIN", "being taken out");
    client.run("IDGEN.RESUME");
    wait_for_finding(&mut client, "ok", &[]);
}

#[test]
fn doctor_warns_of_listed_keys_that_behave_like_rate_limiters() {
    let server = Server::start("idgen.incr-prefixes \"id: rate: slots:\"");
    let mut client = server.client();
    client.run("INCR id:a");
    let mut clients = [(); 50].map(|()| server.client());
    for round in 0..42 {
        for (index, client) in clients.iter_mut().enumerate() {
            client.send(&format!("INCR rate:{round}:{index}"));
        }
        clients
            .iter_mut()
            .for_each(|it| assert_eq!(it.receive_text(), "1"));
    }
    wait_for_finding(&mut client, "ok", &[]);
    client.run("EVAL \"for _, key in ipairs(redis.call('KEYS', 'rate:*')) do redis.call('PEXPIRE', key, 1) end\" 0");
    wait_for_finding(
        &mut client,
        "warning",
        &[
            "Under 'rate:', 2100 keys are gone",
            "can give the same IDs again",
        ],
    );
    (0..101).for_each(|_| client.run_all(&["INCR slots:a", "DECR slots:a"]));
    wait_for_finding(
        &mut client,
        "warning",
        &["Under 'slots:'", "lowered 100 times"],
    );
    assert!(!client.run("IDGEN.DOCTOR").contains("'id:'"));
    // If the server evicts keys, a missing key may be an evicted ID counter, and is no sign of a rate limiter.
    client.run("CONFIG SET maxmemory 1gb maxmemory-policy allkeys-lru");
    let text = client.run("IDGEN.DOCTOR");
    assert!(
        text.contains("'slots:'") && !text.contains("'rate:'"),
        "{text}"
    );
}

#[test]
fn doctor_reports_generators_that_are_near_their_end_ahead_or_in_conflict() {
    let server = Server::start("");
    let mut client = server.client();
    for (steps, summary, fix) in [
        (
            [
                "IDGEN.CREATE a SEQUENCE MAX 100",
                "IDGEN.SEGMENT a 95",
                "PING",
            ],
            "warning",
            "STATE near-end",
        ),
        (
            [
                "IDGEN.NEXT a",
                "IDGEN.ADVANCE a 4000000000000000000",
                "PING",
            ],
            "warning",
            "STATE ahead",
        ),
        (
            ["IDGEN.NEXT a", "IDGEN.SEGMENT b 5", "RENAME b a"],
            "problem",
            "IDGEN.REPAIR",
        ),
    ] {
        client.run_all(&steps);
        let _ = client.try_run("IDGEN.NEXT a");
        wait_for_finding(&mut client, summary, &[fix]);
        client.run("IDGEN.DROP a");
        wait_for_finding(&mut client, "ok", &[]);
    }
}

fn create_generators(client: &mut Client, generators: usize) {
    let names: Vec<_> = (0..generators)
        .map(|index| format!("IDGEN.NEXT tenant:{index}"))
        .collect();
    client.run("CONFIG SET idgen.timeout-ms 60000");
    let mut clients: Vec<_> = (0..50)
        .map(|_| Client::connect(client.info("tcp_port").parse().unwrap()).unwrap())
        .collect();
    for round in names.chunks(clients.len()) {
        clients
            .iter_mut()
            .zip(round)
            .for_each(|(client, line)| client.send(line));
        clients
            .iter_mut()
            .zip(round)
            .for_each(|(client, _)| _ = client.receive().unwrap());
    }
}

#[test]
fn doctors_first_answer_includes_an_exhausted_generator_among_many() {
    let mut server = Server::start("");
    let mut client = server.client();
    create_generators(&mut client, 5000);
    client.run("IDGEN.CREATE last SEQUENCE MAX 100 RESERVE 1000");
    client.run("IDGEN.NEXT last");
    wait_for_finding(&mut client, "ok", &[]);
    client.run("IDGEN.SEGMENT last 99");
    assert!(client.run("IDGEN.DOCTOR").contains("near their end: 1"));
    server.restart();
    assert!(server.client().run("IDGEN.DOCTOR").starts_with("WARNING"));
    wait_for_finding(&mut server.client(), "warning", &["near their end: 1"]);
}

#[test]
fn doctor_reports_generators_that_fill_maxmemory() {
    let server = Server::start("");
    let mut client = server.client();
    create_generators(&mut client, 10_000);
    client.wait_for("connected_clients", "1");
    let used: u64 = client.info("used_memory").parse().unwrap();
    client.run(&format!(
        "CONFIG SET maxmemory {} maxmemory-policy allkeys-lru",
        used + 200_000
    ));
    wait_for_finding(
        &mut client,
        "warning",
        &["10000 generators", "Eviction cannot free", "auto-create no"],
    );
    client.run(&format!("CONFIG SET maxmemory {}", used / 3));
    wait_for_finding(&mut client, "problem", &["get OOM", "Eviction cannot free"]);
    client.refuses("IDGEN.NEXT tenant:1", "OOM", "");
}
