//! A local ledger that is slow, failing, full, damaged, empty, deleted, or opened by two servers.

use std::fs;

use crate::harness::{Issued, Server, create_every_kind, module_path, wait_until};

fn start_on_faulty_disk(timeout_ms: u32) -> Server {
    Server::new(&format!("idgen.timeout-ms {timeout_ms}"))
        .with_faulty_disk()
        .started()
}

#[test]
fn no_reply_leaves_before_its_sync_and_nobody_else_waits() {
    let server = start_on_faulty_disk(600_000);
    let mut other = server.client();
    other.run_all(&[
        "IDGEN.SEGMENT warm 1",
        "IDGEN.SEGMENT raised 1",
        "IDGEN.SEGMENT dropped 1",
    ]);
    server.set_disk("hang");
    let calls = [
        ("IDGEN.SEGMENT a 5", "1 5"),
        ("IDGEN.CREATE b SEQUENCE", "OK"),
        ("IDGEN.ADVANCE raised 900", "OK"),
        ("IDGEN.DROP dropped", "1"),
    ];
    let mut waiting = calls.map(|(line, reply)| {
        let mut client = server.client();
        client.send(line);
        (client, reply)
    });
    other.wait_for("idgen_held_replies_now", "4");
    for id in 2..=33 {
        assert_eq!(other.number("IDGEN.NEXT warm"), id);
        assert_eq!(other.info("blocked_clients"), "4");
    }
    server.set_disk("ok");
    for (client, reply) in &mut waiting {
        assert_eq!(client.receive_text(), *reply);
    }
}

#[test]
fn writes_that_queue_behind_a_sync_share_one_commit() {
    let server = start_on_faulty_disk(600_000);
    // With the first generator, the ledger file also records the server's node ID, which takes a commit of its own.
    server.client().run("IDGEN.NEXT first");
    server.client().wait_for_ledger();
    let before = server.client().stat("ledger_commits");
    server.set_disk("hang");
    let mut clients: Vec<_> = (0..40).map(|_| server.client()).collect();
    for (index, client) in clients.iter_mut().enumerate() {
        client.send(&format!("IDGEN.SEGMENT name{index} 1"));
    }
    server.client().wait_for("idgen_held_replies_now", "40");
    server.set_disk("ok");
    assert!(
        clients
            .iter_mut()
            .all(|client| client.receive_text() == "1 1")
    );
    assert!(server.client().stat("ledger_commits") <= before + 2);
}

#[test]
fn on_a_broken_disk_a_server_issues_its_reserve_then_refuses_then_recovers() {
    for (fault, cause) in [
        ("fail", "Input/output error"),
        ("full", "No space left"),
        ("hang", "has not synced"),
    ] {
        let mut server = start_on_faulty_disk(100);
        let mut client = server.client();
        client.retry("IDGEN.CREATE a SEQUENCE RESERVE 10");
        let first: u64 = client.retry("IDGEN.NEXT a").parse().unwrap();
        let reserved: u64 = client.map("IDGEN.INFO a")["reserved"].parse().unwrap();
        server.set_disk(fault);
        for id in first + 1..=reserved {
            assert_eq!(client.number("IDGEN.NEXT a"), id);
        }
        for _ in 0..50 {
            client.refuses("IDGEN.NEXT a", "TRYAGAIN", cause);
        }
        client.refuses("IDGEN.NEXT new", "TRYAGAIN", cause);
        client.refuses("IDGEN.DROP a", "TRYAGAIN", cause);
        assert_eq!(client.run("EXISTS a new"), "1");
        client.wait_for(
            "idgen_ledger_status",
            if fault == "hang" {
                "stalled"
            } else {
                "failing"
            },
        );
        server.wait_for_log(if fault == "hang" { "is stalled" } else { cause });

        server.set_disk("ok");
        let resumed: u64 = client.retry("IDGEN.NEXT a").parse().unwrap();
        assert!(
            (1..=2).contains(&(resumed - reserved)),
            "{fault}: retries burned IDs"
        );
        server.crash_and_restart();
        assert!(
            server
                .client()
                .retry("IDGEN.NEXT a")
                .parse::<u64>()
                .unwrap()
                > resumed
        );
    }
}

#[test]
fn a_script_gets_no_id_that_is_not_synced() {
    for fault in ["fail", "hang"] {
        let server = start_on_faulty_disk(100);
        let mut client = server.client();
        let script = r#"EVAL "return redis.pcall('IDGEN.SEGMENT', KEYS[1], 5)" 1 a"#;
        server.set_disk(fault);
        (0..20).for_each(|_| client.refuses(script, "TRYAGAIN", "ledger"));
        assert_eq!(client.stat("inline_waits"), 1);
        server.set_disk("ok");
        assert_eq!(client.retry(script), "1 5");
    }
}

fn assert_load_fails(server: &mut Server, cause: &str, way_out: &str) {
    assert!(!server.try_launch());
    let log = server.log();
    let line = log.lines().rfind(|line| line.contains("idgen: ")).unwrap();
    assert!(
        [".ledger", cause, way_out]
            .iter()
            .all(|part| line.contains(part)),
        "{line}"
    );
}

#[test]
fn a_damaged_or_empty_ledger_fails_the_load() {
    let mut server = Server::start("");
    server.client().run("IDGEN.SEGMENT a-recognisable-name 500");
    server.kill();
    let path = server.path("idgen.ledger");
    let good = fs::read(&path).unwrap();
    let mut flipped = good.clone();
    for at in (0..good.len()).filter(|&at| good[at..].starts_with(b"a-recognisable-name")) {
        flipped[at + 22] ^= 1;
    }
    for bytes in [
        &b""[..],
        b"not a ledger",
        &good[..good.len() / 4],
        &vec![0; good.len()],
        &flipped,
    ] {
        fs::write(&path, bytes).unwrap();
        assert_load_fails(&mut server, "is damaged", "Move it away");
    }
    fs::write(&path, good).unwrap();
    server.launch();
    assert!(server.client().number("IDGEN.NEXT a-recognisable-name") > 500);
}

