//! A MULTI over many idle counters shares one write to the ledger.

use super::on_both_ledgers;
use crate::harness::Server;

const COUNTERS: u64 = 500;

#[test]
fn the_increments_of_one_multi_share_a_write() {
    on_both_ledgers(|config| {
        let mut server = Server::start(&format!("{config}save 1000 1\nidgen.timeout-ms 60000"));
        let mut client = server.client();
        client.run(&format!(
            "EVAL \"for i = 1, {COUNTERS} do redis.call('MSET', 'id:' .. i, 70) end\" 0"
        ));
        // The keys are only remembered in the first round, and are counters with no reserve in the second.
        for expected in ["71", "72"] {
            server.restart();
            let mut client = server.client();
            client.wait_for("idgen_health", "ok");
            client.wait_for_ledger();
            let commits = client.stat("ledger_commits");
            client.run("MULTI");
            (1..=COUNTERS).for_each(|index| _ = client.run(&format!("INCR id:{index}")));
            assert_eq!(
                client.run("EXEC"),
                vec![expected; COUNTERS as usize].join(" ")
            );
            let commits = client.stat("ledger_commits") - commits;
            assert!(commits < 20, "{commits} commits");
        }
    });
}

#[test]
fn a_discarded_multi_makes_no_counter() {
    let server = Server::start(super::LISTED);
    let mut client = server.client();
    client.run_all(&[
        "SET id:cached 90",
        "MULTI",
        "INCR id:cached",
        "DISCARD",
        "MULTI",
        "INCR id:a",
        "EXEC",
    ]);
    assert_eq!(client.stat("generators"), 1);
}
