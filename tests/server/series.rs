//! AS, PEEK, CHARACTERS, and finding the generators that need an operator.

use std::collections::HashSet;

use crate::harness::{Backend, Database, Issued, KINDS, Pair, Server, create_every_kind};

const YEARLY: &str = "AS SEQUENCE FORMAT ACME-{yyyy}-{seq:4} RESET YEARLY";
const CONSONANTS: &str = "23456789BCDFGHJKMNPQRSTVWXZ";

fn on_both_ledgers(test: impl Fn(Server)) {
    let database = Database::start(Backend::Postgres);
    for config in [String::new(), database.config()] {
        let server = Server::new(&format!(
            "{config}idgen.auto-create no\nidgen.timeout-ms 60000"
        ));
        test(server.with_clock("2026-12-31T12:00:00Z").started());
    }
}

#[test]
fn as_is_create_and_the_call_in_one_step() {
    on_both_ledgers(|server| {
        let (mut client, next) = (server.client(), format!("IDGEN.NEXT a {YEARLY}"));
        assert_eq!(client.run(&format!("{next} RESERVE 500")), "ACME-2026-0001");
        assert_eq!(
            client.run(&format!("IDGEN.SEGMENT a 3 {YEARLY} RESERVE 7")),
            "ACME-2026-0002 ACME-2026-0004"
        );
        assert_eq!(client.map("IDGEN.INFO a")["reserve"], "500");
        assert_eq!(
            client.pipeline(&next, 3).pop().unwrap().unwrap(),
            "ACME-2026-0007"
        );
        client.refuses("IDGEN.NEXT a AS SEQUENCE", "ERR", "another definition");
        client.run("IDGEN.ALTER a FORMAT ACME-{yyyy}-{seq:6}");
        assert_eq!(client.run(&next), "ACME-2026-000008");
        client.run_all(&["IDGEN.DROP a", "IDGEN.NEXT a AS TIMESTAMP"]);
        client.refuses(&next, "ERR", "another definition");

        for (rest, code, cause) in [
            ("COUNT 3 AS SEQUENCE MAX 2", "EXHAUSTED", ""),
            ("NODE 5 AS SEQUENCE", "ERR", "no node field"),
            ("INTEGER AS SEQUENCE FORMAT A{seq}", "ERR", "INTEGER"),
            ("AS SEQUENCE FORMAT %Y{seq}", "ERR", "{yyyy}"),
            ("AS", "ERR", "unknown kind"),
        ] {
            client.refuses(&format!("IDGEN.NEXT b {rest}"), code, cause);
        }
        assert_eq!(
            [client.run("IDGEN.SCAN 0"), client.run("EXISTS b")],
            ["0 a", "0"]
        );
    });
}

#[test]
fn two_primaries_that_race_to_create_a_generator_get_the_same_one() {
    let database = Database::start(Backend::Postgres);
    let servers =
        [(); 2].map(|()| Server::start(&format!("{}idgen.timeout-ms 60000", database.config())));
    let (mut clients, mut issued) = (
        [0, 0, 1, 1].map(|it| servers[it].client()),
        Issued::default(),
    );
    for tenant in 0..30 {
        let next = format!("IDGEN.NEXT t{tenant} AS SEQUENCE FORMAT T-{{seq}}");
        clients.iter_mut().for_each(|client| client.send(&next));
        let numbers = (clients.each_mut()).map(|it| issued.record(&next, &it.receive_text()).0);
        assert!(numbers.contains(&1), "{numbers:?}");
    }
    issued.assert_unique();
}

#[test]
fn a_secret_after_as_stays_out_of_the_slow_log() {
    on_both_ledgers(|server| {
        let mut client = server.client();
        client.run("CONFIG SET slowlog-log-slower-than 0");
        for command in [
            "PEEK a",
            "NEXT a",
            "NEXT a",
            "NEXT a",
            "SEGMENT a 5",
            "NEXT a NONSENSE",
        ] {
            let reply = client.try_run(&format!(
                "IDGEN.{command} AS SEQUENCE FORMAT {{seq:9}} SCRAMBLE hush-hush-hush-hush"
            ));
            assert!(!format!("{reply:?}").contains("hush"));
        }
        let log = client.run("SLOWLOG GET -1");
        assert!(log.contains("SCRAMBLE") && !log.contains("hush"), "{log}");
    });
}

#[test]
fn peek_shows_what_next_gives_and_changes_nothing() {
    on_both_ledgers(|server| {
        let mut client = server.client();
        server.freeze_clock("2026-12-31 23:59:59");
        client.refuses("IDGEN.PEEK a", "ERR", "add AS");
        assert_eq!(
            client.run(&format!("IDGEN.PEEK a {YEARLY}")),
            "ACME-2026-0001"
        );
        assert_eq!(client.stat("generators"), 0);
        client.run(&format!("IDGEN.NEXT a {YEARLY}"));
        create_every_kind(&mut client);
        for time in ["2026-12-31 23:59:59", "2027-01-01 00:00:00"] {
            server.freeze_clock(time);
            for name in KINDS
                .iter()
                .map(|kind| kind.0)
                .chain(["a"])
                .cycle()
                .take(24)
            {
                let peeks = [(); 2].map(|()| client.run(&format!("IDGEN.PEEK {name}")));
                let next = client.run(&format!("IDGEN.NEXT {name}"));
                assert_eq!(peeks, [next.as_str(); 2], "{name} at {time}");
            }
        }
        assert_eq!(client.run("IDGEN.PEEK a"), "ACME-2027-0004");
        assert!(client.run("IDGEN.PEEK prefixed NODE 42").starts_with("42"));
    });
}

