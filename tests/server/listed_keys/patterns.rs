//! A server remembers its patterns. When a pattern is removed, its keys go on above every number that they have given.

use super::{LISTED, expect, number, on_both_ledgers, with_database};
use crate::harness::{Client, Pair, Server, wait_until};

const REMOVE_PREFIXES: &str = "CONFIG SET idgen.incr-prefixes \"\"";

fn prefixes(client: &mut Client) -> String {
    client.map("CONFIG GET idgen.incr-prefixes")["idgen.incr-prefixes"].clone()
}

/// Waits until `key` is no longer listed, which is when the command filter stops renaming its GET to IDGEN.GET.
fn wait_until_unlisted(client: &mut Client, key: &str) {
    wait_until("the key is not listed", || {
        client.run("CONFIG RESETSTAT");
        let _ = client.try_run(&format!("GET {key}"));
        client.info("cmdstat_idgen.get").is_empty()
    });
}

#[test]
fn a_server_remembers_its_patterns_until_config_set_takes_them_away() {
    on_both_ledgers(|config| {
        let mut server = Server::start(config);
        assert_eq!(number(&mut server.client(), "INCRBY id:a 500"), 500);
        server.client().wait_for("idgen_ledger_file_status", "ok");
        server.config += "idgen.incr-prefixes new:";
        server.restart();
        server.wait_for_log("also lists the keys of 'id:' 'other:'");
        let mut client = server.client();
        client.run("CONFIG SET idgen.timeout-ms 900");
        assert_eq!(prefixes(&mut client), "new: id: other:");
        expect(
            &mut client,
            &[
                ("INCR id:a", "501"),
                ("DEL id:a", "1"),
                (REMOVE_PREFIXES, "OK"),
            ],
        );
        wait_until_unlisted(&mut client, "id:a");
        assert_eq!(client.run("INCR id:a"), "502");
        server.restart();
        assert_eq!(prefixes(&mut server.client()), "new:");
    });
}

#[test]
fn a_replica_adds_and_removes_patterns_as_its_primary_does() {
    let (database, config) = with_database();
    let mut pair = Pair::of(Server::start(&config), Server::start(&database.config()));
    let (mut primary, mut replica) = (pair.primary.client(), pair.replica.client());
    wait_until("the replica has the patterns", || {
        prefixes(&mut replica) == "id: other:"
    });
    replica.run(REMOVE_PREFIXES);
    assert_eq!(prefixes(&mut replica), "id: other:");
    primary.run("CONFIG SET idgen.incr-prefixes id:");
    wait_until("the replica follows", || prefixes(&mut replica) == "id:");

    pair.link.stall();
    assert_eq!(number(&mut primary, "INCRBY id:a 500"), 500);
    pair.primary.kill();
    pair.replica.restart();
    assert!(number(&mut pair.replica.client(), "INCR id:a") > 500);
}

#[test]
fn removing_a_pattern_right_after_a_failover_repeats_nothing() {
    let (_database, config) = with_database();
    let mut pair = Pair::start(&config);
    let mut client = pair.primary.client();
    expect(&mut client, &[("INCRBY id:a 1000", "1000")]);
    client.wait_for_replica();
    pair.link.stall();
    expect(
        &mut client,
        &[("INCRBY id:a 200", "1200"), ("INCRBY id:unseen 9", "9")],
    );
    pair.primary.kill();
    let mut client = pair.replica.client();
    client.send_together(&["REPLICAOF NO ONE", REMOVE_PREFIXES, "INCR id:a"]);
    let first: u64 = [(); 3].map(|()| client.receive_text())[2].parse().unwrap();
    wait_until_unlisted(&mut client, "id:a");
    assert!(first > 1200 && client.number("INCR id:a") > first);
    assert!(client.number("INCR id:unseen") > 9);
}

#[test]
fn a_server_in_doubt_removes_no_pattern() {
    let pair = Pair::start(LISTED);
    pair.primary.client().run("INCR id:a");
    pair.primary.client().wait_for_replica();
    let mut client = pair.replica.client();
    client.run_all(&["REPLICAOF NO ONE", REMOVE_PREFIXES]);
    client.refuses("INCR id:a", "MISCONF", "in doubt");
    client.run("IDGEN.RESUME SKIP 1000");
    wait_until_unlisted(&mut client, "id:a");
    assert_eq!(client.run("INCR id:a"), "1034");
}
