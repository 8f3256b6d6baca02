//! How far ahead to reserve, and when: early enough that steady traffic never waits, and little
//! enough that a crash leaves a small gap.

use super::definition::{Kind, Snowflake};
use super::grant::Grant;
use super::state::{Position, State};

const FIRST_IDS: u64 = 32;
/// A reserve holds this much traffic, and is renewed when half of it is used.
const TRAFFIC_MS: u64 = 10_000;
/// A short burst says little about the rate, so a reserve is at most this many times the last use.
const GROWTH: u64 = 8;
/// A reserve takes at most this fraction of a period's IDs.
const CAPACITY_SHARE: u64 = 100;
/// How far a snowflake reserves past the clock, and past its cursor when that is ahead of the clock.
/// The second is short so that repeated crashes add little to the lead.
const PAST_CLOCK_MS: i64 = 6000;
const PAST_CURSOR_MS: i64 = 500;

/// The recent use of one generator.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pace {
    reserve_ids: u64,
    used_ids: u64,
    since_ms: i64,
}

impl Pace {
    #[inline]
    pub fn note(&mut self, ids: u64) {
        self.used_ids = self.used_ids.saturating_add(ids);
    }

    /// Whether less than half of the reserve would be left after `grant`.
    #[inline(always)]
    pub fn is_due(&self, state: &State, grant: &Grant, now_ms: i64) -> bool {
        state.ceiling < self.ceiling_after(state, grant, now_ms, 2)
    }

    /// Resizes the reserve to the rate, and gives the ceiling that holds it after `grant`.
    pub fn renew(&mut self, state: &State, grant: &Grant, now_ms: i64) -> Position {
        let used_ids = self.used_ids.saturating_add(grant.ids);
        let elapsed_ms = (now_ms - self.since_ms).max(1) as u64;
        let by_rate = used_ids.saturating_mul(TRAFFIC_MS) / elapsed_ms;
        *self = Self {
            reserve_ids: (by_rate.min(used_ids.saturating_mul(GROWTH)).max(FIRST_IDS))
                .min(state.definition.limits().capacity / CAPACITY_SHARE),
            used_ids: 0,
            since_ms: now_ms,
        };
        self.ceiling_after(state, grant, now_ms, 1)
    }

    /// The ceiling that leaves `1 / divisor` of the reserve after `grant`.
    #[inline(always)]
    fn ceiling_after(&self, state: &State, grant: &Grant, now_ms: i64, divisor: u32) -> Position {
        let capacity = state.definition.limits().capacity;
        if let Kind::Snowflake(snowflake) = state.definition.kind() {
            let past_cursor_ms = PAST_CURSOR_MS.max(2 * i64::from(snowflake.tick_ms));
            let end_ms = snowflake.tick_start_ms(grant.end.period);
            let time_ms = (now_ms + PAST_CLOCK_MS / i64::from(divisor))
                .max(end_ms + past_cursor_ms / i64::from(divisor));
            return whole_tick(state, snowflake, time_ms);
        }
        let reserve_ids = state.tuning.reserve.map_or(self.reserve_ids, u64::from);
        Position {
            period: grant.end.period,
            count: (grant.end.count + reserve_ids.div_ceil(divisor.into())).min(capacity),
        }
    }
}

/// The least ceiling above the present one, or the present one if nothing is above it.
pub fn one_step_up(state: &State) -> Position {
    let Position { period, count } = state.ceiling;
    match state.definition.kind() {
        Kind::Snowflake(snowflake) => {
            whole_tick(state, snowflake, snowflake.tick_start_ms(period + 1))
        }
        _ => Position {
            period,
            count: (count + 1).min(state.definition.limits().capacity),
        },
    }
}

#[inline]
fn whole_tick(state: &State, snowflake: &Snowflake, time_ms: i64) -> Position {
    let limits = state.definition.limits();
    let last_ms = limits.lifetime.unwrap_or_default().end_ms - 1;
    Position {
        period: snowflake.tick_at(time_ms.min(last_ms)),
        count: limits.capacity,
    }
}
