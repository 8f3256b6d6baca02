//! A wall clock that steps back or ahead, and the change of day.

use crate::harness::{Issued, Server, create_every_kind, unix};

const NOON: &str = "2026-12-25T12:00:00Z";

fn assert_no_repeat_over_clock_steps(start: &str, steps: &[&str], after_step: fn(&mut Server)) {
    let mut server = Server::new("").with_clock(start).started();
    let mut issued = Issued::default();
    create_every_kind(&mut server.client());
    issued.burst(&mut server.client());
    for time in steps {
        server.set_clock(time);
        after_step(&mut server);
        issued.burst(&mut server.client());
    }
    issued.assert_unique();
}

#[test]
fn no_id_repeats_when_the_clock_is_set_back_by_seconds_or_by_days() {
    let steps = ["2026-12-25T11:59:55Z", NOON, "2026-12-22T12:00:00Z", NOON];
    assert_no_repeat_over_clock_steps(NOON, &steps, |_| {});
    assert_no_repeat_over_clock_steps(NOON, &steps, Server::restart);
    assert_no_repeat_over_clock_steps(NOON, &steps, Server::crash_and_restart);
}

#[test]
fn no_id_repeats_when_the_clock_passes_midnight_and_goes_back() {
    let (before, after) = ("2026-12-25T23:59:57Z", "2026-12-26T00:00:00Z");
    assert_no_repeat_over_clock_steps(before, &[after, before, after], |_| {});
    assert_no_repeat_over_clock_steps(before, &[after, before, after], Server::restart);
    assert_no_repeat_over_clock_steps(before, &[after, before, after], Server::crash_and_restart);
}

#[test]
fn timestamps_keep_rising_when_the_clock_goes_back_over_a_clean_restart() {
    let mut server = Server::new("").with_clock("2026-12-25T11:00:00Z").started();
    server.client().run("IDGEN.NEXT a");
    server.set_clock(NOON);
    let before = server.client().number("IDGEN.NEXT a");
    server.set_clock("2026-12-25T11:30:00Z");
    assert_eq!(server.client().number("IDGEN.NEXT a"), before + 1);
    server.restart();
    assert_eq!(server.client().number("IDGEN.NEXT a"), before + 2);
}

#[test]
fn the_count_starts_again_at_midnight_in_the_generators_zone() {
    let server = Server::new("").with_clock("2026-12-25T15:59:00Z").started();
    let mut client = server.client();
    client.run("IDGEN.CREATE china TIMESTAMP TZ asia/shanghai");
    client.run("IDGEN.NEXT china COUNT 5");
    client.run("IDGEN.NEXT utc COUNT 5");
    server.set_clock("2026-12-25T16:00:00Z");
    assert_eq!(client.number("IDGEN.NEXT china") as u32, 1);
    assert_eq!(client.number("IDGEN.NEXT utc") as u32, 6);
}

#[test]
fn a_clock_that_jumped_ahead_shows_as_lead_until_the_drop() {
    let server = Server::new("").with_clock(NOON).started();
    let mut client = server.client();
    server.set_clock("2026-12-25T13:00:00Z");
    client.run("IDGEN.NEXT hour-ahead");
    server.set_clock("2030-01-01T00:00:00Z");
    let ahead = client.number("IDGEN.NEXT a");
    client.run("IDGEN.SEGMENT plain 1");
    server.set_clock(NOON);
    assert_eq!(client.number("IDGEN.NEXT a"), ahead + 1);
    let lead_ms = (unix("2030-01-01T00:00:00Z") - unix(NOON)) as u64 * 1000;
    assert!(client.stat("max_clock_lead_ms").abs_diff(lead_ms) < 60_000);
    assert!(
        client.map("IDGEN.INFO a")["clock-lead-ms"]
            .parse::<u64>()
            .unwrap()
            .abs_diff(lead_ms)
            < 60_000
    );
    assert_eq!(client.map("IDGEN.INFO plain")["clock-lead-ms"], "0");
    client.run("IDGEN.DROP a");
    assert!(client.stat("max_clock_lead_ms").abs_diff(3_600_000) < 60_000);
}

#[test]
fn a_call_after_a_slow_command_of_its_pipeline_shows_the_later_time() {
    let server = Server::start("");
    let mut client = server.client();
    client.run_all(&["IDGEN.CREATE a SNOWFLAKE", "IDGEN.NEXT a"]);
    let mut pipeline = redis::pipe();
    pipeline.cmd("IDGEN.NEXT").arg("a");
    pipeline.cmd("DEBUG").arg("SLEEP").arg("0.05").ignore();
    pipeline.cmd("IDGEN.NEXT").arg("a");
    let connection = redis::Client::open(("127.0.0.1", server.port)).unwrap();
    let (before, after): (u64, u64) = pipeline.query(&mut { connection }).unwrap();
    let [before_ms, after_ms] = [before, after].map(|id| id >> 22);
    assert!(after_ms >= before_ms + 50, "{before_ms} {after_ms}");
}
