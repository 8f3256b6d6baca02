//! One server that is killed or stopped, under each persistence mode.

use std::fs;

use crate::harness::{Issued, KINDS, Load, Server, create_every_kind};

const AOF: &str = "appendonly yes";
const PLAIN_AOF: &str = "appendonly yes\naof-use-rdb-preamble no";

fn start_and_issue(config: &str) -> (Server, Issued) {
    let (server, mut issued) = (Server::start(config), Issued::default());
    create_every_kind(&mut server.client());
    issued.burst(&mut server.client());
    (server, issued)
}

#[test]
fn no_id_repeats_after_a_kill_with_no_persistence() {
    let (mut server, mut issued) = start_and_issue("");
    server.crash_and_restart();
    issued.burst(&mut server.client());
    issued.assert_only_incr_repeats();
}

#[test]
fn no_id_repeats_after_a_kill_with_an_old_snapshot() {
    let (mut server, mut issued) = start_and_issue("");
    server.client().run("SAVE");
    (0..5).for_each(|_| issued.burst(&mut server.client()));
    server.crash_and_restart();
    issued.burst(&mut server.client());
    issued.assert_only_incr_repeats();
}

#[test]
fn no_id_repeats_after_a_kill_that_loses_the_tail_of_the_aof() {
    for config in [AOF, PLAIN_AOF] {
        let (mut server, mut issued) = start_and_issue(config);
        server.client().rewrite_aof();
        issued.burst(&mut server.client());
        let kept_bytes = server.aof_bytes() + 7;
        (0..5).for_each(|_| issued.burst(&mut server.client()));
        server.kill();
        server.cut_aof_to(kept_bytes);
        server.launch();
        issued.burst(&mut server.client());
        issued.assert_only_incr_repeats();
    }
}

#[test]
fn no_id_repeats_after_a_kill_during_a_background_save_whose_child_lives_on() {
    let (mut server, mut issued) = start_and_issue("rdb-key-save-delay 300000");
    server.client().run("BGSAVE");
    issued.burst(&mut server.client());
    assert_eq!(server.client().info("rdb_bgsave_in_progress"), "1");
    let children = format!("/proc/{0}/task/{0}/children", server.pid());
    let child = fs::read_to_string(children).unwrap();
    server.crash_and_restart();
    issued.burst(&mut server.client());
    issued.assert_only_incr_repeats();
    std::process::Command::new("sh")
        .args(["-c", &format!("kill -9 {child}")])
        .status()
        .unwrap();
}

#[test]
fn no_id_repeats_over_repeated_kills_under_load() {
    for config in ["", AOF] {
        let mut server = Server::start(config);
        create_every_kind(&mut server.client());
        let load = Load::default().on(&[server.port]).on(&[server.port]);
        for _ in 0..8 {
            load.wait_for_successes(server.port);
            server.crash_and_restart();
        }
        load.wait_for_successes(server.port);
        load.finish().assert_unique();
    }
}

#[test]
fn a_clean_restart_leaves_no_gap() {
    for config in ["", "save 3600 1", AOF, PLAIN_AOF] {
        let mut server = Server::new(config)
            .with_clock("2026-12-25T08:00:00Z")
            .started();
        create_every_kind(&mut server.client());
        for round in 0..3 {
            let mut client = server.client();
            for name in ["stamp", "stamp-node", "plain", "prefixed", "daily"] {
                let ids = client.run(&format!("IDGEN.NEXT {name} COUNT 7"));
                let first = ids.split(' ').next().unwrap();
                let seq = &client.map(&format!("IDGEN.DECODE {name} {first}"))["seq"];
                assert_eq!(*seq, (round * 7 + 1).to_string(), "{name} with {config:?}");
            }
            client.run("IDGEN.NEXT flake");
            assert_eq!(client.map("IDGEN.INFO flake")["clock-lead-ms"], "0");
            if round == 1 && config.contains(AOF) {
                client.rewrite_aof();
            }
            // The process between these two restarts issues nothing. It must still pass the released IDs on to the next
            // process.
            server.restart();
            server.restart();
        }
    }
}

#[test]
fn a_crash_after_a_clean_restart_does_not_reuse_the_released_ids() {
    let (mut server, mut issued) = start_and_issue("");
    server.restart();
    issued.burst(&mut server.client());
    server.crash_and_restart();
    issued.burst(&mut server.client());
    issued.assert_unique();
}

