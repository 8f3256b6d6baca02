//! The days and times that people type.

use chrono::{DateTime, NaiveDate, NaiveTime};

use super::calendar::{TIMES_MS, Unit, Zone};
use super::error::{Result, invalid, quoted};

const DAY_FORMS: &str = "2026-12-25, 2026/12/25, 2026:12:25 or 20261225";

/// What a typed time covers, both ends included: one instant, or all of a day.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Time {
    pub first_ms: i64,
    pub last_ms: i64,
}

pub fn parse_day(bytes: &[u8]) -> Result<NaiveDate> {
    (str::from_utf8(bytes).ok().and_then(day))
        .ok_or_else(|| invalid!("{} is not a day: use {DAY_FORMS}", quoted(bytes)))
}

pub fn parse_time(bytes: &[u8], zone: Zone) -> Result<Time> {
    (str::from_utf8(bytes).ok())
        .and_then(|text| time(text, zone))
        .filter(|time| TIMES_MS.contains(&time.first_ms))
        .ok_or_else(|| {
            invalid!(
                "{} is not a time: use RFC 3339 (2026-12-25T08:00:00Z); a day ({DAY_FORMS}), alone or with HH:MM:SS; \
                 or Unix time (9 or 10 digits of seconds, 12 or 13 of milliseconds, or 0); in the years 1000 to 9998",
                quoted(bytes)
            )
        })
}

fn day(text: &str) -> Option<NaiveDate> {
    // chrono would read 26-12-25 as the year 26, so four digits must come first.
    let format = match text.as_bytes() {
        [
            b'1'..=b'9',
            b'0'..=b'9',
            b'0'..=b'9',
            b'0'..=b'9',
            rest @ ..,
        ] => match rest {
            [b'-', ..] => "%Y-%m-%d",
            [b'/', ..] => "%Y/%m/%d",
            [b':', ..] => "%Y:%m:%d",
            [_, _, _, _] => "%Y%m%d",
            _ => return None,
        },
        _ => return None,
    };
    NaiveDate::parse_from_str(text, format).ok()
}

fn time(text: &str, zone: Zone) -> Option<Time> {
    let between = |first_ms, last_ms| Some(Time { first_ms, last_ms });
    if let Some(date) = day(text) {
        let span = zone.period_of_date(Unit::Day, date).span;
        return between(span.start_ms, span.end_ms - 1);
    }
    if text.bytes().all(|byte| byte.is_ascii_digit()) {
        let time_ms = match (text.len(), text.parse::<i64>().ok()?) {
            (9 | 10, seconds) => seconds * 1000,
            (12 | 13, time_ms) | (1, time_ms @ 0) => time_ms,
            _ => return None,
        };
        return between(time_ms, time_ms);
    }
    if let Ok(time) = DateTime::parse_from_rfc3339(text) {
        return between(time.timestamp_millis(), time.timestamp_millis());
    }
    let (date, clock) = text.split_once([' ', 'T', 't'])?;
    let clock = NaiveTime::parse_from_str(clock, "%H:%M:%S%.f").ok()?;
    let (first_ms, last_ms) = zone.instants(day(date)?.and_time(clock));
    between(first_ms, last_ms)
}