#[test]
fn a_replica_peeks_at_what_it_would_give_after_a_promotion() {
    let pair = Pair::start("");
    pair.primary.client().run("IDGEN.NEXT plain");
    pair.primary.client().wait_for_replica();
    let mut replica = pair.replica.client();
    assert_eq!(replica.run("IDGEN.PEEK plain"), "34");
    replica.promote_and_resume();
    assert_eq!(replica.run("IDGEN.NEXT plain"), "34");
}

#[test]
fn characters_gives_a_generator_its_own_alphabet() {
    let mut server = Server::start("");
    let mut client = server.client();
    client.run(&format!("IDGEN.CREATE a SEQUENCE FORMAT {{seq:5}}{{check}} CHARACTERS {CONSONANTS} SCRAMBLE 0123456789abcdef"));
    let codes = client.run("IDGEN.NEXT a COUNT 1000");
    assert_eq!(codes.split(' ').collect::<HashSet<_>>().len(), 1000);
    assert!(codes.chars().all(|it| it == ' ' || CONSONANTS.contains(it)));
    server.crash_and_restart();
    let mut client = server.client();
    assert_eq!(
        client.run(&format!("IDGEN.DECODE a {}", codes[..6].to_lowercase())),
        "seq 1"
    );
    assert!(client.map("IDGEN.INFO a")["definition"].contains(CONSONANTS));

    assert_eq!(
        client.run("IDGEN.NEXT b COUNT 3 AS SEQUENCE FORMAT {seq:3} CHARACTERS xY"),
        "xxY xYx xYY"
    );
    client.refuses("IDGEN.DECODE b XXY", "ERR", "");
    client.refuses("IDGEN.ALTER b FORMAT Y{seq:2}", "ERR", "IDs could repeat");
    client.run("IDGEN.ALTER b FORMAT {seq:5}");
    assert_eq!(client.run("IDGEN.NEXT b"), "xxYxx");
    client.run("IDGEN.CREATE c TIMESTAMP FORMAT {id:20} CHARACTERS 9876543210");
    client.refuses("IDGEN.BOUNDS c 2026-01-01 2026-01-02", "ERR", "byte order");
    for (options, cause) in [
        ("CHARACTERS A", "2 to 62"),
        ("CHARACTERS ABA", "different"),
        ("CHARACTERS A-B", "letters and digits"),
        ("CHARACTERS AB ALPHABET HEX", "one of them"),
        ("CHARACTERS AB", "needs a FORMAT"),
        ("CHARACTERS AB FORMAT {yy}{seq:3}{check}", "10 or more"),
        ("CHARACTERS AB FORMAT {node}7{seq}", "two unpadded"),
    ] {
        client.refuses(&format!("IDGEN.CREATE d SEQUENCE {options}"), "ERR", cause);
    }
}

#[test]
fn scan_and_the_log_name_the_generators_in_trouble() {
    let server = Server::start("");
    let mut client = server.client();
    client.run_all(&[
        "IDGEN.NEXT fine",
        "IDGEN.SEGMENT full 95 AS SEQUENCE MAX 99",
        "IDGEN.CREATE early SEQUENCE FORMAT {yyyy}-{seq} RESET YEARLY",
        "IDGEN.ADVANCE early 2999-1",
        "IDGEN.NEXT both",
        "IDGEN.SEGMENT other 1",
        "RENAME other both",
    ]);
    client.refuses("IDGEN.NEXT both", "ERR", "two definitions");
    for (state, name) in [
        ("near-end", "full"),
        ("AHEAD", "early"),
        ("conflict", "both"),
    ] {
        assert_eq!(
            client.run(&format!("IDGEN.SCAN 0 STATE {state}")),
            format!("0 {name}")
        );
    }
    client.refuses("IDGEN.SCAN 0 STATE sad", "ERR", "near-end, ahead, conflict");
    (0..3).for_each(|_| client.refuses("IDGEN.SEGMENT full 5", "EXHAUSTED", ""));
    assert_eq!(
        server
            .log()
            .matches("'full' in database 0 is exhausted")
            .count(),
        1
    );
}

#[test]
fn a_refusal_advises_what_would_work() {
    let server = Server::start("");
    let mut client = server.client();
    client.run("IDGEN.CREATE a SEQUENCE FORMAT A{yyyy}{MM}-{seq} RESET YEARLY");
    for (command, advice) in [
        (
            "CREATE a SEQUENCE FORMAT B{yyyy}-{seq} RESET YEARLY MAX 500",
            "use IDGEN.ALTER",
        ),
        (
            "CREATE a SEQUENCE FORMAT A{yyyy}{MM}-{seq} RESET MONTHLY",
            "under a new key",
        ),
        (
            "REPAIR a AFTER A202601-1 SEQUENCE FORMAT A{yyyy}{MM}-{seq} RESET MONTHLY",
            "under a new key",
        ),
        ("ALTER a RESET MONTHLY", "under a new key"),
        ("ALTER a MAX 50 start 5", "under a new key"),
    ] {
        let error = client.try_run(&format!("IDGEN.{command}")).unwrap_err();
        assert!(error.contains(advice) && !error.contains("DROP"), "{error}");
    }
}
