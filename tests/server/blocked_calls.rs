//! A blocked call whose client, generator or server goes away.

use crate::harness::{Client, Server};

/// Starts `server` and makes its disk hang. Returns it with a client that is blocked on the first segment of `a`.
fn start_with_blocked_call(server: Server) -> (Server, Client) {
    let server = server.with_faulty_disk().started();
    let mut waiting = server.client();
    waiting.run("IDGEN.CREATE other SEQUENCE");
    server.set_disk("hang");
    waiting.send("IDGEN.SEGMENT a 5");
    server.client().wait_for("idgen_held_replies", "2");
    (server, waiting)
}

fn server_with_long_timeout() -> Server {
    Server::new("idgen.timeout-ms 600000")
}

#[test]
fn a_blocked_call_whose_client_disconnects_leaves_a_gap_and_is_not_counted() {
    let (server, waiting) = start_with_blocked_call(server_with_long_timeout());
    let mut client = server.client();
    drop(waiting);
    client.wait_for("blocked_clients", "0");
    server.set_disk("ok");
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
fn client_unblock_does_not_end_a_blocked_call() {
    let (server, mut waiting) = start_with_blocked_call(server_with_long_timeout());
    let mut client = server.client();
    let list = client.run("CLIENT LIST");
    let blocked = list.lines().find(|line| line.contains("flags=b")).unwrap();
    let id = blocked.split([' ', '=']).nth(1).unwrap();
    assert_eq!(client.run(&format!("CLIENT UNBLOCK {id}")), "0");
    server.set_disk("ok");
    assert_eq!(waiting.receive_text(), "1 5");
}

#[test]
fn a_demotion_ends_a_blocked_call_with_an_error() {
    let (server, mut waiting) = start_with_blocked_call(server_with_long_timeout());
    let (mut client, other) = (server.client(), Server::start(""));
    // The demotion waits for the disk too, until `timeout-ms` has passed.
    client.run("CONFIG SET idgen.timeout-ms 50");
    client.run(&format!("REPLICAOF 127.0.0.1 {}", other.port));
    assert!(waiting.receive().is_err());
    server.set_disk("ok");
    client.wait_for("master_link_status", "up");
    assert_eq!(client.stat("held_replies_now"), 0);
    client.refuses("IDGEN.NEXT a", "READONLY", "");
}

#[test]
fn a_blocked_call_times_out_even_if_the_clock_goes_back() {
    let (server, mut waiting) =
        start_with_blocked_call(Server::new("").with_clock("2026-12-25T12:00:00Z"));
    server.set_clock("2026-12-25T11:00:00Z");
    assert!(waiting.receive_text().starts_with("TRYAGAIN"));
    server.set_disk("ok");
    assert_eq!(waiting.retry("IDGEN.NEXT a"), "1");
    assert_eq!(
        (waiting.stat("timeouts"), waiting.number("IDGEN.COUNT a")),
        (1, 1)
    );
    assert!(waiting.retry("IDGEN.SEGMENT b 5").ends_with('5'));
}

#[test]
fn blocked_calls_before_and_after_a_drop_keep_their_order() {
    let (server, mut waiting) = start_with_blocked_call(server_with_long_timeout());
    let (mut dropping, mut next) = (server.client(), server.client());
    dropping.send("IDGEN.DROP a");
    next.wait_for("idgen_held_replies_now", "2");
    next.send("IDGEN.NEXT a");
    server.client().wait_for("idgen_held_replies_now", "3");
    server.set_disk("ok");
    assert_eq!(
        [waiting.receive_text(), dropping.receive_text()],
        ["1 5", "1"]
    );
    assert_eq!(next.receive_text().parse::<u64>().unwrap() as u32, 1);
    assert_eq!(next.run("IDGEN.COUNT a"), "1");
}

#[test]
fn a_shutdown_ends_a_blocked_call_and_leaves_no_gap() {
    let (mut server, mut waiting) = start_with_blocked_call(server_with_long_timeout());
    let mut client = server.client();
    client.send("SHUTDOWN");
    server.wait_for_log("User requested shutdown");
    server.set_disk("ok");
    assert!(waiting.receive().is_err() && client.receive().is_err());
    server.crash_and_restart();
    assert_eq!(server.client().run("IDGEN.NEXT a"), "1");
}

#[test]
fn a_range_that_is_won_during_a_write_pause_waits_for_its_end() {
    let (server, mut waiting) = start_with_blocked_call(server_with_long_timeout());
    let mut client = server.client();
    client.run("CLIENT PAUSE 600000 WRITE");
    server.set_disk("ok");
    client.wait_for("idgen_ledger_queued_writes", "0");
    assert_eq!(client.stat("held_replies_now"), 1);
    client.run("CLIENT UNPAUSE");
    assert_eq!(waiting.receive_text(), "1 5");
}

#[test]
fn a_long_pipeline_goes_on_after_each_blocked_call() {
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
