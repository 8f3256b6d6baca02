//! Keys that are removed, moved, copied or replaced behind the module's back.

use crate::harness::{Client, Issued, KINDS, Server, create_every_kind, wait_until};

fn all_keys() -> impl Iterator<Item = &'static str> {
    KINDS.iter().map(|kind| kind.0).chain(["incr"])
}

fn run_on_each_key(client: &mut Client, command: impl Fn(&str) -> String) {
    all_keys().for_each(|name| _ = client.run(&command(name)));
}

/// Issues IDs before and after `fault`, and asserts that none repeats. The fault must be one that makes plain INCR
/// repeat.
fn assert_survives(config: &str, fault: impl Fn(&mut Client, &mut Issued)) {
    let server = Server::start(config);
    let (mut client, mut issued) = (server.client(), Issued::default());
    create_every_kind(&mut client);
    issued.burst(&mut client);
    fault(&mut client, &mut issued);
    issued.burst(&mut client);
    issued.assert_only_incr_repeats();
    assert!(all_keys().all(|name| client.run(&format!("EXISTS {name}")) == "1"));
}

#[test]
fn no_id_repeats_after_del_or_unlink() {
    assert_survives("", |client, _| {
        run_on_each_key(client, |name| format!("DEL {name}"))
    });
    assert_survives("", |client, _| {
        run_on_each_key(client, |name| format!("UNLINK {name}"))
    });
}

#[test]
fn no_id_repeats_after_flushall() {
    assert_survives("", |client, _| _ = client.run("FLUSHALL"));
    assert_survives("", |client, _| _ = client.run("FLUSHALL ASYNC"));
}

#[test]
fn no_id_repeats_after_expiry() {
    assert_survives("", |client, _| {
        run_on_each_key(client, |name| format!("PEXPIRE {name} 1"));
        wait_until("the keys expire", || client.run("DBSIZE") == "0");
    });
}

#[test]
fn no_id_repeats_after_eviction() {
    assert_survives("maxmemory-policy allkeys-lru", |client, _| {
        client.run("CONFIG SET maxmemory 1");
        wait_until("the keys are evicted", || client.run("DBSIZE") == "0");
        client.run("CONFIG SET maxmemory 0");
    });
}

#[test]
fn no_id_repeats_after_swapdb_with_a_database_that_is_behind() {
    assert_survives("", |client, issued| {
        run_on_each_key(client, |name| format!("COPY {name} {name} DB 1"));
        (0..5).for_each(|_| issued.burst(client));
        client.run("SWAPDB 0 1");
    });
}

#[test]
fn no_id_repeats_after_a_key_is_renamed_or_moved_away() {
    assert_survives("", |client, _| {
        run_on_each_key(client, |name| format!("RENAME {name} old-{name}"))
    });
    assert_survives("", |client, _| {
        run_on_each_key(client, |name| format!("MOVE {name} 1"))
    });
}

#[test]
fn no_id_repeats_after_the_restore_of_an_old_dump() {
    assert_survives("", |client, issued| {
        let dumps: Vec<_> = all_keys().map(|name| (name, client.dump(name))).collect();
        (0..5).for_each(|_| issued.burst(client));
        dumps
            .iter()
            .for_each(|(name, dump)| _ = client.restore(name, dump).unwrap());
    });
}

#[test]
fn a_missing_key_costs_no_id_and_a_reload_no_gap() {
    let server = Server::start("");
    let mut client = server.client();
    client.run("IDGEN.SEGMENT a 5");
    client.run("DEL a");
    assert_eq!(client.map("IDGEN.INFO a")["last"], "5");
    assert_eq!(client.run("EXISTS a"), "0");
    assert_eq!(client.run("IDGEN.NEXT a"), "6");
    client.run("DEBUG RELOAD");
    assert_eq!(client.run("IDGEN.NEXT a"), "7");
}

