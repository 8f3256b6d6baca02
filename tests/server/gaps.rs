//! How much is reserved, and so how large a gap can be.

use crate::harness::{Backend, Database, Pair, Server};

fn on_both_ledgers(test: impl Fn(Server)) {
    test(Server::start(""));
    let database = Database::start(Backend::Postgres);
    test(Server::start(&database.config()));
}

fn next(server: &Server) -> u64 {
    server.client().retry("IDGEN.NEXT k").parse().unwrap()
}

#[test]
fn one_large_call_is_no_rate() {
    on_both_ledgers(|mut server| {
        server.client().retry("IDGEN.SEGMENT k 10000000");
        assert_eq!(next(&server), 10_000_001);
        server.crash_and_restart();
        assert_eq!(next(&server), 10_000_033);
    });
}

#[test]
fn a_burst_leaves_at_most_twice_its_ids() {
    on_both_ledgers(|mut server| {
        server.client().retry("IDGEN.CREATE k SEQUENCE");
        let replies = server.client().pipeline("IDGEN.NEXT k", 5000);
        let issued = replies.iter().flatten().count() as u64;
        server.crash_and_restart();
        assert!((issued + 1..=3 * issued + 1).contains(&next(&server)));
    });
}

#[test]
fn a_refused_multi_reserves_what_it_asked_for() {
    let mut pair = Pair::start(Pair::STRICT);
    let mut client = pair.primary.client();
    client.retry("IDGEN.CREATE k SEQUENCE MAX 9999 RESERVE 10");
    assert_eq!(next(&pair.primary), 1);
    client.run_all(&["MULTI", "IDGEN.NEXT k", "IDGEN.SEGMENT k 2000"]);
    assert!(client.run("EXEC").starts_with("2 TRYAGAIN"));
    client.wait_for_replica();
    pair.primary.kill();
    (pair.replica.client()).run_all(&["REPLICAOF NO ONE", "CONFIG SET idgen.min-replicas 0"]);
    assert_eq!(next(&pair.replica), 2 + 2000 + 32 + 1);
}

#[test]
fn a_huge_increment_in_multi_does_not_overflow() {
    let pair = Pair::start(Pair::STRICT);
    let mut client = pair.primary.client();
    let huge = "IDGEN.INCRBY k 4000000000000000000";
    assert_eq!(client.retry(huge), "4000000000000000000");
    client.run_all(&["MULTI", "IDGEN.INCR k", huge]);
    assert!(client.run("EXEC").contains("MULTI and scripts cannot wait"));
    assert_eq!(client.retry(huge), "8000000000000000001");
}
