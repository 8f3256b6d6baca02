//! Zones, and the instants at which their days, months and years begin.

use std::fmt;

use chrono::{
    DateTime, Datelike, Days, FixedOffset, Months, NaiveDate, NaiveDateTime, NaiveTime, Offset,
    SecondsFormat, TimeZone, Timelike, Utc,
};
use chrono_tz::{GapInfo, TZ_VARIANTS, Tz};
use serde::{Deserialize, Serialize};

use super::error::{Error, Result, invalid, quoted};

pub const DAY_MS: i64 = 86_400_000;
/// The years 1000 to 9998, in Unix milliseconds. Inside them a year has four digits in every zone.
pub const TIMES_MS: std::ops::Range<i64> = -30_610_137_600_000..253_370_764_800_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Unit {
    Day,
    Month,
    Year,
}

impl Unit {
    /// The word that follows RESET.
    pub fn keyword(self) -> &'static str {
        match self {
            Self::Day => "DAILY",
            Self::Month => "MONTHLY",
            Self::Year => "YEARLY",
        }
    }

    fn first_day(self, date: NaiveDate) -> NaiveDate {
        let days_in = match self {
            Self::Day => 0,
            Self::Month => date.day0(),
            Self::Year => date.ordinal0(),
        };
        date.checked_sub_days(Days::new(days_in.into()))
            .unwrap_or(date)
    }

    /// The first day of the period after the one that holds `date`.
    pub fn next_first_day(self, date: NaiveDate) -> NaiveDate {
        let first = self.first_day(date);
        match self {
            Self::Day => first.succ_opt(),
            Self::Month => first.checked_add_months(Months::new(1)),
            Self::Year => first.checked_add_months(Months::new(12)),
        }
        .unwrap_or(NaiveDate::MAX)
    }
}

/// Days since 1970-01-01: how a date is stored.
pub fn day_number(date: NaiveDate) -> i32 {
    date.to_epoch_days()
}

/// The inverse of [`day_number`], for a number that has been validated.
pub fn date_of(day_number: i64) -> NaiveDate {
    i32::try_from(day_number)
        .ok()
        .and_then(NaiveDate::from_epoch_days)
        .unwrap_or_default()
}

/// The instants from `start_ms` up to, but without, `end_ms`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Span {
    pub start_ms: i64,
    pub end_ms: i64,
}

impl Span {
    pub fn contains(self, time_ms: i64) -> bool {
        (self.start_ms..self.end_ms).contains(&time_ms)
    }
}

/// A day, month or year of some zone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Period {
    pub first_day: NaiveDate,
    /// The [`day_number`] of the first day, which every call needs.
    pub number: i32,
    pub span: Span,
}

impl Period {
    pub fn new(first_day: NaiveDate, span: Span) -> Self {
        Self {
            first_day,
            number: day_number(first_day),
            span,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Zone {
    Offset(FixedOffset),
    Named(Tz),
}

impl Default for Zone {
    fn default() -> Self {
        Self::Offset(Utc.fix())
    }
}

impl Zone {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let text = str::from_utf8(bytes).unwrap_or_default();
        let is_utc = |name: &&str| name.eq_ignore_ascii_case(text);
        // chrono ignores whatever follows an offset, so the length is checked here.
        let offset = || match (text.len(), text.contains(':')) {
            (6, true) | (5, false) => text.parse().ok(),
            _ => None,
        };
        let named = || {
            let mut zones = TZ_VARIANTS.iter();
            zones.find(|zone| zone.name().eq_ignore_ascii_case(text))
        };
        if ["UTC", "Etc/UTC", "GMT", "Z"].iter().any(is_utc) {
            return Ok(Self::default());
        }
        (offset().map(Self::Offset))
            .or_else(|| named().copied().map(Self::Named))
            .ok_or_else(|| {
                invalid!(
                    "unknown zone {}: use an IANA name such as Asia/Shanghai, an offset such as +08:00, or UTC",
                    quoted(bytes)
                )
            })
    }

    fn at(self, time_ms: i64) -> DateTime<FixedOffset> {
        let utc = DateTime::from_timestamp_millis(time_ms).unwrap_or_default();
        match self {
            Self::Offset(offset) => utc.with_timezone(&offset),
            Self::Named(zone) => utc.with_timezone(&zone).fixed_offset(),
        }
    }

    pub fn local(self, time_ms: i64) -> NaiveDateTime {
        self.at(time_ms).naive_local()
    }

    pub fn rfc3339(self, time_ms: i64) -> String {
        self.at(time_ms)
            .to_rfc3339_opts(SecondsFormat::AutoSi, true)
    }

    /// The first and the last instant that show `local`. A skipped time gives the end of the skip.
    pub fn instants(self, local: NaiveDateTime) -> (i64, i64) {
        let (first, last) = match self {
            Self::Offset(offset) => {
                let offset_ms = i64::from(offset.local_minus_utc()) * 1000;
                let time_ms = local.and_utc().timestamp_millis() - offset_ms;
                return (time_ms, time_ms);
            }
            Self::Named(zone) => {
                let times = zone.from_local_datetime(&local);
                (times.earliest().zip(times.latest()))
                    .or_else(|| GapInfo::new(&local, &zone)?.end.map(|end| (end, end)))
                    .unwrap_or_else(|| {
                        let time = zone.from_utc_datetime(&local);
                        (time, time)
                    })
            }
        };
        (first.timestamp_millis(), last.timestamp_millis())
    }

    pub fn day_start_ms(self, date: NaiveDate) -> i64 {
        self.instants(date.and_time(NaiveTime::MIN)).0
    }

    pub fn period_of_date(self, unit: Unit, date: NaiveDate) -> Period {
        let first_day = unit.first_day(date);
        let span = Span {
            start_ms: self.day_start_ms(first_day),
            end_ms: self.day_start_ms(unit.next_first_day(date)),
        };
        Period::new(first_day, span)
    }

    pub fn period_at(self, unit: Unit, time_ms: i64) -> Period {
        let date = self.local(time_ms).date();
        let period = self.period_of_date(unit, date);
        if time_ms < period.span.end_ms {
            return period;
        }
        // The zone fell back over midnight, and the period that had begun goes on.
        self.period_of_date(unit, unit.next_first_day(date))
    }

    /// The wall-clock second of `time_ms`, which lies in `day`.
    pub fn second_of_day(self, day: Span, time_ms: i64) -> u32 {
        if day.end_ms - day.start_ms == DAY_MS {
            return ((time_ms - day.start_ms) / 1000) as u32;
        }
        self.local(time_ms).num_seconds_from_midnight()
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Offset(offset) if offset.local_minus_utc() == 0 => f.write_str("UTC"),
            Self::Offset(offset) => offset.fmt(f),
            Self::Named(zone) => f.write_str(zone.name()),
        }
    }
}

impl TryFrom<String> for Zone {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        Self::parse(text.as_bytes())
    }
}

impl From<Zone> for String {
    fn from(zone: Zone) -> Self {
        zone.to_string()
    }
}
