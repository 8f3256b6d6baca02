//! Parses the days and times that people give to EPOCH, YEARSTART, COUNT and BOUNDS.

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime};

use super::calendar::{TIMES_MS, Unit, YearStart};
use super::error::{Result, invalid, quoted, require};
use super::zone::Zone;

const DAY_FORMS: &str = "2026-12-25, 2026/12/25, 2026:12:25 or 20261225";

/// The first and the last millisecond that a typed time covers. `2026-12-25` covers a whole day, and `08:00:00` a whole
/// second.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Time {
    pub first_ms: i64,
    pub last_ms: i64,
}

pub fn parse_day(bytes: &[u8]) -> Result<NaiveDate> {
    let text = str::from_utf8(bytes).unwrap_or_default();
    day(text).ok_or_else(|| match past_the_months_end(text) {
        Some(reason) => invalid!("{} is not a day: {reason}", quoted(bytes)),
        None => invalid!("{} is not a day: use {DAY_FORMS}", quoted(bytes)),
    })
}

pub fn parse_time(bytes: &[u8], zone: &Zone) -> Result<Time> {
    let text = str::from_utf8(bytes).unwrap_or_default();
    let time = time(text, zone).filter(|time| TIMES_MS.contains(&time.first_ms));
    time.ok_or_else(|| {
        let date = text.split([' ', 'T', 't']).next().unwrap_or_default();
        match past_the_months_end(date) {
            Some(reason) => invalid!("{} is not a time: {reason}", quoted(bytes)),
            None => invalid!(
                "{} is not a time: use RFC 3339 (2026-12-25T08:00:00Z); a day ({DAY_FORMS}), alone or with HH:MM:SS; \
                 or Unix time (9 or 10 digits of seconds, 12 or 13 of milliseconds, or 0); in the years 1000 to 9998",
                quoted(bytes)
            ),
        }
    })
}

/// Refuses digits that are probably not meant as a Unix time. `202612250800` is a valid Unix time in 1976, but the
/// caller most likely meant 2026-12-25 08:00. The digits are refused unless the Unix time is the nearer to `now_ms`.
pub fn check_is_not_compact(bytes: &[u8], now_ms: i64) -> Result<()> {
    let text = str::from_utf8(bytes).unwrap_or_default();
    let to_the_minute = match text.len() {
        10 => format!("{text}00"),
        12 => text.to_owned(),
        _ => return Ok(()),
    };
    let utc = Zone::default();
    if text.bytes().all(|byte| byte.is_ascii_digit())
        && let Ok(compact) = NaiveDateTime::parse_from_str(&to_the_minute, "%Y%m%d%H%M")
        && let Some(unix) = time(text, &utc)
    {
        require!(
            unix.first_ms.abs_diff(now_ms) < utc.instants(compact).0.abs_diff(now_ms),
            "{} could be a date with a time, or a Unix time: write '{compact}' for the first, or {} for the second",
            quoted(bytes),
            utc.rfc3339(unix.first_ms)
        );
    }
    Ok(())
}

pub fn parse_year_start(bytes: &[u8]) -> Result<YearStart> {
    let parse = |text: &str| {
        let (month, day) = text.split_once('-').filter(|_| text.len() == 5)?;
        YearStart::new(month.parse().ok()?, day.parse().ok()?)
    };
    str::from_utf8(bytes).ok().and_then(parse).ok_or_else(|| {
        invalid!(
            "YEARSTART must be a month and a day that every year has, such as 04-01 for 1 April, not {}",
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

/// The explanation for a day that its month does not have, such as 2026-02-30. `None` for any other text.
fn past_the_months_end(text: &str) -> Option<String> {
    let month = (["29", "30", "31"].iter()).find_map(|day| text.strip_suffix(day))?;
    let first = day(&format!("{month}01")).filter(|_| day(text).is_none())?;
    let last = first.with_day(first.num_days_in_month().into())?;
    Some(format!("the last day of that month is {last}"))
}

fn time(text: &str, zone: &Zone) -> Option<Time> {
    let between = |first_ms, last_ms| Some(Time { first_ms, last_ms });
    if let Some(date) = day(text) {
        let span = zone.period_of_date(Unit::Day, date).span;
        return between(span.start_ms, span.end_ms - 1);
    }
    if text.bytes().all(|byte| byte.is_ascii_digit()) {
        return match (text.len(), text.parse::<i64>().ok()?) {
            (9 | 10, seconds) => between(seconds * 1000, seconds * 1000 + 999),
            (12 | 13, time_ms) | (1, time_ms @ 0) => between(time_ms, time_ms),
            _ => None,
        };
    }
    let rest_of_second_ms = if text.contains('.') { 0 } else { 999 };
    let (first_ms, last_ms) = match DateTime::parse_from_rfc3339(text) {
        Ok(time) => (time.timestamp_millis(), time.timestamp_millis()),
        Err(_) => {
            let (date, clock) = text.split_once([' ', 'T', 't'])?;
            let clock = NaiveTime::parse_from_str(clock, "%H:%M:%S%.f").ok()?;
            zone.instants(day(date)?.and_time(clock))
        }
    };
    between(first_ms, last_ms + rest_of_second_ms)
}