#[test]
fn a_busy_generator_notices_at_once_what_happens_to_its_key() {
    let server = Server::start("");
    let mut client = server.client();
    client.run("IDGEN.CREATE a SEQUENCE RESERVE 1000000");
    // One script, so that no time passes between the change and the next call.
    let mut after = |change: &str, then: &str| {
        let next = "redis.call('IDGEN.NEXT', 'a')";
        client.try_run(&format!(
            "EVAL \"{next} {next} redis.call({change}) {next} return {then}\" 0"
        ))
    };
    for change in [
        "'DEL', 'a'",
        "'RENAME', 'a', 'b'",
        "'MOVE', 'a', 2",
        "'FLUSHALL'",
        "'SWAPDB', 0, 1",
    ] {
        assert_eq!(
            after(change, "redis.call('EXISTS', 'a')"),
            Ok("1".into()),
            "{change}"
        );
    }
    assert!(
        after("'SET', 'a', 1", "0")
            .unwrap_err()
            .contains("WRONGTYPE")
    );
}

#[test]
fn a_moved_or_copied_value_becomes_a_separate_generator() {
    let server = Server::start("");
    let mut client = server.client();
    client.run("IDGEN.CREATE a SEQUENCE RESERVE 0 INCREMENT 10");
    assert_eq!(client.run("IDGEN.SEGMENT a 3"), "1 21");
    let dump = client.dump("a");
    client.restore("restored", &dump).unwrap();
    client.run("COPY a copied");
    client.run("RENAME a renamed");
    for name in ["a", "restored", "copied", "renamed"] {
        assert_eq!(client.run(&format!("IDGEN.NEXT {name}")), "31");
    }
    client.run("IDGEN.DROP a");
    assert_eq!(client.run("IDGEN.NEXT renamed"), "41");
    client.run("RENAME renamed again");
    client.run("IDGEN.DROP renamed");
    client.run("RENAME again renamed");
    client.run("SWAPDB 0 1");
    client.run("SELECT 1");
    assert_eq!(client.run("IDGEN.NEXT renamed"), "51");
}

#[test]
fn dropping_a_generator_does_not_drop_its_copy() {
    let server = Server::start("");
    let mut client = server.client();
    client.run_all(&[
        "IDGEN.SEGMENT a 1",
        "COPY a b",
        "IDGEN.SEGMENT b 900",
        "IDGEN.DROP a",
        "IDGEN.SEGMENT a 1",
    ]);
    let dump = client.dump("a");
    client.restore("b", &dump).unwrap();
    client.run("COPY a b REPLACE");
    assert!(client.number("IDGEN.NEXT b") > 900);
}

#[test]
fn restore_brings_back_a_dropped_generator_for_good() {
    let mut server = Server::start("appendonly yes");
    let mut client = server.client();
    client.run("IDGEN.SEGMENT a 500");
    let dump = client.dump("a");
    client.run("IDGEN.DROP a");
    let kept_bytes = server.aof_bytes();
    client.restore("a", &dump).unwrap();
    let last = client.number("IDGEN.NEXT a");
    assert!(last > 500);
    server.kill();
    server.cut_aof_to(kept_bytes);
    server.launch();
    assert!((last + 1..10_000).contains(&server.client().number("IDGEN.NEXT a")));
}

#[test]
fn memory_usage_grows_with_what_is_kept() {
    let server = Server::new("").with_clock("2026-12-01T08:00:00Z").started();
    let mut client = server.client();
    client.run("IDGEN.NEXT a");
    let one_day = client.number("MEMORY USAGE a");
    for day in 2..=9 {
        server.set_clock(&format!("2026-12-0{day}T08:00:00Z"));
        client.run("IDGEN.NEXT a");
    }
    assert!((250..600).contains(&one_day), "{one_day}");
    let growth = client.number("MEMORY USAGE a") - one_day;
    assert!((7 * 16..8 * 24).contains(&growth), "{growth}");
}

#[test]
fn move_and_copy_leave_the_client_in_its_database() {
    let server = Server::start("");
    let mut client = server.client();
    client.run_all(&["MSET a 1 b 2", "MOVE a 1", "COPY b b DB 2"]);
    assert!(client.run("CLIENT INFO").contains(" db=0 "));
}

#[test]
fn keys_that_differ_only_in_length_or_database_are_separate_generators() {
    let mut server = Server::start("databases 300");
    for expected in ["1 1", "2 2"] {
        let mut client = server.client();
        for db in [0, 1, 255, 256, 257] {
            client.run(&format!("SELECT {db}"));
            for length in [7, 8, 9, 19, 20, 48] {
                let line = format!("IDGEN.SEGMENT {} 1", "n".repeat(length));
                assert_eq!(client.run(&line), expected, "{line} in database {db}");
            }
        }
        server.restart();
    }
}