#[test]
fn a_ledger_that_cannot_be_written_fails_the_load() {
    let mut server = Server::new("idgen.ledger-file no/such/dir/idgen.ledger");
    assert_load_fails(&mut server, "No such file", "may write");
    let mut server = start_on_faulty_disk(1000);
    server.kill();
    server.set_disk("full");
    assert_load_fails(&mut server, "No space left", "disk's space");
}

#[test]
fn a_ledger_file_that_is_in_use_fails_the_second_load_and_harms_neither_server() {
    let first = Server::start("");
    let shared = first.path("idgen.ledger").display().to_string();
    assert_load_fails(
        &mut Server::new(&format!("idgen.ledger-file {shared}")),
        "another server",
        "its own",
    );
    let second = Server::new("").without_module().started();
    let (mut client, load) = (
        second.client(),
        format!("MODULE LOAD {}", module_path().display()),
    );
    client.refuses(
        &format!("{load} timeout-ms 3 ledger-file {shared}"),
        "ERR",
        "loading",
    );
    client.run(&load);
    assert_eq!(client.run("IDGEN.SEGMENT a 2"), "1 2");
    assert_eq!(first.client().run("IDGEN.SEGMENT a 2"), "1 2");
}

#[test]
fn a_ledger_that_is_lost_in_use_is_written_again() {
    for loss in ["deleted", "replaced", "emptied"] {
        let (mut server, mut issued) = (Server::start(""), Issued::default());
        assert!(server.log().contains("created the ledger"));
        let (mut client, path) = (server.client(), server.path("idgen.ledger"));
        fs::copy(&path, server.path("old")).unwrap();
        create_every_kind(&mut client);
        client.retry(r#"EVAL "for i = 1, 50 do redis.call('IDGEN.SEGMENT', 'n' .. i, 9) end" 0"#);
        issued.burst(&mut client);
        client.wait_for("idgen_ledger_queued_writes", "0");
        match loss {
            "replaced" => fs::rename(server.path("old"), &path).unwrap(),
            "emptied" => {
                fs::write(&path, "").unwrap();
                client.wait_for("idgen_ledger_status", "failing");
                client.refuses("IDGEN.NEXT new", "TRYAGAIN", "is damaged");
                fs::remove_file(&path).unwrap();
            }
            _ => {
                fs::remove_file(server.path("idgen.ledger.lock")).unwrap();
                fs::remove_file(&path).unwrap();
            }
        }
        wait_until("the loss is seen", || {
            server.log().contains("writing every generator to it again")
        });
        client.wait_for("idgen_ledger_status", "ok");
        server.crash_and_restart();
        issued.burst(&mut server.client());
        issued.assert_only_incr_repeats();
        assert!(
            (10..100).contains(&server.client().number("IDGEN.NEXT n50")),
            "{loss}"
        );
    }
}

#[test]
fn the_ledger_stays_put_when_the_servers_directory_changes() {
    let mut server = Server::start("enable-protected-configs yes");
    fs::create_dir(server.path("elsewhere")).unwrap();
    server.client().run("CONFIG SET dir elsewhere");
    server.client().run("IDGEN.SEGMENT a 500");
    server.crash_and_restart();
    assert!((501..1000).contains(&server.client().number("IDGEN.NEXT a")));
}

#[test]
fn config_rewrite_keeps_the_ledgers_path_beside_a_new_directory() {
    let mut server = Server::start("enable-protected-configs yes\nappendonly yes");
    fs::create_dir(server.path("elsewhere")).unwrap();
    let mut client = server.client();
    client.run("IDGEN.SEGMENT a 1000");
    client.send_together(&["CONFIG SET dir elsewhere", "CONFIG REWRITE"]);
    assert_eq!([client.receive_text(), client.receive_text()], ["OK", "OK"]);
    server.shut_down();
    assert!(server.try_launch_on_own_config());
    assert_eq!(server.client().run("IDGEN.NEXT a"), "1001");
}

#[test]
fn a_hung_sync_is_logged_though_no_call_waits() {
    let server = start_on_faulty_disk(600_000);
    server
        .client()
        .run_all(&["IDGEN.CREATE a SEQUENCE RESERVE 100", "IDGEN.NEXT a"]);
    server.set_disk("hang");
    server.client().run("IDGEN.SEGMENT a 60");
    server.wait_for_log("the ledger's disk is stalled");
    assert_eq!(server.client().info("idgen_ledger_status"), "stalled");
    server.set_disk("ok");
    server.wait_for_log("the ledger works again");
}

#[test]
fn a_failed_sync_of_the_directory_is_tried_again() {
    let server = start_on_faulty_disk(1000);
    let mut client = server.client();
    client.run("IDGEN.SEGMENT a 5");
    server.set_disk("directory");
    fs::remove_file(server.path("idgen.ledger")).unwrap();
    client.wait_for("idgen_ledger_status", "failing");
    assert!(server.path("idgen.ledger").exists());
    (0..20).for_each(|_| client.refuses("IDGEN.NEXT new", "TRYAGAIN", "Input/output error"));
    server.set_disk("ok");
    assert_eq!(client.retry("IDGEN.SEGMENT new 2"), "1 2");
}
