//! A listed key that has never been incremented stays ordinary, and its first increment starts above its highest number.

use super::{LISTED, expect, number, on_both_ledgers, with_database};
use crate::harness::{Client, Pair, Server, wait_until};

const UNLISTED: &str = "idgen.incr-prefixes \"\"\n";
const LIST: &str = "CONFIG SET idgen.incr-prefixes id:";

/// Waits until the server remembers this many `keys`, and the ledger has them all.
#[track_caller]
fn wait_for_remembered(client: &mut Client, keys: usize) {
    client.wait_for("idgen_remembered_keys", &keys.to_string());
    client.wait_for("idgen_health", "ok");
    client.wait_for_ledger();
}

/// Crashes the server, which loses its keys. With the SQL ledger it loses its ledger file too, so that only the table
/// can know the numbers.
fn lose_the_keys(server: &mut Server) -> Client {
    if server.config.contains("ledger-url") {
        server.wipe_and_restart();
    } else {
        server.crash_and_restart();
    }
    server.client()
}

#[test]
fn keys_that_exist_before_their_pattern_are_found() {
    on_both_ledgers(|config| {
        let mut server = Server::start(&format!("{config}{UNLISTED}"));
        let mut client = server.client();
        let serialized = b"\xac\xed\x00\x05t\x00\x04java:x";
        client.call(&[b"SET", serialized, b"9"]).unwrap();
        client.run_all(&[
            "EVAL \"for i = 1, 3000 do redis.call('SET', 'id:' .. i, i) end\" 0",
            "SET id:daily 70 EX 9000",
            "MSET id:text abc id:negative -5 unlisted 5",
            "RPUSH id:list 1",
            "SELECT 9",
            "INCRBY id:idle 41000",
            "CONFIG SET idgen.incr-prefixes id: idgen.incr-keys *java:x",
        ]);
        client.wait_for("idgen_health", "ok");
        assert_eq!(
            (client.stat("remembered_keys"), client.stat("generators")),
            (3003, 0)
        );

        server.config += "idgen.incr-prefixes id:\nidgen.incr-keys *java:x";
        let mut client = lose_the_keys(&mut server);
        assert_eq!(
            client.call(&[b"INCR", serialized]),
            Ok(redis::Value::Int(10))
        );
        expect(
            &mut client,
            &[
                ("GET id:3000", "nil"),
                ("INCR id:3000", "3001"),
                ("IDGEN.NEXT id:daily", "71"),
                ("INCR id:idle", "1"),
                ("SELECT 9", "OK"),
                ("INCR id:idle", "41001"),
            ],
        );
    });
}

#[test]
fn doctor_does_not_say_ok_before_the_ledger_has_every_key() {
    let mut server = Server::new("").with_faulty_disk().started();
    let mut client = server.client();
    client.run_all(&[
        "SET id:daily 70 EX 9000",
        "SAVE",
        "CONFIG SET idgen.timeout-ms 600000",
    ]);
    client.wait_for_ledger();
    server.set_disk("hang");
    client.run(LIST);
    client.wait_for("idgen_remembered_keys", "1");
    let text = client.run("IDGEN.DOCTOR");
    assert!(
        text.contains("still finding the listed keys") && !text.contains("no ID would repeat"),
        "{text}"
    );
    server.set_disk("");
    wait_for_remembered(&mut client, 1);
    server.kill();
}

