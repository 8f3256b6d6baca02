//! idgen undoes a SET of a number that the counter has passed. Such a SET is refused wherever its client might hand the
//! number out as an ID.

use super::{LISTED, expect, number, on_both_ledgers};
use crate::harness::{Client, Server};

const START_OR_INCR: &str = "EVAL \"if redis.call('EXISTS', KEYS[1]) == 0 then \
    redis.call('SET', KEYS[1], 1000) return 1000 end return redis.call('INCR', KEYS[1])\" 1 id:a";
const GET_AND_SET: &str = "EVAL \"local n = (redis.call('GET', KEYS[1]) or 0) + 1 redis.call('SET', KEYS[1], n) return n\" 1";

fn in_multi(client: &mut Client, command: &str) -> String {
    client.run_all(&["MULTI", command]);
    client.run("EXEC")
}

#[test]
fn a_script_does_not_hand_out_its_first_number_again() {
    on_both_ledgers(|config| {
        let mut server = Server::start(config);
        expect(
            &mut server.client(),
            &[(START_OR_INCR, "1000"), (START_OR_INCR, "1001")],
        );
        server.crash_and_restart();
        let mut client = server.client();
        client.refuses(START_OR_INCR, "MISCONF", "has passed that number");
        assert_eq!(client.run(START_OR_INCR), "1034");
    });
}

#[test]
fn a_script_cannot_wrap_around() {
    let server = Server::start(LISTED);
    let mut client = server.client();
    let script = "EVAL \"local n = redis.call('INCR', KEYS[1]) \
                  if n > 5 then redis.call('SET', KEYS[1], 1) return 1 end return n\" 1 id:a";
    (1..=5).for_each(|id| assert_eq!(client.number(script), id));
    (0..3).for_each(|_| client.refuses(script, "MISCONF", "take it out of incr-prefixes"));
}

#[test]
fn a_set_under_watch_does_not_win_a_number_twice() {
    let server = Server::start(LISTED);
    let mut client = server.client();
    client.run_all(&["INCR id:a", "DEL id:a", "WATCH id:a"]);
    assert_eq!(client.run("MGET id:a"), "nil");
    assert!(in_multi(&mut client, "SET id:a 1").contains("has passed that number"));
    expect(&mut client, &[("WATCH id:a", "OK"), ("MGET id:a", "1")]);
    assert_eq!(in_multi(&mut client, "SET id:a 2"), "OK");
    // With no WATCH before it, the SET counts as an application that seeds its counter, and gets OK.
    assert_eq!(in_multi(&mut client, "SET id:a 1"), "OK");
    assert_eq!(client.run("INCR id:a"), "3");
}

#[test]
fn a_script_may_write_back_the_number_that_it_has_just_got() {
    let server = Server::start(LISTED);
    let script = "EVAL \"local n = redis.call('INCR', KEYS[1]) redis.call('SET', KEYS[1], n, 'EX', 9000) return n\" 1 id:a";
    expect(&mut server.client(), &[(script, "1"), (script, "2")]);
}

#[test]
fn a_seed_is_accepted_at_every_start_also_in_multi() {
    on_both_ledgers(|config| {
        let mut server = Server::start(config);
        let mut client = server.client();
        // One key is seeded before its first increment, and one after it.
        assert_eq!(number(&mut client, "INCR id:raised"), 1);
        let mut highest = [1000; 2];
        for _ in 0..3 {
            let mut client = server.client();
            for (key, highest) in ["id:new", "id:raised"].iter().zip(&mut highest) {
                assert_eq!(
                    in_multi(&mut client, &format!("SET {key} 1000")),
                    "OK",
                    "{key}"
                );
                assert_eq!(client.run(&format!("SET {key} 1000")), "OK");
                let next = number(&mut client, &format!("INCR {key}"));
                assert!(next > std::mem::replace(highest, next), "{key}");
            }
            server.restart();
        }
    });
}