#[test]
fn the_dataset_alone_carries_every_generator() {
    for config in ["save 3600 1", AOF, PLAIN_AOF] {
        let (mut server, mut issued) = start_and_issue(config);
        if config == PLAIN_AOF {
            server.client().rewrite_aof();
        }
        let digest = server.client().run("DEBUG DIGEST");
        server.shut_down();
        fs::remove_file(server.path("idgen.ledger")).unwrap();
        server.launch();
        assert_eq!(server.client().stat("generators"), KINDS.len() as u64);
        assert_eq!(server.client().run("DEBUG DIGEST"), digest);
        server.assert_in_doubt("comes from another ledger");
        server.client().run("IDGEN.RESUME");
        issued.burst(&mut server.client());
        issued.assert_unique();
        assert_ne!(
            server.client().run("DEBUG DIGEST-VALUE plain"),
            server.client().run("DEBUG DIGEST-VALUE stamp")
        );
    }
}

#[test]
fn an_old_snapshot_does_not_revive_a_dropped_generator() {
    let mut server = Server::start("");
    let mut client = server.client();
    client.run_all(&[
        "IDGEN.SEGMENT gone 500",
        "IDGEN.NEXT reborn",
        "SAVE",
        "IDGEN.DROP gone",
        "IDGEN.DROP reborn",
    ]);
    client.run("IDGEN.CREATE reborn SEQUENCE RESERVE 0");
    client.run("IDGEN.NEXT reborn");
    server.crash_and_restart();
    let mut client = server.client();
    assert_eq!(client.run("EXISTS gone"), "0");
    assert_eq!(client.run("IDGEN.SEGMENT gone 2"), "1 2");
    assert_eq!(client.run("IDGEN.NEXT reborn"), "2");
}

#[test]
fn replaying_an_aof_leaves_renamed_and_reused_keys_as_they_were() {
    let mut server = Server::start(AOF);
    let mut client = server.client();
    client.run_all(&[
        "IDGEN.SEGMENT tmp 5",
        "RENAME tmp a",
        "IDGEN.DROP tmp",
        "RPUSH tmp item",
        "RENAME tmp list",
        "IDGEN.NEXT tmp",
    ]);
    let last = client.number("IDGEN.NEXT a");
    server.restart();
    assert_eq!(server.client().number("IDGEN.NEXT a"), last + 1);
    assert_eq!(server.client().run("LRANGE list 0 -1"), "item");
}

#[test]
fn a_renamed_generator_that_was_never_used_survives_a_drop_of_its_old_key() {
    for config in ["save 3600 1", AOF] {
        let mut server = Server::start(config);
        server.client().run_all(&[
            "IDGEN.CREATE tmp SEQUENCE START 70",
            "RENAME tmp a",
            "IDGEN.DROP tmp",
        ]);
        server.restart();
        assert_eq!(server.client().run("IDGEN.NEXT a"), "70");
    }
}

#[test]
fn a_copied_or_renamed_generator_reaches_the_ledger() {
    let mut server = Server::start("");
    let mut client = server.client();
    client.run_all(&[
        "IDGEN.CREATE tmp SEQUENCE START 70",
        "COPY tmp a",
        "RENAME tmp b",
    ]);
    if client.is_valkey() {
        // On Valkey idgen gets no keyspace events, so make it look at the new keys.
        client.run("IDGEN.INFO a");
        client.run("IDGEN.INFO b");
    }
    client.wait_for("idgen_ledger_queued_writes", "0");
    server.crash_and_restart();
    assert_eq!(
        ["a", "b"].map(|name| server.client().run(&format!("IDGEN.NEXT {name}"))),
        ["70", "70"]
    );
}

#[test]
fn a_panic_while_saving_fails_the_save_and_keeps_the_old_file() {
    let server = Server::new("aof-use-rdb-preamble no")
        .without_module()
        .started();
    let mut client = server.client();
    client.run("SAVE");
    let saved = std::fs::read(server.path("dump.rdb")).unwrap();
    client.run(&format!(
        "MODULE LOAD {}",
        crate::harness::example_path("faulty_save")
    ));
    client.refuses("SAVE", "ERR", "");
    client.run("BGSAVE");
    client.wait_for("rdb_last_bgsave_status", "err");
    client.run("BGREWRITEAOF");
    client.wait_for("aof_last_bgrewrite_status", "err");
    assert_eq!(std::fs::read(server.path("dump.rdb")).unwrap(), saved);
    assert!(server.log().contains("on purpose") && !server.log().contains("BUG REPORT"));
    // The log reports the panic, and the harness fails any test whose server has logged an internal error.
    std::fs::remove_file(server.path("log")).unwrap();
}
