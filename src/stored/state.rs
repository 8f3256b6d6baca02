//! The durable state of one generator, and how two such states merge.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::counts::{Counts, DEFAULT_RETAIN_DAYS, MAX_RETAIN_DAYS};
use super::incarnation::{Incarnation, union};
use crate::id::calendar::{DAY_MS, Period, Span, TIMES_MS, Unit, date_of};
use crate::id::definition::{Definition, Kind};

pub const MAX_RESERVE: u32 = 1_000_000_000;
const MAX_INCARNATIONS: usize = 64;
/// How far zone data, or a change of zone, can move the ends of a period.
const MAX_SHIFT_MS: i64 = 2 * DAY_MS;

/// The point that a generator has reached after `count` IDs of `period`.
///
/// For a calendar period, `period` is the number of its first day since 1970. For a snowflake it is the tick. A
/// sequence that never resets has only period 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub period: i64,
    pub count: u64,
}

/// The options that do not affect what the IDs look like: RESERVE and RETAIN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tuning {
    /// `None` is RESERVE AUTO, which follows the traffic.
    pub reserve: Option<u32>,
    pub retain_days: u16,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            reserve: None,
            retain_days: DEFAULT_RETAIN_DAYS,
        }
    }
}

/// One generator: its definition, and how far it has come.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct State {
    pub definition: Arc<Definition>,
    /// One for each CREATE that has merged into this state, and for each ADVANCE on a server in doubt. The generator
    /// lives until all of them are dropped.
    pub incarnations: SmallVec<[Incarnation; 1]>,
    /// No ID above this position has been issued.
    pub high_water: Position,
    /// When the high-water mark's calendar period starts and ends. This is stored, and not computed, because time zone
    /// data differs between servers. `None` before the first period, and for a generator without calendar periods.
    pub span: Option<Span>,
    /// No future ID may show a time before this, even if the clock steps back.
    pub floor_ms: i64,
    /// Rises at a change that other primaries must not issue past, and at a change of `tuning`. A primary that sees a
    /// higher revision gives up its ranges. In a merge, the `tuning` of the higher revision wins.
    pub revision: u32,
    pub tuning: Tuning,
    /// The figures of IDGEN.COUNT. Only totals that a ledger has confirmed are here.
    pub counts: Counts,
    /// The start of the released IDs. No ID between this position and the high-water mark has been issued, and no
    /// server has any of them in its reserve.
    pub unused_from: Option<Box<Position>>,
    /// Rises whenever a release is made, used or withdrawn, so that a merge cannot bring back an older release.
    pub release_serial: u32,
}

impl State {
    pub fn new(definition: Arc<Definition>, incarnation: Incarnation) -> Self {
        Self {
            definition,
            incarnations: smallvec![incarnation],
            high_water: Position::default(),
            span: None,
            floor_ms: 0,
            revision: 0,
            tuning: Tuning::default(),
            counts: Counts::default(),
            unused_from: None,
            release_serial: 0,
        }
    }

    pub fn add_incarnation(&mut self, incarnation: Incarnation) {
        self.incarnations = union(&self.incarnations, &[incarnation], MAX_INCARNATIONS);
    }

    /// Where the next reservation begins.
    pub fn reservable_from(&self) -> Position {
        self.unused_from
            .as_deref()
            .copied()
            .unwrap_or(self.high_water)
    }

    /// Offers the IDs between `unused_from` and the high-water mark to the next reservation. This replaces any earlier
    /// release.
    pub fn release(&mut self, unused_from: Position) {
        self.unused_from = (unused_from < self.high_water).then(|| Box::new(unused_from));
        self.release_serial = self.release_serial.saturating_add(1);
    }

    /// Marks every position up to `end` as taken, including released ones. `span` is needed only if `end` lies in a
    /// later calendar period.
    pub fn use_up_to(&mut self, end: Position, span: Option<Span>) {
        if self.unused_from.as_deref().is_some_and(|&from| from < end) {
            self.release(end);
        }
        self.raise_high_water(end, span);
    }

    /// Cancels the release, whose IDs become a gap. The serial rises, so a merge cannot bring the release back.
    pub fn withdraw_release(&mut self) {
        if self.unused_from.is_some() {
            self.release(self.high_water);
        }
    }

    /// Removes the release, and takes back its serial. Unlike after [`State::withdraw_release`], a merge with a state
    /// that still has the release brings it back.
    pub fn forget_release(&mut self) {
        if self.unused_from.take().is_some() {
            self.release_serial = self.release_serial.saturating_sub(1);
        }
    }

    /// True if this state's release (or its lack of one) is still right, given all that `other` knows.
    ///
    /// A release is right only until the next ledger write. Suppose that server A releases 4201 to 5000, and server B
    /// then reserves 4201 to 4300. B's state has a higher `release_serial`. If A's release won the merge, 4201 would be
    /// issued again. So `other` must show no sign of any write that this state has not seen.
    fn has_current_release(&self, other: &Self) -> bool {
        let has_every_write = self.high_water >= other.high_water
            && self.revision >= other.revision
            && self.release_serial >= other.release_serial;
        // Another CREATE of the same generator has its own serials, and may have issued the released positions.
        let has_every_creation =
            (other.incarnations.iter()).all(|each| self.incarnations.contains(each));
        // Different releases under the same version: nothing shows which is the later, so neither can be trusted.
        let version = |it: &Self| (it.high_water, it.revision, it.release_serial);
        let is_contradicted =
            version(self) == version(other) && self.unused_from != other.unused_from;
        has_every_write && has_every_creation && !is_contradicted
    }

