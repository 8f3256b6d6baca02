//! Checks that each client package gives the same answers and errors for the same calls.

use std::collections::BTreeSet;
use std::thread;
use std::time::Duration;

use crate::harness::{Server, wait_until};
use crate::programs::{Driver, go, java};

fn drivers(server: &Server) -> Vec<Driver> {
    Driver::start_all("server", server.port)
}

#[test]
fn every_call_gives_the_same_answer_in_each_package() {
    let server = Server::new("idgen.node-id 5")
        .with_clock("2026-12-25T07:00:00Z")
        .started();
    server.freeze_clock("2026-12-25 08:00:00");
    let start = "9007199254740993";
    for driver in drivers(&server) {
        for (verb, suffix, words, expected) in [
            ("next", "-a", &[][..], "675127627245158401"),
            ("decode", "-a", &["675127627245158401"], "1798185600000 - 1"),
            ("create", "-b", &["SEQUENCE", "START", start], ""),
            ("peek", "-b", &[], start),
            ("next", "-b", &[], start),
            ("segment", "-b", &[], "9007199254740994 9007199254741093"),
            ("decode", "-b", &[start], "- - 9007199254740993"),
            ("count", "-b", &[], "101"),
            ("count", "-b", &["2026-12-24"], "0"),
            ("advance", "-b", &["9007199254750001"], ""),
            ("next", "-b", &[], "9007199254750002"),
            ("drop", "-a", &[], "1"),
            ("drop", "-a", &[], "0"),
            ("peek", "-c", &["SEQUENCE", "START", "40"], "40"),
            ("segment", "-c", &["SEQUENCE", "START", "40"], "40 139"),
            ("text", "-d", &["SEQUENCE", "FORMAT", "{node}_{seq}"], "5_1"),
            ("decode", "-d", &["5_1"], "- 5 1"),
            (
                "next",
                "-e",
                &["SEQUENCE", "FORMAT", "{yyyy}{seq:3}"],
                "2026001",
            ),
        ] {
            assert_eq!(
                driver.ask(verb, suffix, words),
                expected,
                "{} {verb}",
                driver.name
            );
        }
        for (verb, suffix, words, kind, cause) in [
            ("next", "-d", &[][..], "other", "is not an integer"),
            (
                "next",
                "-f",
                &["SEQUENCE", "FORMAT", "{seq:3}"],
                "other",
                "is not an integer",
            ),
            ("batch", "-f", &[], "other", "is not an integer"),
            ("aging", "-f", &["-1"], "other", "the age must be 0 or more"),
            (
                "allocate",
                "-g",
                &["SEQUENCE", "INCREMENT", "2"],
                "other",
                "INCREMENT 1",
            ),
            (
                "create",
                "-b",
                &["SNOWFLAKE"],
                "other",
                "another definition",
            ),
            ("create", "-h", &["TRYAGAIN"], "other", "'TRYAGAIN'"),
            (
                "segment",
                "-i",
                &["SEQUENCE", "MAX", "9"],
                "exhausted",
                "never have more",
            ),
            (
                "allocate",
                "-i",
                &["SEQUENCE", "MAX", "9"],
                "exhausted",
                "never have more",
            ),
        ] {
            let line = driver.ask(verb, suffix, words);
            let is_right = line.starts_with(&format!("error {kind}")) && line.contains(cause);
            assert!(is_right, "{} {verb}{suffix}: {line}", driver.name);
        }

        let prefix = " {seq} }{{ MAX 1 {";
        let template = format!("{0}{{seq}}{0}", driver.ask("literal", prefix, &[]));
        assert_eq!(
            driver.ask("text", "-j", &["SEQUENCE", "FORMAT", &template]),
            format!("{0}{prefix}1{0}{prefix}", driver.name)
        );

        for verb in ["allocate", "batch"] {
            let line = driver.ask(verb, verb, &["SEQUENCE", "START", start]);
            let ids: BTreeSet<u64> = line.split(' ').map(|id| id.parse().unwrap()).collect();
            assert!(
                ids.into_iter()
                    .eq((start.parse::<u64>().unwrap()..).take(280)),
                "{}: {line}",
                driver.name
            );
        }
    }
}

