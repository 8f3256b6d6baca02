//! Counts that start again each week or each fiscal year.

use crate::harness::Server;

#[test]
fn a_period_ends_at_its_zones_midnight_also_across_a_restart() {
    for (options, last_minute, first_second, [before, after]) in [
        (
            "{isoyear}W{week}-{seq:3} RESET WEEKLY",
            "2027-01-03T23:59:00Z",
            "2027-01-04T00:00:00Z",
            ["2026W53-", "2027W01-"],
        ),
        (
            "{isoyear}W{week}-{seq:3} RESET weekly TZ Europe/Berlin",
            "2025-10-26T23:59:00+01:00",
            "2025-10-27T00:00:00+01:00",
            ["2025W43-", "2025W44-"],
        ),
        (
            "INV/{fy}-{fyend:2}/{seq:3} RESET YEARLY YEARSTART 09-06 TZ America/Santiago",
            "2026-09-05T23:59:00-04:00",
            "2026-09-06T01:00:00-03:00",
            ["INV/2025-26/", "INV/2026-27/"],
        ),
    ] {
        let mut server = Server::new("").with_clock(last_minute).started();
        let mut client = server.client();
        client.run(&format!(
            "IDGEN.CREATE a SEQUENCE RESERVE 0 FORMAT {options}"
        ));
        assert_eq!(client.run("IDGEN.NEXT a"), format!("{before}001"));
        assert_eq!(client.map("IDGEN.INFO a")["resets-at"], first_second);
        // The last step is a clock that is set back.
        for (time, id) in [
            (last_minute, [before, "002"]),
            (first_second, [after, "001"]),
            (last_minute, [after, "002"]),
        ] {
            server.kill();
            server.set_clock(time);
            server.launch();
            assert_eq!(server.client().run("IDGEN.NEXT a"), id.concat());
        }
        assert_eq!(
            server.client().map(&format!("IDGEN.DECODE a {after}002"))["time"],
            first_second
        );
    }
}

#[test]
fn bounds_advance_and_info_understand_weeks_and_fiscal_years() {
    let server = Server::new("").with_clock("2027-01-01T12:00:00Z").started();
    let mut client = server.client();
    client.run_all(&[
        "IDGEN.CREATE week SEQUENCE FORMAT {isoyear}W{week}-{seq:3} RESET WEEKLY",
        "IDGEN.CREATE year SEQUENCE FORMAT INV/{fy}-{fyend:2}/{seq:4} RESET YEARLY YEARSTART 04-01",
    ]);
    for (command, reply) in [
        (
            "BOUNDS week 2026-12-27 2027-01-04",
            "2026W52-000 2027W01-999",
        ),
        (
            "BOUNDS year 2026-03-31 2026-04-01",
            "INV/2025-26/0000 INV/2026-27/9999",
        ),
        ("ADVANCE week 2026W52-900", "OK"),
        ("NEXT week", "2026W53-001"),
        ("ADVANCE week 2026W53-041", "OK"),
        ("NEXT week", "2026W53-042"),
        ("ADVANCE year INV/2026-27/0007", "OK"),
        ("NEXT year", "INV/2026-27/0008"),
    ] {
        assert_eq!(client.run(&format!("IDGEN.{command}")), reply, "{command}");
    }
    let info = client.map("IDGEN.INFO year");
    assert!(info["definition"].ends_with("RESET YEARLY YEARSTART 04-01 TZ UTC"));
    assert_eq!(
        [&info["remaining"], &info["resets-at"]],
        ["9991", "2027-04-01T00:00:00Z"]
    );
    for (command, cause) in [
        ("DECODE week 2025W53-001", "does not match"),
        ("DECODE year INV/2026-28/0001", "does not match"),
        (
            "CREATE new SEQUENCE FORMAT {yyyy}W{week}-{seq} RESET WEEKLY",
            "{isoyear} and {week}",
        ),
        (
            "CREATE new SEQUENCE FORMAT {fy}-{seq} RESET YEARLY YEARSTART 02-29",
            "that every year has",
        ),
        (
            "CREATE new SEQUENCE FORMAT {fy}-{seq} YEARSTART 04-01",
            "needs RESET YEARLY",
        ),
    ] {
        client.refuses(&format!("IDGEN.{command}"), "ERR", cause);
    }
}