#[test]
fn every_way_to_write_a_number_is_remembered() {
    on_both_ledgers(|config| {
        let mut server = Server::start(config);
        let (mut client, mut queuing) = (server.client(), server.client());
        client.wait_for("idgen_health", "ok");
        let source = Server::new("").without_module().started();
        source.client().run_all(&[
            "SET id:migrate 41000",
            &format!("MIGRATE 127.0.0.1 {} id:migrate 0 60000", server.port),
        ]);
        queuing.run_all(&["MULTI", "MSET id:multi 41000"]);
        client.run_all(&[
            "SET id:set 41000",
            "SET id:set 7",
            "SETNX id:setnx 41000",
            "GETSET id:getset 41000",
            "MSET plain 41000 id:mset 41000",
            "MSETNX id:msetnx 41000",
            "COPY plain id:copy",
            "RENAME plain id:rename",
            "APPEND id:append 41000",
            "SET id:persist 41000 EX 9000",
            "PERSIST id:persist",
            "EVAL \"redis.call('MSET', KEYS[1], 41000)\" 1 id:script",
        ]);
        wait_for_remembered(&mut client, 11);
        queuing.run("EXEC");
        wait_for_remembered(&mut client, 12);

        let names = client.scanned_names();
        assert_eq!(names.len(), 12);
        let mut client = lose_the_keys(&mut server);
        for name in names {
            assert_eq!(
                number(&mut client, &format!("INCR {name}")),
                41001,
                "{name}"
            );
        }
    });
}

#[test]
fn a_write_that_waits_out_a_pause_is_remembered_and_mset_raises_a_counter() {
    let mut server = Server::start(LISTED);
    let (mut client, mut paused) = (server.client(), server.client());
    client.run_all(&["INCR id:counter", "CLIENT PAUSE 600000 WRITE"]);
    paused.send("MSET id:counter 41000 id:paused 41000");
    client.wait_for("blocked_clients", "1");
    client.run("CLIENT UNPAUSE");
    wait_for_remembered(&mut client, 1);
    let mut client = lose_the_keys(&mut server);
    expect(
        &mut client,
        &[("INCR id:counter", "41001"), ("INCR id:paused", "41001")],
    );
}

#[test]
fn numbers_that_expire_cost_nothing() {
    on_both_ledgers(|config| {
        let mut server = Server::start(config);
        let mut client = server.client();
        client.wait_for("idgen_health", "ok");
        client.run_all(&[
            "SET id:a 90 EX 9000",
            "SETEX id:b 9000 90",
            "SET id:a 91 KEEPTTL",
        ]);
        // Django's set_many sends MSET and EXPIRE together, so the key has no expiry for a moment.
        client.send_together(&["MSET id:c 90", "EXPIRE id:c 9000", "SET id:last 1"]);
        (0..3).for_each(|_| _ = client.receive());
        wait_for_remembered(&mut client, 1);
        client.run("SAVE");
        server.restart();
        let mut client = server.client();
        assert_eq!(client.scanned_names(), ["id:last"]);
        expect(
            &mut client,
            &[("SET id:a 7 EX 9000", "OK"), ("INCR id:a", "8")],
        );
    });
}

#[test]
fn a_remembered_key_stays_ordinary_until_its_first_increment() {
    on_both_ledgers(|config| {
        let server = Server::start(config);
        let mut client = server.client();
        for key in ["id:at-once", "id:later"] {
            let ordinary = [
                ("SET _ 90", "OK"),
                ("SET _ 7", "OK"),
                ("GET _", "7"),
                ("DECR _", "6"),
                ("DEL _", "1"),
                ("GET _", "nil"),
                ("IDGEN.PEEK _", "91"),
            ];
            for (command, reply) in ordinary {
                assert_eq!(client.retry(&command.replace('_', key)), reply, "{command}");
            }
            if key == "id:later" {
                wait_for_remembered(&mut client, 1);
            }
            assert_eq!(client.map(&format!("IDGEN.INFO {key}"))["last"], "90");
            assert_eq!(number(&mut client, &format!("INCR {key}")), 91);
        }
        assert_eq!(
            (client.stat("generators"), client.stat("counters_lowered")),
            (2, 0)
        );
    });
}

