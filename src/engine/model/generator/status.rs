//! Where a generator stands, for the commands and reports that only read.

use chrono::NaiveDate;

use super::grant::{Clock, Grant};
use crate::id::calendar::{DAY_MS, Period, Unit, date_of, day_number};
use crate::id::definition::Kind;
use crate::stored::state::{Position, State};

const NEAR_END_MS: i64 = 365 * DAY_MS;

impl State {
    /// The ID just below `position`, which is the cursor or the high-water mark. `None` before the first ID.
    pub fn id_below(&self, position: Position, node: u64) -> Option<Vec<u8>> {
        let definition = &self.definition;
        let zone = self.definition.zone();
        let limits = definition.limits();
        let lifetime = limits.lifetime.unwrap_or_default();
        let mut time_ms = self.floor_ms;
        let mut day = zone.period_at(Unit::Day, time_ms);
        if let Some(unit) = limits.reset {
            let first_day = date_of(position.period);
            let mut period = zone.period_of_date(unit, first_day);
            if position.period == self.high_water.period {
                period.span = self.span.unwrap_or(period.span);
            }
            time_ms = time_ms
                .min(period.span.end_ms - 1)
                .min(lifetime.end_ms - 1)
                .max(period.span.start_ms)
                .max(lifetime.start_ms);
            day = self.day_within(unit, period, time_ms);
        }
        let start = Position {
            count: position.count.checked_sub(1)?,
            ..position
        };
        let grant = Grant {
            start,
            end: position,
            ids: 1,
            node: node.min(limits.max_node.unwrap_or(0)),
            time_ms,
            span: self.span,
            day,
        };
        Some(grant.text(definition, 0))
    }

    /// The calendar period that the next ID would lie in.
    pub fn present_period(&self, clock: Clock) -> Option<Period> {
        let unit = self.definition.limits().reset?;
        Some(self.period_from(unit, self.time_at(clock)))
    }

    /// The IDs left in the present period, or in all if the count never starts again.
    pub fn remaining(&self, cursor: Position, clock: Clock) -> u64 {
        let limits = self.definition.limits();
        let time_ms = self.time_at(clock);
        let (period, periods_left) = match (self.definition.kind(), limits.lifetime) {
            (_, Some(lifetime)) if time_ms >= lifetime.end_ms => return 0,
            (Kind::Snowflake(snowflake), Some(lifetime)) => {
                let tick = snowflake.tick_at(time_ms).max(cursor.period);
                (tick, (snowflake.tick_at(lifetime.end_ms) - tick) as u64)
            }
            _ => {
                let number = self.present_period(clock).map_or(0, Period::number);
                (number.into(), 1)
            }
        };
        let used = if period == cursor.period {
            cursor.count
        } else {
            0
        };
        (periods_left * limits.capacity).saturating_sub(used)
    }

    /// Whether the generator has less than a tenth of its period's IDs left, or under a year of time.
    pub fn is_near_its_end(&self, cursor: Position, clock: Clock) -> bool {
        let limits = self.definition.limits();
        let is_snowflake = matches!(self.definition.kind(), Kind::Snowflake(_));
        self.ends_before(self.time_at(clock) + NEAR_END_MS)
            || !is_snowflake && self.remaining(cursor, clock) < limits.capacity.div_ceil(10)
    }

    /// Whether the generator can come near its end before the clock reaches `until_ms`, with no change of its record.
    pub fn may_come_near_its_end(&self, until_ms: i64) -> bool {
        let capacity = self.definition.limits().capacity;
        let is_snowflake = matches!(self.definition.kind(), Kind::Snowflake(_));
        self.ends_before(until_ms.max(self.earliest_ms()) + NEAR_END_MS)
            || !is_snowflake
                && capacity.saturating_sub(self.high_water.count) < capacity.div_ceil(10)
    }

    fn ends_before(&self, time_ms: i64) -> bool {
        let lifetime = self.definition.limits().lifetime;
        lifetime.is_some_and(|span| span.end_ms < time_ms)
    }

    /// The earliest time that the ID after `cursor` can show, whatever the clock says.
    pub fn reached_ms(&self, cursor: Position) -> i64 {
        match self.definition.kind() {
            Kind::Snowflake(snowflake) if cursor != Position::default() => {
                snowflake.tick_start_ms(cursor.period).max(self.floor_ms)
            }
            _ => self.earliest_ms(),
        }
    }

    /// The day that an ID issued now would be counted in.
    pub fn today(&self, clock: Clock) -> NaiveDate {
        let zone = self.definition.zone();
        zone.period_at(Unit::Day, self.time_at(clock)).first_day
    }

    pub fn issued_on(&self, day: NaiveDate, today: NaiveDate) -> u64 {
        let is_retained = (today - day).num_days() < self.tuning.retain_days.into();
        if is_retained {
            self.counts.on(day_number(day))
        } else {
            0
        }
    }
}
