//! IDGEN.COUNT and IDGEN.INFO.

use crate::harness::{Client, KINDS, Pair, Server, create_every_kind, wait_until};

#[test]
fn counts_are_exact_across_eviction_and_a_clean_restart() {
    let mut server = Server::new("").with_clock("2026-12-24T12:00:00Z").started();
    create_every_kind(&mut server.client());
    let issue = |server: &Server, step| {
        for (name, _) in KINDS {
            server.client().run(&format!("IDGEN.SEGMENT {name} {step}"));
            server.client().run(&format!("IDGEN.NEXT {name} COUNT 2"));
        }
    };
    issue(&server, 500);
    server.client().run("FLUSHALL");
    issue(&server, 1);
    server.set_clock("2026-12-26T12:00:00Z");
    issue(&server, 7);
    server.restart();
    let mut client = server.client();
    for (name, _) in KINDS {
        assert_eq!(client.run(&format!("IDGEN.COUNT {name}")), "9");
        assert_eq!(client.run(&format!("IDGEN.COUNT {name} 2026/12/24")), "505");
        let days = client.run(&format!("IDGEN.COUNT {name} 20261224 2026-12-26"));
        assert_eq!(days, "2026-12-24 505 2026-12-25 0 2026-12-26 9");
    }
}

#[test]
fn what_a_clean_stop_has_counted_outlives_later_crashes_and_stops() {
    let mut server = Server::new("").with_clock("2026-12-24T12:00:00Z").started();
    (0..5).for_each(|_| _ = server.client().run("IDGEN.NEXT a"));
    for restart in [
        Server::restart,
        Server::crash_and_restart,
        Server::restart,
        Server::crash_and_restart,
    ] {
        restart(&mut server);
        assert_eq!(server.client().run("IDGEN.COUNT a"), "5");
    }
    server.client().run_all(&["IDGEN.DROP a", "IDGEN.NEXT a"]);
    server.crash_and_restart();
    assert!(server.client().number("IDGEN.COUNT a") <= 1);
}

#[test]
fn a_crash_keeps_earlier_days_and_never_counts_the_reserve() {
    let mut server = Server::new("").with_clock("2026-12-24T12:00:00Z").started();
    (0..5).for_each(|_| _ = server.client().run("IDGEN.NEXT a"));
    server.set_clock("2026-12-25T12:00:00Z");
    (0..100).for_each(|_| _ = server.client().run("IDGEN.NEXT a"));
    server.client().wait_for("idgen_ledger_queued_writes", "0");
    server.crash_and_restart();
    assert_eq!(server.client().run("IDGEN.COUNT a 2026-12-24"), "5");
    assert!((16..=100).contains(&server.client().number("IDGEN.COUNT a")));
}

#[test]
fn create_changes_retain_and_reserve_of_an_existing_generator() {
    let mut server = Server::new("").with_clock("2026-12-01T12:00:00Z").started();
    server
        .client()
        .run("IDGEN.CREATE a SEQUENCE RETAIN 3 RESERVE 9");
    for day in 1..=4 {
        server.set_clock(&format!("2026-12-0{day}T12:00:00Z"));
        server.client().run(&format!("IDGEN.SEGMENT a {day}"));
    }
    let tuning = |server: &Server| {
        let info = server.client().map("IDGEN.INFO a");
        let counts = server.client().map("IDGEN.COUNT a 2026-12-01 2026-12-04");
        let counts = [1, 2, 3, 4].map(|day| counts[&format!("2026-12-0{day}")].clone());
        format!("{} {} {}", info["reserve"], info["retain"], counts.concat())
    };
    server.client().run("IDGEN.CREATE a SEQUENCE");
    assert_eq!(tuning(&server), "9 3 0234");
    server
        .client()
        .run("IDGEN.CREATE a SEQUENCE RETAIN 2 RESERVE auto");
    server.restart();
    assert_eq!(tuning(&server), "auto 2 0034");
}

#[test]
fn info_describes_a_generator() {
    let server = Server::new("").with_clock("2026-12-25T12:00:00Z").started();
    let mut client = server.client();
    client.run("IDGEN.CREATE a SEQUENCE FORMAT A{yy}{MM}-{seq:4} RESET MONTHLY TZ europe/berlin RESERVE 10");
    assert_eq!(client.map("IDGEN.INFO a")["last"], "nil");
    client.run("IDGEN.SEGMENT a 5");
    let expected = [
        ("kind", "SEQUENCE"),
        (
            "definition",
            "SEQUENCE START 1 INCREMENT 1 MAX 9223372036854775807 FORMAT A{yy}{MM}-{seq:4} RESET MONTHLY TZ Europe/Berlin",
        ),
        ("last", "A2612-0005"),
        ("reserved", "A2612-0015"),
        ("remaining", "9994"),
        ("resets-at", "2027-01-01T00:00:00+01:00"),
        ("runs-out-at", "2100-01-01T00:00:00+01:00"),
        ("clock-lead-ms", "0"),
        ("reserve", "10"),
        ("retain", "400"),
        ("conflicts", ""),
        (
            "arguments",
            "SEQUENCE START 1 INCREMENT 1 MAX 9223372036854775807 FORMAT A{yy}{MM}-{seq:4} RESET MONTHLY TZ Europe/Berlin RESERVE 10 RETAIN 400",
        ),
    ];
    assert_eq!(
        client.map("IDGEN.INFO a"),
        expected
            .map(|(name, value)| (name.into(), value.into()))
            .into()
    );

    create_every_kind(&mut client);
    for (name, _) in KINDS {
        let (id, info) = (
            client.run(&format!("IDGEN.NEXT {name}")),
            client.map(&format!("IDGEN.INFO {name}")),
        );
        assert_eq!(info["last"], id);
        assert_eq!(
            client.run(&format!("IDGEN.CREATE {name} {}", info["definition"])),
            "OK"
        );
    }
}

fn wait_until_counts_are_stored(client: &mut Client) {
    client.wait_for("idgen_count_lag_ms", "0");
    client.wait_for("idgen_ledger_queued_writes", "0");
}

#[test]
fn a_crash_and_a_failover_lose_no_count_after_a_pause() {
    let mut pair = Pair::start("");
    let mut client = pair.primary.client();
    client.pipeline("IDGEN.NEXT order", 15);
    wait_until_counts_are_stored(&mut client);
    pair.primary.crash_and_restart();
    let mut client = pair.primary.client();
    assert_eq!(client.run("IDGEN.COUNT order"), "15");

    client.pipeline("IDGEN.NEXT order", 15);
    let mut replica = pair.replica.client();
    wait_until("the replica has the counts", || {
        replica.try_run("IDGEN.COUNT order") == Ok("30".into())
    });
    client.wait_for("idgen_failover", "uncovered");
    client.fail_over();
    assert_eq!(
        [&mut client, &mut replica].map(|it| it.run("IDGEN.COUNT order")),
        ["30"; 2]
    );
}

#[test]
fn an_idle_generator_leaves_no_gap_after_a_crash() {
    let mut pair = Pair::start("idgen.idle-seconds 1\nappendonly yes");
    assert_eq!(pair.primary.client().run("IDGEN.SEGMENT invoice 3"), "1 3");
    let mut replica = pair.replica.client();
    wait_until("the unused IDs are released", || {
        replica.try_run("IDGEN.PEEK invoice") == Ok("4".into())
    });
    pair.primary.crash_and_restart();
    assert_eq!(pair.primary.client().run("IDGEN.NEXT invoice"), "4");
    pair.primary.crash_and_restart();
    assert!(pair.primary.client().number("IDGEN.NEXT invoice") > 4);
}
