//! How far ahead to reserve, and when: early enough that steady traffic never waits, and little
//! enough that a crash leaves a small gap.

use super::settings::Horizon;
use crate::id::definition::{Kind, Snowflake};
use crate::stored::state::{Position, State};

const FIRST_IDS: u64 = 32;
/// A short burst says little about the rate, so it counts as if it had taken this long.
const MIN_SAMPLE_MS: u64 = 1250;
/// A reserve takes at most this fraction of a period's IDs.
const CAPACITY_SHARE: u64 = 100;
/// How far a snowflake reserves past its cursor, when that is ahead of the clock. It is short so that
/// repeated crashes add little to the lead.
const PAST_CURSOR_MS: i64 = 500;
/// A script that was refused gets a reserve of this many times what it has asked for so far.
const SCRIPT_GROWTH: u64 = 4;
/// A snowflake that a script calls rarely reserves up to this far. A minute would count as stuck.
pub const MAX_SCRIPT_LEAD_MS: i64 = 55_000;

/// The recent use of one generator.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pace {
    reserve_ids: u64,
    /// Since the last reservation, at `since_ms`.
    used_ids: u64,
    since_ms: i64,
    /// A script runs within one turn of the server's loop, so these bound what it has taken.
    turn: u32,
    turn_ids: u32,
}

impl Pace {
    #[inline]
    pub fn note(&mut self, ids: u64, turn: u32) {
        self.used_ids = self.used_ids.saturating_add(ids);
        self.turn_ids = self.ids_in(turn).saturating_add(ids as u32);
        self.turn = turn;
    }

    /// For IDs that have followed the last ones. Some may have left in later turns.
    #[inline]
    pub fn note_more(&mut self, ids: u64) {
        self.note(ids, self.turn);
    }

    #[inline]
    fn ids_in(&self, turn: u32) -> u32 {
        if self.turn == turn { self.turn_ids } else { 0 }
    }

    /// Fits the reserve to the rate, with `wanted` IDs about to be taken.
    pub fn resize(&mut self, state: &State, wanted: u64, horizon: &Horizon, now_ms: i64) {
        let used_ids = self.used_ids.saturating_add(wanted);
        let by_rate = used_ids.saturating_mul(horizon.traffic_ms) / self.sample_ms(now_ms);
        self.reserve_ids = by_rate.max(FIRST_IDS).min(largest_reserve(state));
        (self.used_ids, self.since_ms) = (0, now_ms);
    }

    /// Whether the rate has more than doubled, so that the reserve holds too little time.
    #[inline]
    pub fn is_outpaced(&self, state: &State, horizon: &Horizon, now_ms: i64) -> bool {
        let sample_ms = self.sample_ms(now_ms);
        sample_ms > MIN_SAMPLE_MS
            && self.used_ids.saturating_mul(horizon.traffic_ms) / 2
                > self.reserve_ids.saturating_mul(sample_ms)
            && self.reserve_ids < largest_reserve(state)
            && { state.tuning.reserve }.is_none()
            && !matches!(state.definition.kind(), Kind::Snowflake(_))
    }

    #[inline]
    fn sample_ms(&self, now_ms: i64) -> u64 {
        (now_ms - self.since_ms).max(MIN_SAMPLE_MS as i64) as u64
    }

    /// The ceiling that leaves `1 / SHARE` of the reserve after `end`.
    #[inline(always)]
    pub fn ceiling_after<const SHARE: u32>(
        &self,
        state: &State,
        end: Position,
        horizon: &Horizon,
        now_ms: i64,
    ) -> Position {
        if let Kind::Snowflake(snowflake) = state.definition.kind() {
            let past_cursor_ms = PAST_CURSOR_MS.max(2 * i64::from(snowflake.tick_ms));
            let time_ms = (now_ms + horizon.snowflake_ms / i64::from(SHARE))
                .max(snowflake.tick_start_ms(end.period) + past_cursor_ms / i64::from(SHARE));
            return whole_tick(state, snowflake, time_ms);
        }
        let reserve_ids = state.tuning.reserve.map_or(self.reserve_ids, u64::from);
        ids_after(state, end, reserve_ids.div_ceil(SHARE.into()))
    }

    /// The ceiling with which a script that is refused now gets further at its next try.
    pub fn ceiling_for_retry(
        &self,
        state: &State,
        end: Position,
        wanted: u64,
        turn: u32,
        now_ms: i64,
    ) -> Position {
        let ids = match self.ids_in(turn) {
            0 => 0,
            taken => SCRIPT_GROWTH * (u64::from(taken) + wanted),
        };
        let Kind::Snowflake(snowflake) = state.definition.kind() else {
            return ids_after(state, end, ids);
        };
        let idle_ms = Some(now_ms - self.since_ms).filter(|idle_ms| *idle_ms < MAX_SCRIPT_LEAD_MS);
        let by_idle_ms = now_ms + (3 * idle_ms.unwrap_or(0)).min(MAX_SCRIPT_LEAD_MS);
        let ticks = (ids >> snowflake.count_bits) as i64;
        let by_ids_ms = snowflake.tick_start_ms(end.period + ticks);
        whole_tick(state, snowflake, by_idle_ms.max(by_ids_ms))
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
            count: (count + 1).min(state.max_count()),
        },
    }
}

#[inline]
fn largest_reserve(state: &State) -> u64 {
    state.definition.limits().capacity / CAPACITY_SHARE
}

#[inline]
fn ids_after(state: &State, end: Position, ids: u64) -> Position {
    Position {
        period: end.period,
        count: (end.count + ids).min(state.definition.limits().capacity),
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