    /// True if a position means the same in both states: their definitions are equal, or one is an ALTER of the other.
    pub fn can_merge(&self, other: &Self) -> bool {
        self.definition.descends_from(&other.definition)
            || other.definition.descends_from(&self.definition)
    }

    /// True if both states come from the same CREATE, and can merge.
    pub fn is_same_generator(&self, other: &Self) -> bool {
        self.incarnations
            .iter()
            .any(|each| other.incarnations.contains(each))
            && self.can_merge(other)
    }

    /// Takes the higher of each number, and the later definition. The states must pass [`State::can_merge`].
    ///
    /// If neither state has a current release, the result has none. That leaves a gap, which is always safe.
    pub fn merge(&mut self, other: &Self) {
        let unused_from = if self.has_current_release(other) {
            self.unused_from.clone()
        } else if other.has_current_release(self) {
            other.unused_from.clone()
        } else {
            None
        };
        if !self.definition.descends_from(&other.definition) {
            self.definition = other.definition.clone();
        }
        if self.incarnations != other.incarnations {
            self.incarnations = union(&self.incarnations, &other.incarnations, MAX_INCARNATIONS);
        }
        self.raise_high_water(other.high_water, other.span);
        self.floor_ms = self.floor_ms.max(other.floor_ms);
        (self.revision, self.tuning) =
            (self.revision, self.tuning).max((other.revision, other.tuning));
        self.counts.merge(&other.counts, self.tuning.retain_days);
        self.unused_from = unused_from;
        self.release_serial = self.release_serial.max(other.release_serial);
    }

    /// Never lowers the high-water mark. `span` is that of `high_water`'s period. If two servers give one period
    /// different spans, the later start and the later end win.
    pub fn raise_high_water(&mut self, high_water: Position, span: Option<Span>) {
        if high_water > self.high_water {
            self.unused_from = None;
        }
        self.span = match (self.span, span) {
            (Some(own), Some(other)) if high_water.period == self.high_water.period => Some(Span {
                start_ms: own.start_ms.max(other.start_ms),
                end_ms: own.end_ms.max(other.end_ms),
            }),
            (own, other) if high_water.period >= self.high_water.period => other.or(own),
            (own, _) => own,
        };
        self.high_water = self.high_water.max(high_water);
    }

    /// The high-water mark's calendar period.
    pub fn period(&self) -> Option<Period> {
        self.span
            .map(|span| Period::new(date_of(self.high_water.period), span))
    }

    /// The period that contains `time_ms`, or the high-water mark's period if that is later.
    ///
    /// Another server with other time zone data may have begun the high-water mark's period. So the next period is
    /// adjusted where needed: it never overlaps that period, and never has the same first day.
    pub fn period_from(&self, unit: Unit, time_ms: i64) -> Period {
        let zone = self.definition.zone();
        let current = match self.period() {
            None => return zone.period_at(unit, time_ms),
            Some(current) if time_ms < current.span.end_ms => return current,
            Some(current) => current,
        };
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
        let after = unit.next_first_day(period.first_day);
        let last_day = after.pred_opt().unwrap_or(after);
        let span = Span {
            start_ms: day.span.start_ms.max(period.span.start_ms),
            end_ms: day.span.end_ms.min(period.span.end_ms),
        };
        Period::new(day.first_day.min(last_day).max(period.first_day), span)
    }

    /// The highest count that a high-water mark can have. This looks at every past definition, because an ALTER may
    /// have lowered the capacity after the IDs were reserved.
    pub fn max_count(&self) -> u64 {
        let capacities = self.definition.history().map(|each| each.limits().capacity);
        capacities.max().unwrap_or(0)
    }

    /// Whether this state may be stored, and whether a stored one may be used.
    pub fn is_valid(&self) -> bool {
        let is_below_high_water = |position: &Position| {
            position.period >= 0
                && position.count <= self.max_count()
                && *position < self.high_water
        };
        (1..=MAX_INCARNATIONS).contains(&self.incarnations.len())
            && self.high_water.count <= self.max_count()
            && self.has_valid_period()
            && self.unused_from.as_deref().is_none_or(is_below_high_water)
            && (0..=TIMES_MS.end).contains(&self.floor_ms)
            && self.tuning.reserve.is_none_or(|ids| ids <= MAX_RESERVE)
            && (1..=MAX_RETAIN_DAYS).contains(&self.tuning.retain_days)
            && self.counts.is_valid(self.tuning.retain_days)
    }

    /// The span of the high-water mark's period according to this server's time zone data. `None` if the generator has
    /// no calendar periods, or if no period begins on that day.
    pub fn expected_span(&self) -> Option<Span> {
        let unit = self.definition.limits().reset?;
        let number = self.high_water.period;
        let period = ((0..=TIMES_MS.end / DAY_MS).contains(&number))
            .then(|| self.definition.zone().period_of_date(unit, date_of(number)))?;
        (i64::from(period.number()) == number).then_some(period.span)
    }

    fn has_valid_period(&self) -> bool {
        let is_near = |a: i64, b: i64| a.abs_diff(b) <= MAX_SHIFT_MS as u64;
        match (self.definition.kind(), self.span) {
            (Kind::Snowflake(snowflake), None) => {
                let end_ms = self.definition.limits().lifetime.unwrap_or_default().end_ms;
                (0..snowflake.tick_at(end_ms).max(1)).contains(&self.high_water.period)
            }
            (_, None) => self.high_water.period == 0,
            (_, Some(span)) => self.expected_span().is_some_and(|expected| {
                span.start_ms < span.end_ms
                    && is_near(span.start_ms, expected.start_ms)
                    && is_near(span.end_ms, expected.end_ms)
            }),
        }
    }
}
