//! Where ADVANCE, REPAIR, RESUME SKIP and the adoption of a counter must put a generator.

use super::grant::{Clock, Request};
use crate::id::calendar::{Period, Span, TIMES_MS};
use crate::id::decode::Parts;
use crate::id::definition::Kind;
use crate::id::error::{Cause, Result, invalid, require};
use crate::stored::state::{Position, State};

/// What a generator must reach for its later IDs to be above some ID.
#[derive(Default)]
pub struct AdvanceTarget {
    pub position: Position,
    pub span: Option<Span>,
    pub floor_ms: i64,
}

impl AdvanceTarget {
    fn in_period(period: Option<Period>, count: u64, floor_ms: i64) -> Self {
        let number = period.map_or(0, Period::number);
        Self {
            position: Position {
                period: number.into(),
                count,
            },
            span: period.map(|period| period.span),
            floor_ms,
        }
    }

    /// Past `id`, whatever node field the later IDs have. The next call may name a lower node than `id` has.
    pub fn id(state: &State, id: &Parts) -> Result<Self> {
        let definition = &state.definition;
        let time_ms = id.time_ms.unwrap_or(0);
        let limits = definition.limits();
        let (count, floor_ms) = match definition.kind() {
            Kind::Snowflake(snowflake) => {
                return Ok(Self {
                    position: Position {
                        period: snowflake.tick_at(time_ms),
                        count: limits.capacity,
                    },
                    span: None,
                    floor_ms: time_ms,
                });
            }
            Kind::Timestamp(_) => {
                // The day's count goes on from the ID's count, unless that would use up over half of the day's IDs.
                // Where the count alone does not put later IDs above `id`, they begin in the next second.
                let next_second_ms = (time_ms + 1000).min(TIMES_MS.end);
                match (id.seq <= limits.capacity / 2, id.node) {
                    (true, None) => (id.seq, time_ms),
                    (true, Some(_)) => (id.seq, next_second_ms),
                    (false, _) => (0, next_second_ms),
                }
            }
            Kind::Sequence(_) => (count_through(state, id.seq)?, time_ms),
        };
        let Some(unit) = limits.reset else {
            return Ok(Self::in_period(None, count, floor_ms));
        };
        let shown = definition.zone().period_at(unit, time_ms);
        let period = match state.period() {
            Some(own) if own.number() == shown.number() => own,
            Some(own) if own.number() < shown.number() => {
                state.period_from(unit, time_ms.max(own.span.end_ms))
            }
            None if shown.number() >= 0 => shown,
            // The ID lies in an earlier period, so every later ID is above it whatever its count.
            _ => return Ok(Self::in_period(None, 0, floor_ms)),
        };
        Ok(Self::in_period(Some(period), count, floor_ms))
    }

    /// Past the number `seq` of the present period.
    pub fn number(state: &State, seq: u64, clock: Clock) -> Result<Self> {
        require!(
            !matches!(state.definition.kind(), Kind::Snowflake(_)),
            "a SNOWFLAKE's count starts again in every tick, so SEQ does not apply. Instead, give an ID, or BY n"
        );
        let count = count_through(state, seq)?;
        Ok(Self::in_period(state.present_period(clock), count, 0))
    }

    /// For RESUME SKIP: `ids` past the high-water mark in the present period, but at most a tenth of that period's IDs.
    /// `None` if the generator has no ID left.
    pub fn past_high_water(state: &State, ids: u64, clock: Clock) -> Option<Self> {
        let capacity = state.definition.limits().capacity;
        let next = state.grant(state.high_water, &Request::ONE, clock).ok()?;
        let count = next.start.count + ids.min(capacity / 10);
        Some(Self {
            position: Position {
                period: next.start.period,
                count: count.min(capacity),
            },
            span: next.span,
            floor_ms: 0,
        })
    }

    /// For ADVANCE BY: past the `ids` that follow `cursor`. At least one ID has to be left afterwards.
    pub fn skipping(state: &State, cursor: Position, ids: u64, clock: Clock) -> Result<Self> {
        let left = state.remaining(cursor, clock);
        if ids >= left {
            return Err(Cause::Exhausted.error(format!(
                "the generator has {left} IDs left, so skipping {ids} would leave none"
            )));
        }
        let first = state.grant(cursor, &Request::ONE, clock)?;
        let mut position = first.start;
        position.count += ids;
        if let Kind::Snowflake(snowflake) = state.definition.kind() {
            position.period += (position.count >> snowflake.count_bits) as i64;
            position.count &= (1 << snowflake.count_bits) - 1;
        }
        Ok(Self {
            position,
            span: first.span,
            floor_ms: 0,
        })
    }
}

/// How many of a period's IDs have a number up to `seq`.
fn count_through(state: &State, seq: u64) -> Result<u64> {
    let definition = &state.definition;
    let (start, increment, limit) = match definition.kind() {
        Kind::Sequence(s) => (s.start, s.increment, s.limit(definition.template())),
        _ => (1, 1, definition.limits().capacity),
    };
    if seq > limit {
        return Err(invalid!(
            "{seq} is above {limit}, which is the highest number that this generator's MAX and width allow"
        ));
    }
    Ok(seq.checked_sub(start).map_or(0, |n| n / increment + 1))
}