#[test]
fn each_way_to_make_a_generator_starts_above_the_remembered_number() {
    let server = Server::start(LISTED);
    let mut client = server.client();
    client.run_all(&[
        "MSET id:a 90 id:b 90 id:c 90 id:d 90",
        "DEL id:a id:b id:c id:d",
    ]);
    expect(
        &mut client,
        &[
            ("IDGEN.NEXT id:a AS SEQUENCE FORMAT A{seq}", "A91"),
            ("IDGEN.ADVANCE id:b 50", "OK"),
            ("GET id:b", "90"),
            ("IDGEN.CREATE id:c SEQUENCE INCREMENT 2 ADOPT", "OK"),
            ("IDGEN.NEXT id:c", "91"),
        ],
    );
    client.refuses("IDGEN.CREATE id:d SEQUENCE MAX 50", "ERR", "has held 90");
    client.run_all(&["IDGEN.DROP id:d", "IDGEN.CREATE id:d SEQUENCE MAX 50"]);
}

#[test]
fn drop_and_unlisting_never_touch_the_string_and_old_data_does_not_undo_a_drop() {
    on_both_ledgers(|config| {
        let mut server = Server::start(config);
        let mut client = server.client();
        client.run_all(&[
            "SET id:dropped 90",
            "SET id:left 90",
            "MSET id:dropped 7 id:left 7",
        ]);
        wait_for_remembered(&mut client, 2);
        expect(
            &mut client,
            &[
                ("SAVE", "OK"),
                ("IDGEN.DROP id:dropped", "1"),
                ("GET id:dropped", "7"),
            ],
        );
        server.restart();
        let mut client = server.client();
        client.wait_for("idgen_health", "ok");
        expect(
            &mut client,
            &[
                ("INCR id:dropped", "8"),
                ("CONFIG SET idgen.incr-prefixes \"\"", "OK"),
            ],
        );
        client.wait_for("idgen_health", "ok");
        expect(
            &mut client,
            &[
                ("GET id:left", "7"),
                ("IDGEN.DROP id:left", "1"),
                ("GET id:left", "7"),
            ],
        );
    });
}

#[test]
fn a_clean_stop_writes_the_last_numbers() {
    on_both_ledgers(|config| {
        let mut server = Server::start(config);
        let mut client = server.client();
        client.wait_for("idgen_health", "ok");
        client.run("SET id:a 41000");
        client.send_together(&["MSET id:b 41000", "SHUTDOWN"]);
        server.wait_for_exit();
        let mut client = lose_the_keys(&mut server);
        expect(
            &mut client,
            &[("INCR id:a", "41001"), ("INCR id:b", "41001")],
        );
    });
}

#[test]
fn a_failover_does_not_make_a_remembered_key_jump() {
    on_both_ledgers(|config| {
        let pair = Pair::start(config);
        let mut client = pair.primary.client();
        client.run_all(&["SET id:a 90", "DEL id:a"]);
        pair.replica.client().wait_for("idgen_remembered_keys", "1");
        client.fail_over();
        expect(
            &mut pair.replica.client(),
            &[("GET id:a", "nil"), ("INCR id:a", "91")],
        );
    });
}

#[test]
fn a_number_that_one_primary_remembers_raises_the_counter_of_another() {
    let (_database, config) = with_database();
    let servers = [(); 2].map(|()| Server::start(&config));
    let [mut a, mut b] = servers.each_ref().map(Server::client);
    b.wait_for("idgen_health", "ok");
    assert_eq!(number(&mut a, "INCR id:a"), 1);
    b.run("MSET id:a 41000");
    b.wait_for("idgen_generators", "1");
    b.wait_for_ledger();
    assert_eq!(number(&mut a, "INCRBY id:a 100"), 41100);
}

#[test]
fn remembering_stops_at_a_tenth_of_maxmemory_and_goes_on_once_there_is_room() {
    let server = Server::start(&format!("{LISTED}maxmemory 20mb"));
    let mut client = server.client();
    client.run("EVAL \"for i = 1, 20000 do redis.call('MSET', 'id:' .. i, i) end\" 0");
    wait_until("DOCTOR names the pattern", || {
        client
            .run("IDGEN.DOCTOR")
            .contains("Some keys under 'id:' are not remembered")
    });
    assert_eq!(client.info("idgen_health"), "warning");
    assert!(client.stat("remembered_keys") < 20000);
    client.run("CONFIG SET maxmemory 0");
    wait_for_remembered(&mut client, 20000);
}
