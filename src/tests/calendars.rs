//! Checks days, weeks and fiscal years against known answers, also where a time zone skips or repeats time.

use chrono::{Datelike, NaiveDate};

use super::arbitrary::{created, defined, ms, next, parse, zone};
use crate::engine::testing::Generator;
use crate::id::calendar::Unit;

#[test]
fn days_begin_and_end_where_the_zone_says() {
    for [name, inside, start, end] in [
        [
            "America/Santiago",
            "2026-09-06T12:00:00Z",
            "2026-09-06T04:00:00Z",
            "2026-09-07T03:00:00Z",
        ],
        [
            "America/Havana",
            "2024-11-03T05:30:00Z",
            "2024-11-03T04:00:00Z",
            "2024-11-04T05:00:00Z",
        ],
        [
            "America/St_Johns",
            "2006-10-29T03:00:00Z",
            "2006-10-29T02:30:00Z",
            "2006-10-30T03:30:00Z",
        ],
        // Samoa had no 30 December 2011.
        [
            "Pacific/Apia",
            "2011-12-30T09:59:59Z",
            "2011-12-29T10:00:00Z",
            "2011-12-30T10:00:00Z",
        ],
        // British Columbia has kept its summer time since 2026.
        [
            "America/Vancouver",
            "2026-12-26T00:00:00Z",
            "2026-12-25T07:00:00Z",
            "2026-12-26T07:00:00Z",
        ],
    ] {
        let span = zone(name).period_at(Unit::Day, ms(inside)).span;
        assert_eq!((span.start_ms, span.end_ms), (ms(start), ms(end)), "{name}");
    }
}

/// A server with other time zone data has stored another end for the period. This server takes over from that record,
/// and restarts every 15 minutes around the end of the period.
#[test]
fn a_change_of_zone_data_repeats_no_id() {
    let midnight_ms = ms("2029-01-01T00:00:00Z");
    for reset in ["DAILY", "WEEKLY", "MONTHLY", "YEARLY"] {
        let definition = defined(&format!(
            "SEQUENCE FORMAT {{yyyy}}{{MM}}{{dd}}-{{seq}} RESET {reset}"
        ));
        for shift_minutes in [-1440, -60, -30, 30, 60, 1440] {
            let mut generator = created(definition.clone(), 1);
            let mut ids = vec![next(&mut generator, midnight_ms - 86_000_000)];
            let mut record = generator.record().clone();
            let span = record.states[0].span.as_mut().unwrap();
            (span.start_ms, span.end_ms) = (
                span.start_ms + shift_minutes * 60_000,
                span.end_ms + shift_minutes * 60_000,
            );
            for minutes in (-1500..1500).step_by(15) {
                let mut resumed = Generator::of(record, Default::default());
                ids.push(next(&mut resumed, midnight_ms + minutes * 60_000));
                record = resumed.record().clone();
                assert!(record.is_valid(), "{reset} {shift_minutes} {minutes}");
            }
            let issued = ids.len();
            ids.sort();
            ids.dedup();
            assert_eq!(ids.len(), issued, "{reset} {shift_minutes}");
        }
    }
}

#[test]
fn a_period_from_other_zone_data_is_neither_overlapped_nor_repeated() {
    let mut generator = created(
        defined("SEQUENCE FORMAT {yyyy}{MM}{dd}-{seq} RESET DAILY"),
        1,
    );
    next(&mut generator, ms("2026-12-25T12:00:00Z"));
    for (stored_end, now, id) in [
        (
            "2026-12-26T01:00:00Z",
            "2026-12-26T00:30:00Z",
            "20261225-34",
        ),
        ("2026-12-25T23:00:00Z", "2026-12-25T23:30:00Z", "20261226-1"),
    ] {
        let mut record = generator.record().clone();
        record.states[0].span.as_mut().unwrap().end_ms = ms(stored_end);
        assert_eq!(
            next(&mut Generator::of(record, Default::default()), ms(now)),
            id
        );
    }
}

#[test]
fn bounds_cover_a_repeated_hour() {
    let definition = defined("SEQUENCE FORMAT {yyyy}{MM}{dd}{HH}{mm}-{seq:2} TZ Europe/Berlin");
    let bounds = definition.bounds(
        ms("2026-10-25T02:40:00+02:00"),
        ms("2026-10-25T02:10:00+01:00"),
    );
    assert_eq!(bounds.unwrap(), [b"202610250200-00", b"202610250259-99"]);
}

/// Issues an ID in the first and in the last millisecond of each day for 30 years. Each ID must be the `label` of its
/// date, followed by a count that starts again whenever the label changes.
fn check_every_boundary(options: &str, label: impl Fn(NaiveDate) -> String) {
    for name in [
        "UTC",
        "America/Santiago",
        "America/Havana",
        "Australia/Lord_Howe",
        "Asia/Beirut",
    ] {
        let mut generator = created(defined(&format!("SEQUENCE {options} TZ {name}")), 1);
        let (mut present, mut count) = (String::new(), 0);
        for date in NaiveDate::from_ymd_opt(2020, 1, 1)
            .unwrap()
            .iter_days()
            .take(30 * 366)
        {
            let span = zone(name).period_of_date(Unit::Day, date).span;
            if label(date) != present {
                (present, count) = (label(date), 0);
            }
            for time_ms in [span.start_ms, span.end_ms - 1] {
                count += 1;
                assert_eq!(
                    next(&mut generator, time_ms),
                    format!("{present}{count}"),
                    "{name} {date}"
                );
            }
        }
    }
}

#[test]
fn weeks_are_right_at_every_boundary() {
    check_every_boundary("FORMAT {isoyear}W{week}-{seq} RESET WEEKLY", |date| {
        let civil = jiff::civil::date(date.year() as i16, date.month() as i8, date.day() as i8);
        format!(
            "{}W{:02}-",
            civil.iso_week_date().year(),
            civil.iso_week_date().week()
        )
    });
}

#[test]
fn fiscal_years_are_right_at_every_boundary() {
    for (month, day) in [(4, 1), (4, 6), (9, 6), (3, 1), (12, 31), (1, 2)] {
        let options =
            format!("FORMAT {{fy}}-{{fyend:2}}/{{seq}} RESET YEARLY YEARSTART {month:02}-{day:02}");
        check_every_boundary(&options, |date| {
            let first = date.year() - i32::from((date.month(), date.day()) < (month, day));
            format!("{first}-{:02}/", (first + 1) % 100)
        });
    }
}

#[test]
fn a_template_that_could_repeat_with_its_period_is_refused() {
    for options in [
        "{yyyy}W{week}-{seq} RESET WEEKLY",
        "{isoyear}-{seq} RESET WEEKLY",
        "{isoyear}-{seq} RESET YEARLY",
        "{isoyear}{MM}-{seq} RESET MONTHLY",
        "{isoyear}{week}-{seq} RESET DAILY",
        "{yyyy}-{seq} RESET YEARLY YEARSTART 04-01",
        "{yyyy}{MM}-{seq} RESET YEARLY YEARSTART 04-06",
    ] {
        let refusal = parse(&format!("SEQUENCE FORMAT {options}")).unwrap_err();
        assert!(
            refusal.message.contains("or its IDs would repeat"),
            "{options}"
        );
    }
}
