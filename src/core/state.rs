//! The durable state of one generator, and how two such states merge.

use std::sync::Arc;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use super::calendar::{DAY_MS, Period, Span, TIMES_MS, Unit, date_of};
use super::counts::{Counts, DEFAULT_RETAIN_DAYS, MAX_RETAIN_DAYS};
use super::definition::{Definition, Kind};

pub const MAX_RESERVE: u32 = 1_000_000_000;
const MAX_INCARNATIONS: usize = 64;

/// A random number that tells one creation of a name from another.
pub type Incarnation = u64;

/// The point after `count` IDs of `period`. The period is 0 for a sequence that never resets, the
/// number of its first day for a calendar period, and the tick for a snowflake.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub period: i64,
    pub count: u64,
}

/// What CREATE may change without changing the IDs. The higher revision wins a merge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Tuning {
    pub revision: u32,
    /// `None` follows the rate.
    pub reserve: Option<u32>,
    pub retain_days: u16,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            revision: 0,
            reserve: None,
            retain_days: DEFAULT_RETAIN_DAYS,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct State {
    pub definition: Arc<Definition>,
    /// The creations that have merged into this state. It lives until all of them are dropped.
    pub incarnations: Vec<Incarnation>,
    /// No ID above it has been issued.
    pub ceiling: Position,
    /// The ceiling's calendar period, as instants because zone data differs between servers.
    pub span: Span,
    /// No later ID shows an earlier time.
    pub floor_ms: i64,
    pub tuning: Tuning,
    pub counts: Counts,
}

impl State {
    pub fn new(definition: Arc<Definition>, incarnation: Incarnation) -> Self {
        Self {
            definition,
            incarnations: vec![incarnation],
            ceiling: Position::default(),
            span: Span::default(),
            floor_ms: 0,
            tuning: Tuning::default(),
            counts: Counts::default(),
        }
    }

    /// Takes the higher of everything. `other` has the same definition.
    pub fn merge(&mut self, other: &Self) {
        add_new(
            &mut self.incarnations,
            &other.incarnations,
            MAX_INCARNATIONS,
        );
        self.raise_ceiling(other.ceiling, other.span);
        self.floor_ms = self.floor_ms.max(other.floor_ms);
        self.tuning = self.tuning.max(other.tuning);
        self.counts.merge(&other.counts, self.tuning.retain_days);
    }

    pub fn raise_ceiling(&mut self, ceiling: Position, span: Span) {
        if ceiling.period > self.ceiling.period {
            self.span = span;
        } else if ceiling.period == self.ceiling.period {
            self.span.start_ms = self.span.start_ms.max(span.start_ms);
            self.span.end_ms = self.span.end_ms.max(span.end_ms);
        }
        self.ceiling = self.ceiling.max(ceiling);
    }

    /// The period that holds `time_ms`, or the ceiling's if that is later. Periods never overlap
    /// and never share a first day, whatever this server's zone data says.
    pub fn period_from(&self, unit: Unit, time_ms: i64) -> Period {
        let current = Period::new(date_of(self.ceiling.period), self.span);
        if time_ms < current.span.end_ms {
            return current;
        }
        let zone = self.definition.zone();
        let mut next = zone.period_at(unit, time_ms);
        if next.first_day <= current.first_day {
            next = zone.period_of_date(unit, unit.next_first_day(current.first_day));
        }
        next.span.start_ms = next.span.start_ms.clamp(current.span.end_ms, time_ms);
        next
    }

    /// The day of `time_ms`, kept inside `period` so that an ID's date fields name that period.
    pub fn day_within(&self, unit: Unit, period: Period, time_ms: i64) -> Period {
        let day = self.definition.zone().period_at(Unit::Day, time_ms);
        let after: NaiveDate = unit.next_first_day(period.first_day);
        let last_day = after.pred_opt().unwrap_or(after);
        let span = Span {
            start_ms: day.span.start_ms.max(period.span.start_ms),
            end_ms: day.span.end_ms.min(period.span.end_ms),
        };
        Period::new(day.first_day.min(last_day).max(period.first_day), span)
    }

    /// Whether this state is one that a server could have written.
    pub fn is_valid(&self) -> bool {
        (1..=MAX_INCARNATIONS).contains(&self.incarnations.len())
            && self.ceiling.count <= self.definition.limits().capacity
            && self.has_valid_period()
            && (0..=TIMES_MS.end).contains(&self.floor_ms)
            && self.tuning.reserve.is_none_or(|ids| ids <= MAX_RESERVE)
            && (1..=MAX_RETAIN_DAYS).contains(&self.tuning.retain_days)
            && self.counts.is_valid(self.tuning.retain_days)
    }

    fn has_valid_period(&self) -> bool {
        let (period, span) = (self.ceiling.period, self.span);
        let limits = self.definition.limits();
        match (self.definition.kind(), limits.reset) {
            (Kind::Snowflake(snowflake), _) => {
                let end_ms = limits.lifetime.unwrap_or_default().end_ms;
                span == Span::default() && (0..snowflake.tick_at(end_ms).max(1)).contains(&period)
            }
            (_, Some(unit)) if span != Span::default() => {
                if !(0..=TIMES_MS.end / DAY_MS).contains(&period) {
                    return false;
                }
                let expected = self.definition.zone().period_of_date(unit, date_of(period));
                let is_near = |a: i64, b: i64| a.abs_diff(b) <= 2 * DAY_MS as u64;
                i64::from(expected.number) == period
                    && span.start_ms < span.end_ms
                    && is_near(span.start_ms, expected.span.start_ms)
                    && is_near(span.end_ms, expected.span.end_ms)
            }
            _ => period == 0 && span == Span::default(),
        }
    }
}

/// Appends the items that `list` lacks, and forgets the oldest beyond `limit`.
pub fn add_new(list: &mut Vec<Incarnation>, items: &[Incarnation], limit: usize) {
    for item in items {
        if !list.contains(item) {
            list.push(*item);
        }
    }
    list.drain(..list.len().saturating_sub(limit));
}