#[test]
fn a_get_and_set_that_raises_makes_a_counter() {
    on_both_ledgers(|config| {
        let mut server = Server::start(config);
        let mut client = server.client();
        let script = format!("{GET_AND_SET} id:script");
        expect(
            &mut client,
            &[
                (&script, "1"),
                ("SET id:watch 5", "OK"),
                ("WATCH id:watch", "OK"),
            ],
        );
        assert_eq!(in_multi(&mut client, "SET id:watch 6"), "OK");
        let has_ifeq = client.run("COMMAND DOCS SET").contains("IFEQ");
        if has_ifeq {
            client.run_all(&["SET id:ifeq 5", "SET id:ifeq 6 IFEQ 5"]);
        }
        assert_eq!(client.stat("generators"), 2 + u64::from(has_ifeq));
        server.crash_and_restart();
        assert_eq!(number(&mut server.client(), &script), 34);
        assert!(number(&mut server.client(), "GET id:watch") >= 6);
    });
}

#[test]
fn a_script_that_has_read_less_than_the_remembered_number_is_refused_once() {
    let server = Server::start(LISTED);
    let mut client = server.client();
    let block = "EVAL \"local n = redis.call('GET', KEYS[1]) or 0 redis.call('INCRBY', KEYS[1], 100) return tonumber(n)\" 1";
    for (script, key, reply) in [(GET_AND_SET, "id:a", "41001"), (block, "id:b", "41000")] {
        client.run_all(&[&format!("SET {key} 41000"), &format!("DEL {key}")]);
        let script = format!("{script} {key}");
        client.refuses(&script, "MISCONF", "GET the counter again");
        assert_eq!(client.run(&script), reply);
    }
}

#[test]
fn a_cache_aside_script_keeps_its_key_ordinary() {
    on_both_ledgers(|config| {
        let server = Server::start(config);
        let mut client = server.client();
        let cache = "EVAL \"local v = redis.call('GET', KEYS[1]) \
                     if not v then redis.call('SET', KEYS[1], ARGV[1], 'EX', 9000) v = ARGV[1] end return v\" 1 id:a";
        for value in ["90", "7", "95"] {
            expect(
                &mut client,
                &[
                    (&format!("{cache} {value}"), value),
                    (&format!("{cache} 1"), value),
                    ("DEL id:a", "1"),
                ],
            );
        }
        // The GET of one script must not make the SET of the next script count as an increment.
        client.send_together(&[
            "EVAL \"return redis.call('GET', KEYS[1])\" 1 id:b",
            "EVAL \"return redis.call('SET', KEYS[1], 90)\" 1 id:b",
        ]);
        assert_eq!(
            [client.receive_text(), client.receive_text()],
            ["nil", "OK"]
        );
        assert_eq!(client.stat("generators"), 0);
    });
}

#[test]
fn a_counter_whose_key_was_lost_gets_its_expiry_back() {
    on_both_ledgers(|config| {
        let mut server = Server::start(config);
        let script = "EVAL \"if redis.call('EXISTS', KEYS[1]) == 0 then redis.call('SET', KEYS[1], 0, 'PX', 9000000) end \
                      return redis.call('INCR', KEYS[1])\" 1 id:script";
        expect(
            &mut server.client(),
            &[
                ("SET id:day 0 EX 86400 NX", "OK"),
                ("INCR id:day", "1"),
                (script, "1"),
            ],
        );
        server.crash_and_restart();
        let mut client = server.client();
        client.wait_for("idgen_ledger_status", "ok");
        expect(
            &mut client,
            &[
                ("SET id:day 0 EX 86400 NX", "nil"),
                ("INCR id:day", "34"),
                (script, "34"),
            ],
        );
        assert!(client.number("TTL id:day") > 86_000 && client.number("TTL id:script") > 8000);
        // A key that exists keeps its own expiry, or its lack of one.
        expect(
            &mut client,
            &[
                ("PERSIST id:day", "1"),
                ("SET id:day 0 EX 5 NX", "nil"),
                ("TTL id:day", "-1"),
            ],
        );
    });
}
