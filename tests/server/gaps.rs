//! How much is reserved, and so how large a gap can be.

use crate::harness::{Backend, Database, Server};

fn on_both_ledgers(test: impl Fn(Server)) {
    test(Server::start(""));
    let database = Database::start(Backend::Postgres);
    test(Server::start(&database.config()));
}

fn next_id(server: &Server) -> u64 {
    server.client().retry("IDGEN.NEXT k").parse().unwrap()
}

#[test]
fn one_large_call_does_not_make_the_reserve_grow() {
    on_both_ledgers(|mut server| {
        server.client().retry("IDGEN.SEGMENT k 10000000");
        assert_eq!(next_id(&server), 10_000_001);
        server.crash_and_restart();
        assert_eq!(next_id(&server), 10_000_033);
    });
}

#[test]
fn a_crash_after_a_burst_leaves_a_gap_of_at_most_twice_its_ids() {
    on_both_ledgers(|mut server| {
        server.client().retry("IDGEN.CREATE k SEQUENCE");
        let replies = server.client().pipeline("IDGEN.NEXT k", 5000);
        let issued = replies.iter().flatten().count() as u64;
        server.crash_and_restart();
        assert!((issued + 1..=3 * issued + 1).contains(&next_id(&server)));
    });
}

#[test]
fn a_huge_increment_in_multi_does_not_overflow() {
    let server = Server::start("");
    let mut client = server.client();
    let huge = "IDGEN.INCRBY k 4000000000000000000";
    assert_eq!(client.retry(huge), "4000000000000000000");
    client.run_all(&["MULTI", "IDGEN.INCR k", huge]);
    assert_eq!(
        client.run("EXEC"),
        "4000000000000000001 8000000000000000001"
    );
}
