//! A held reply whose client, generator or server goes away.

use crate::harness::{Client, Pair, Server, wait_until};

/// A pair whose link is stalled, and a client that waits for the first segment of `a`.
fn holding(primary: Server) -> (Pair, Client) {
    let pair = Pair::of(primary, Server::start(""));
    pair.link.stall();
    let mut waiting = pair.primary.client();
    waiting.send("IDGEN.SEGMENT a 5");
    wait_until("the name exists", || {
        pair.primary.client().run("EXISTS a") == "1"
    });
    (pair, waiting)
}

fn patient() -> Server {
    Server::start(&format!("{}\nidgen.timeout-ms 600000", Pair::STRICT))
}

#[test]
fn disconnect() {
    let (pair, waiting) = holding(patient());
    let mut client = pair.primary.client();
    drop(waiting);
    client.wait_for("blocked_clients", "0");
    pair.link.resume();
    assert_eq!(client.run("IDGEN.NEXT a"), "6");
    assert_eq!(
        (
            client.stat("held_replies_now"),
            client.number("IDGEN.COUNT a")
        ),
        (0, 1)
    );
}

#[test]
fn client_unblock_releases_nothing() {
    let (pair, mut waiting) = holding(patient());
    let mut client = pair.primary.client();
    let list = client.run("CLIENT LIST");
    let blocked = list.lines().find(|line| line.contains("flags=b")).unwrap();
    let id = blocked.split([' ', '=']).nth(1).unwrap();
    assert_eq!(client.run(&format!("CLIENT UNBLOCK {id}")), "0");
    pair.link.resume();
    assert_eq!(waiting.receive_text(), "1 5");
}

#[test]
fn demotion() {
    let (pair, mut waiting) = holding(patient());
    pair.replica.client().run("REPLICAOF NO ONE");
    let mut client = pair.primary.client();
    client.follow(pair.replica.port);
    assert!(waiting.receive().is_err());
    assert_eq!(client.stat("held_replies_now"), 0);
    client.refuses("IDGEN.NEXT a", "READONLY", "");
}

#[test]
fn timeout_while_the_clock_goes_back() {
    let (pair, mut waiting) = holding(
        Server::new(Pair::STRICT)
            .with_clock("2026-12-25T12:00:00Z")
            .started(),
    );
    pair.primary.set_clock("2026-12-25T11:00:00Z");
    assert!(waiting.receive_text().starts_with("TRYAGAIN"));
    pair.link.resume();
    assert_eq!(waiting.retry("IDGEN.NEXT a"), "1");
    assert_eq!(
        (waiting.stat("timeouts"), waiting.number("IDGEN.COUNT a")),
        (1, 1)
    );
    assert!(waiting.retry("IDGEN.SEGMENT b 5").ends_with('5'));
}

#[test]
fn drop_and_a_successor() {
    let (pair, mut waiting) = holding(patient());
    let (mut dropping, mut next) = (pair.primary.client(), pair.primary.client());
    dropping.send("IDGEN.DROP a");
    next.wait_for("idgen_held_replies_now", "2");
    next.send("IDGEN.NEXT a");
    pair.primary
        .client()
        .wait_for("idgen_held_replies_now", "3");
    pair.link.resume();
    assert_eq!(
        [waiting.receive_text(), dropping.receive_text()],
        ["1 5", "1"]
    );
    assert_eq!(next.receive_text().parse::<u64>().unwrap() as u32, 1);
    assert_eq!(next.run("IDGEN.COUNT a"), "1");
}

#[test]
fn shutdown() {
    let (mut pair, mut waiting) = holding(patient());
    pair.primary.client().run("CONFIG SET shutdown-timeout 0");
    pair.primary.shut_down();
    assert!(waiting.receive().is_err());
    pair.primary.config += "idgen.min-replicas 0";
    pair.primary.launch();
    assert_eq!(pair.primary.client().run("IDGEN.NEXT a"), "1");
}

#[test]
fn a_write_pause_that_begins_before_the_barrier() {
    let pair = Pair::of(patient(), Server::start(""));
    let mut client = pair.primary.client();
    client.run_all(&[
        "MULTI",
        "IDGEN.SEGMENT a 5",
        "CLIENT PAUSE 200 WRITE",
        "EXEC",
    ]);
    assert_eq!(client.run("IDGEN.SEGMENT a 5"), "1 5");
}

#[test]
fn a_long_pipeline_goes_on_after_each_held_reply() {
    for threads in [1, 2] {
        let server = Server::start(&format!(
            "io-threads {threads}\nidgen.incr-prefixes id:\nidgen.timeout-ms 60000"
        ));
        for round in 0..20 {
            for command in [format!("IDGEN.NEXT new{round}"), format!("INCR id:{round}")] {
                let replies = server.client().pipeline(&command, 900 + 100 * round);
                assert!(replies.iter().all(Result::is_ok), "{command}");
            }
        }
        assert_eq!(server.client().stat("inline_waits"), 0);
    }
}