#[test]
fn every_package_sends_a_node_number() {
    let server = Server::start("idgen.node-id 5");
    let definition = ["SEQUENCE", "FORMAT", "{node}{seq:4}"];
    for driver in drivers(&server) {
        let on_node_7 = |verb, suffix, words: &[&str]| {
            driver.ask("node", suffix, &[&["7", verb], words].concat())
        };
        let answers = [
            on_node_7("next", "", &definition),
            on_node_7("peek", "", &[]),
            on_node_7("text", "", &[]),
            on_node_7("segment", "", &definition),
            driver.ask("next", "", &[]),
        ];
        let expected = ["70001", "70002", "70002", "70003 70102", "50103"];
        assert_eq!(answers, expected, "{}", driver.name);
        for verb in ["allocate", "batch"] {
            let line = on_node_7(verb, verb, &definition);
            let ids: BTreeSet<_> = line.split(' ').map(|id| id.parse().ok()).collect();
            let expected = (70_001..=70_280).map(Some);
            assert!(ids.into_iter().eq(expected), "{}: {line}", driver.name);
        }
    }
}

#[test]
fn many_callers_of_one_allocator_get_rising_ids_and_each_id_once() {
    let server = Server::start("");
    for driver in drivers(&server) {
        for words in [["segment", "97"], ["segment", "9001"], ["batch", "301"]] {
            let suffix = words.concat();
            driver.ask("create", &suffix, &["SEQUENCE"]);
            let (line, mut all) = (driver.ask("crowd", &suffix, &words), Vec::new());
            assert!(!line.starts_with("error"), "{}: {line}", driver.name);
            for caller in line.split(',') {
                let ids = caller.split_whitespace();
                let ids: Vec<u64> = ids.map(|id| id.parse().unwrap()).collect();
                assert!(ids.is_sorted(), "{} {suffix}", driver.name);
                all.extend(ids);
            }
            all.sort_unstable();
            assert!(all.into_iter().eq(1..=40_000), "{} {suffix}", driver.name);
        }
    }
}

#[test]
fn java_sends_a_command_on_the_callers_thread() {
    let server = Server::start("");
    let driver = Driver::start("jedis", java("Drive jedis"), "server", server.port);
    assert_eq!(driver.ask("thread", "", &[]), "main");
}

#[test]
fn a_batch_allocator_drops_ids_that_are_too_old() {
    let server = Server::start("");
    let drivers = drivers(&server);
    for driver in &drivers {
        driver.ask("create", "", &["SEQUENCE"]);
        assert_eq!(driver.ask("aging", "", &["200"]), "1");
        let count = || server.client().run(&format!("IDGEN.COUNT {}", driver.name));
        wait_until("it has fetched ahead", || count() == "4");
    }
    // This sleep is part of the test. It lasts ten times the allocator's maximum age of 200 ms.
    thread::sleep(Duration::from_secs(2));
    for driver in &drivers {
        assert_eq!(driver.ask("aging", "", &["200"]), "5", "{}", driver.name);
    }
}

#[test]
fn a_batch_that_comes_late_is_used_only_by_the_calls_that_waited_for_it() {
    let server = Server::start("");
    let (drivers, mut client) = (drivers(&server), server.client());
    for driver in &drivers {
        driver.ask("create", "", &["SEQUENCE"]);
    }
    client.run("CLIENT PAUSE 600000 WRITE");
    for driver in &drivers {
        driver.send("aging", "", &["200"]);
    }
    client.wait_for("blocked_clients", &drivers.len().to_string());
    // This sleep is part of the test. The batch must take longer than the allocator's maximum age of 200 ms.
    thread::sleep(Duration::from_millis(250));
    client.run("CLIENT UNPAUSE");
    for driver in &drivers {
        let ids = [driver.receive(), driver.ask("aging", "", &["200"])];
        let [waited, later] = ids.map(|id| id.parse::<u64>().unwrap());
        assert!(later > waited + 1, "{}: {waited}, {later}", driver.name);
    }
}

/// All drivers make `call` at the same time. Each must get an error of this `kind` that contains `words`.
#[track_caller]
pub fn all_fail(drivers: &[Driver], call: [&str; 2], kind: &str, words: &str) {
    drivers
        .iter()
        .for_each(|driver| driver.send(call[0], "", &call[1..]));
    for driver in drivers {
        let line = driver.receive();
        let is_right = line.starts_with(&format!("error {kind}")) && line.contains(words);
        assert!(is_right, "{}: {line}", driver.name);
    }
}

