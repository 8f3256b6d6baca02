//! IDGEN.REPAIR, and IDGEN.ADVANCE with SEQ or BY.

use crate::harness::{Load, Pair, Server, create_every_kind, wait_until};

#[test]
fn advance_goes_to_a_number_or_by_a_count() {
    let server = Server::new("").with_clock("2026-12-25T12:00:00Z").started();
    let mut client = server.client();
    client.run_all(&[
        "IDGEN.CREATE a SEQUENCE FORMAT A{yy}{MM}{dd}-{seq:3} RESET DAILY INCREMENT 10",
        "IDGEN.CREATE flake SNOWFLAKE",
        "IDGEN.NEXT stamp",
        "IDGEN.ADVANCE stamp SEQ 700",
    ]);
    assert_eq!(client.number("IDGEN.NEXT stamp") as u32, 701);
    for (target, next) in [
        ("seq 95", "A261225-101"),
        ("SEQ 5", "A261225-111"),
        ("BY 3", "A261225-151"),
    ] {
        assert_eq!(client.run(&format!("IDGEN.ADVANCE a {target}")), "OK");
        assert_eq!(client.run("IDGEN.NEXT a"), next);
    }
    client.refuses("IDGEN.ADVANCE a BY 84", "EXHAUSTED", "would leave none");
    client.refuses("IDGEN.ADVANCE a SEQ 1000", "ERR", "above 999");
    client.refuses("IDGEN.ADVANCE a 500", "ERR", "write SEQ");
    client.refuses("IDGEN.ADVANCE flake SEQ 5", "ERR", "give an ID, or BY n");
    client.run("IDGEN.ADVANCE a BY 83");
    assert_eq!(client.run("IDGEN.NEXT a"), "A261225-991");
    server.set_clock("2026-12-26T00:00:00Z");
    assert_eq!(client.run("IDGEN.NEXT a"), "A261226-001");
    assert!(!server.log().contains("ahead of the clock"));
}

#[test]
fn an_advance_into_1970_leaves_a_state_that_reads_back() {
    let mut server = Server::new("").with_clock("2026-12-25T12:00:00Z").started();
    for (name, options, old_id, next) in [
        ("k", "{yyyy}-{seq} RESET YEARLY", "1970-5", "2026-"),
        (
            "d",
            "{yyyy}{MM}{dd}-{seq} RESET DAILY TZ Asia/Tokyo",
            "19700101-5",
            "20261225-",
        ),
        (
            "w",
            "{isoyear}{week}-{seq} RESET WEEKLY",
            "197101-5",
            "202652-",
        ),
        (
            "f",
            "{fy}-{seq} RESET YEARLY YEARSTART 04-01",
            "1970-5",
            "2026-",
        ),
    ] {
        let mut client = server.client();
        client.run(&format!(
            "IDGEN.CREATE {name} SEQUENCE RESERVE 0 FORMAT {options}"
        ));
        client.run(&format!("IDGEN.ADVANCE {name} {old_id}"));
        assert_eq!(
            client.run(&format!("IDGEN.NEXT {name}")),
            format!("{next}1")
        );
        client.run("SAVE");
        server.crash_and_restart();
        assert_eq!(
            server.client().run(&format!("IDGEN.NEXT {name}")),
            format!("{next}2")
        );
    }
}

#[test]
fn repair_brings_back_a_generator_that_is_ahead_and_is_safe_to_repeat() {
    const DEFINITION: &str = "SEQUENCE FORMAT {yyyy}{MM}{dd}-{seq} RESET DAILY";
    let start = || Server::new("").with_clock("2026-12-25T12:00:00Z").started();
    let pair = Pair::of(start(), start());
    let mut client = pair.primary.client();
    client.run(&format!("IDGEN.CREATE a {DEFINITION}"));
    client.run("IDGEN.SEGMENT a 40");
    client.refuses("IDGEN.REPAIR a AFTER 5 SEQUENCE", "ERR", "is not stuck");
    client.refuses(
        "IDGEN.REPAIR unknown AFTER 5 SEQUENCE",
        "ERR",
        "no such generator",
    );
    client.run("IDGEN.ADVANCE a 20621225-1");
    pair.primary.wait_for_log("seconds ahead of the clock");
    for next in ["20261225-41", "20261225-42"] {
        assert_eq!(
            client.run(&format!("IDGEN.REPAIR a AFTER 20261225-40 {DEFINITION}")),
            "OK"
        );
        assert_eq!(client.run("IDGEN.NEXT a"), next);
    }
    wait_until("the lead is gone", || {
        client.stat("max_clock_lead_ms") < 60_000
    });
    assert_eq!(client.run("IDGEN.COUNT a"), "42");
    client.wait_for_replica();
    assert_eq!(
        pair.replica.client().map("IDGEN.INFO a")["reserved"],
        client.map("IDGEN.INFO a")["reserved"]
    );
}

#[test]
fn repeated_repairs_give_running_clients_no_duplicate() {
    let server = Server::start("");
    let mut client = server.client();
    create_every_kind(&mut client);
    let load = Load::default().on(&[server.port]);
    for round in 0..5 {
        load.wait_for_successes(server.port);
        client.run(&format!("IDGEN.CREATE other{round} SEQUENCE INCREMENT 2"));
        // The conflict begins and ends in one step, so that the clients get no error.
        let repair = "IDGEN.REPAIR plain AFTER 1 SEQUENCE";
        client.run_all(&[
            "MULTI",
            &format!("RENAME other{round} plain"),
            "IDGEN.NEXT plain",
            repair,
        ]);
        assert!(
            client
                .run("EXEC")
                .ends_with("both have reserved. See docs/repairs.md OK")
        );
        load.wait_for_successes(server.port);
        client.run(repair);
    }
    load.finish().assert_unique();
}

#[test]
fn repair_goes_past_both_of_two_rival_alters() {
    let [a, b] = [(); 2].map(|()| Server::start(""));
    let (mut a, mut b) = (a.client(), b.client());
    a.run("IDGEN.CREATE k SEQUENCE FORMAT K{seq:3} RESERVE 0");
    b.restore("k", &a.dump("k")).unwrap();
    a.run("IDGEN.ALTER k FORMAT K{seq:4}");
    b.run_all(&["IDGEN.ALTER k FORMAT K{seq}", "IDGEN.SEGMENT k 2000"]);
    a.restore("k", &b.dump("k")).unwrap();
    a.refuses("IDGEN.NEXT k", "ERR", "IDGEN.REPAIR");
    a.run("IDGEN.REPAIR k AFTER K0001 SEQUENCE FORMAT K{seq:4}");
    assert_eq!(a.run("IDGEN.NEXT k"), "K2001");
}
