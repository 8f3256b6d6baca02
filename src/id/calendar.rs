//! Days, weeks, months and years, and the instants that they cover.

use chrono::{Datelike, Days, Months, NaiveDate};

pub const DAY_MS: i64 = 86_400_000;
/// The times that idgen accepts, in Unix milliseconds: the years 1000 to 9998. In this range a year has four digits in
/// every time zone.
pub const TIMES_MS: std::ops::Range<i64> = -30_610_137_600_000..253_370_764_800_000;

/// The length of a period, after which RESET starts the count again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Day,
    /// From Monday, as in ISO 8601.
    Week,
    Month,
    Year(YearStart),
}

/// The first day of a calendar year or a fiscal year. It is never 29 February, so every year has this day.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct YearStart {
    month: u8,
    day: u8,
}

impl YearStart {
    pub const JANUARY: Self = Self { month: 1, day: 1 };

    pub fn new(month: u8, day: u8) -> Option<Self> {
        const COMMON_YEAR: i32 = 2001;
        NaiveDate::from_ymd_opt(COMMON_YEAR, month.into(), day.into()).map(|_| Self { month, day })
    }

    pub fn month_and_day(self) -> (u8, u8) {
        (self.month, self.day)
    }

    pub fn in_year(self, year: i32) -> NaiveDate {
        NaiveDate::from_ymd_opt(year, self.month.into(), self.day.into()).unwrap_or_default()
    }

    /// The calendar years of the first and the last day of the year that holds `date`.
    pub fn years_of(self, date: NaiveDate) -> (i32, i32) {
        let first = date.year() - i32::from(date < self.in_year(date.year()));
        (first, first + i32::from(self != Self::JANUARY))
    }
}

impl Unit {
    pub const YEAR: Self = Self::Year(YearStart::JANUARY);

    /// The word that follows RESET.
    pub fn keyword(self) -> &'static str {
        match self {
            Self::Day => "DAILY",
            Self::Week => "WEEKLY",
            Self::Month => "MONTHLY",
            Self::Year(_) => "YEARLY",
        }
    }

    pub fn first_day(self, date: NaiveDate) -> NaiveDate {
        let days_in = match self {
            Self::Day => 0,
            Self::Week => date.weekday().num_days_from_monday(),
            Self::Month => date.day0(),
            Self::Year(start) => return start.in_year(start.years_of(date).0),
        };
        date.checked_sub_days(Days::new(days_in.into()))
            .unwrap_or(date)
    }

    /// The first day of the period after the one that holds `date`.
    pub fn next_first_day(self, date: NaiveDate) -> NaiveDate {
        let first = self.first_day(date);
        match self {
            Self::Day => first.succ_opt(),
            Self::Week => first.checked_add_days(Days::new(7)),
            Self::Month => first.checked_add_months(Months::new(1)),
            Self::Year(_) => first.checked_add_months(Months::new(12)),
        }
        .unwrap_or(NaiveDate::MAX)
    }
}

/// Days since 1970-01-01. Dates are stored in this form.
#[inline]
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

/// The instants from `start_ms` to `end_ms`. `end_ms` itself is not included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start_ms: i64,
    pub end_ms: i64,
}

/// One day, week, month or year in a time zone. The default value is empty: no instant lies in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Period {
    pub first_day: NaiveDate,
    number: i32,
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

    /// The [`day_number`] of the first day.
    #[inline]
    pub fn number(self) -> i32 {
        self.number
    }
}