fn connected(server: &Server) -> Vec<Driver> {
    let drivers = drivers(server);
    for driver in &drivers {
        assert_eq!(driver.ask("create", "", &["SEQUENCE"]), "");
    }
    drivers
}

#[test]
fn a_call_that_runs_out_of_patience_reports_the_servers_error() {
    let server = Server::start("idgen.on-lost-ledger hold");
    let drivers = connected(&server);
    for timeout in ["2000", "0"] {
        all_fail(&drivers, ["impatient", timeout], "unavailable", "in doubt");
    }
    server.client().run("IDGEN.RESUME");
    for driver in &drivers {
        assert_eq!(driver.ask("impatient", "", &["0"]), "1");
    }
}

#[test]
fn a_call_that_gets_no_reply_ends_when_its_patience_runs_out() {
    let server = Server::start("");
    let drivers = connected(&server);
    server.while_frozen(|| all_fail(&drivers, ["impatient", "200"], "unavailable", ""));
    // The server now answers the calls that were given up. No client may take such a reply for the next call's reply.
    for driver in &drivers {
        assert_eq!(driver.ask("next", "-b", &["SEQUENCE", "START", "70"]), "70");
    }
}

#[test]
fn patience_ends_a_call_on_a_client_that_has_no_timeout_of_its_own() {
    let server = Server::start("");
    let drivers = Driver::start_all("untimed", server.port);
    for driver in &drivers {
        assert_eq!(driver.ask("create", "", &["SEQUENCE"]), "");
    }
    server.while_frozen(|| all_fail(&drivers, ["impatient", "200"], "unavailable", ""));
}

fn go_driver(server: &Server, mode: &str) -> Driver {
    Driver::start("go-redis", go("drive", ""), mode, server.port)
}

#[test]
fn a_go_call_ends_in_time_with_each_kind_of_context() {
    let server = Server::start("");
    let drivers = [go_driver(&server, "untimed")];
    assert_eq!(drivers[0].ask("create", "", &["SEQUENCE"]), "");
    // This call leaves a shared timer of one hour. The calls with a patience of 200 ms must not use that timer.
    assert_eq!(drivers[0].ask("impatient", "", &["3600000"]), "1");
    server.while_frozen(|| {
        for verb in ["impatient", "cancellable", "deadline"] {
            all_fail(&drivers, [verb, "200"], "unavailable", "deadline exceeded");
        }
    });
    // By now the shared timer has run out, and must not end a new call.
    assert_eq!(drivers[0].ask("next", "-b", &["SEQUENCE"]), "1");
}

#[test]
fn a_go_hook_that_rewrites_the_key_gets_the_original_key_in_each_attempt() {
    let server = Server::start("idgen.on-lost-ledger hold");
    let (driver, mut client) = (go_driver(&server, "server"), server.client());
    driver.send("hooked", "", &["app:"]);
    // go-redis makes four attempts by itself, below its hooks, before the package makes its second one.
    wait_until("the package has repeated the call", || {
        client.info("idgen_refused_doubt").parse::<u32>().unwrap() > 4
    });
    client.run("IDGEN.RESUME");
    assert_eq!(driver.receive(), "1");
    assert_eq!(client.run("KEYS *"), "app:go-redis");
}

#[test]
fn no_package_retries_after_misconf_or_busy() {
    let server = Server::start("save 3600 1\nbusy-reply-threshold 1");
    let (drivers, mut client) = (connected(&server), server.client());
    client.send("EVAL \"while true do end\" 0");
    wait_until("the script runs", || {
        server.client().try_run("PING").is_err()
    });
    all_fail(&drivers, ["impatient", "600000"], "other", "BUSY");
    server.client().run("SCRIPT KILL");
    client.receive_text();
    std::fs::create_dir(server.path("dump.rdb")).unwrap();
    client.run("BGSAVE");
    client.wait_for("rdb_last_bgsave_status", "err");
    all_fail(&drivers, ["impatient", "600000"], "other", "MISCONF");
}

#[test]
fn a_client_that_can_send_a_key_to_an_unrelated_server_is_refused() {
    let server = Server::start("");
    let mut drivers = drivers(&server);
    drivers.retain(|it| ["go-redis", "redis-py", "asyncio", "node-redis"].contains(&it.name));
    all_fail(&drivers, ["moving", "-"], "other", "could start again");
}
