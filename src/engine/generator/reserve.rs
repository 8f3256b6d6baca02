//! How far ahead to reserve, and when: early enough that steady traffic never waits, and little
//! enough that a crash leaves a small gap.

use crate::engine::settings::Horizon;
use crate::id::definition::{Kind, Snowflake};
use crate::stored::state::{Position, State};

const LEAST_IDS: u64 = 32;
/// A reserve takes at most this fraction of a period's IDs.
const CAPACITY_SHARE: u64 = 100;
/// How far a snowflake reserves past its cursor, when that is ahead of the clock. It is short so that
/// repeated crashes add little to the lead.
const PAST_CURSOR_MS: i64 = 500;
/// A snowflake that a script calls rarely reserves up to this far. A minute would count as stuck.
pub const MAX_SCRIPT_LEAD_MS: i64 = 55_000;

/// The recent use of one generator, in two windows of half of `reserve-seconds` each. An `AUTO` reserve
/// is twice the use in the last such half, so it is never more than twice that in `reserve-seconds`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    window_start_ms: i64,
    ids_in_window: u64,
    ids_before: u64,
    last_call_ids: u64,
    /// A script runs within one turn of the server's loop, so these bound what it has taken.
    turn: u32,
    turn_ids: u64,
    reserved_at_ms: i64,
}

impl Usage {
    /// Comes before every other use.
    #[inline(always)]
    pub fn move_to(&mut self, horizon: &Horizon, now_ms: i64) {
        let (age_ms, window_ms) = (now_ms - self.window_start_ms, horizon.window_ms());
        if (0..window_ms).contains(&age_ms) {
            return;
        }
        if (0..2 * window_ms).contains(&age_ms) {
            self.window_start_ms += window_ms;
            self.ids_before = self.ids_in_window;
        } else {
            (self.window_start_ms, self.ids_before, self.last_call_ids) = (now_ms, 0, 0);
        }
        self.ids_in_window = 0;
    }

    #[inline(always)]
    pub fn note(&mut self, ids: u64, turn: u32) {
        // One large call is no rate, so a call counts only as far as the earlier ones bear it out.
        let borne_out = (self.last_call_ids.max(self.ids_in_window)).max(1);
        self.ids_in_window = self.ids_in_window.saturating_add(ids.min(borne_out));
        self.last_call_ids = ids;
        self.turn_ids = self.ids_in(turn).saturating_add(ids);
        self.turn = turn;
    }

    pub fn note_reservation(&mut self, now_ms: i64) {
        self.reserved_at_ms = now_ms;
    }

    #[inline(always)]
    fn ids_in(&self, turn: u32) -> u64 {
        if self.turn == turn { self.turn_ids } else { 0 }
    }

    /// The IDs that a whole reserve holds.
    #[inline(always)]
    fn reserve_ids(&self, state: &State, horizon: &Horizon, now_ms: i64) -> u64 {
        if let Some(ids) = state.tuning.reserve {
            return ids.into();
        }
        let window_ms = horizon.window_ms();
        let left_ms = (self.window_start_ms + window_ms - now_ms).clamp(0, window_ms);
        let share_of_before = self.ids_before.saturating_mul(left_ms as u64) / window_ms as u64;
        let recent = self.ids_in_window.saturating_add(share_of_before);
        (recent.saturating_mul(2).max(LEAST_IDS)).min(largest_reserve(state))
    }

    /// The ceiling that leaves `1 / SHARE` of the reserve after `end`, less the IDs `held` elsewhere.
    #[inline(always)]
    pub fn ceiling_after<const SHARE: u32>(
        &self,
        state: &State,
        (end, held): (Position, u64),
        horizon: &Horizon,
        now_ms: i64,
    ) -> Position {
        if let Kind::Snowflake(snowflake) = state.definition.kind() {
            let past_cursor_ms = PAST_CURSOR_MS.max(2 * i64::from(snowflake.tick_ms));
            let time_ms = (now_ms + horizon.snowflake_ms / i64::from(SHARE))
                .max(snowflake.tick_start_ms(end.period) + past_cursor_ms / i64::from(SHARE));
            return whole_tick(state, snowflake, time_ms);
        }
        let ids = (self.reserve_ids(state, horizon, now_ms)).div_ceil(SHARE.into());
        ids_after(state, end, ids.saturating_sub(held))
    }

    /// The ceiling with which a script that is refused at `end` gets further at its next try.
    pub fn ceiling_for_retry(
        &self,
        state: &State,
        end: Position,
        turn: u32,
        now_ms: i64,
    ) -> Position {
        let ids = match self.ids_in(turn) {
            0 => 0,
            taken => (taken.saturating_mul(2)).max(LEAST_IDS.min(largest_reserve(state))),
        };
        let Kind::Snowflake(snowflake) = state.definition.kind() else {
            return ids_after(state, end, ids);
        };
        let idle_ms = Some(now_ms - self.reserved_at_ms).filter(|&ms| ms < MAX_SCRIPT_LEAD_MS);
        let by_idle_ms = now_ms + (3 * idle_ms.unwrap_or(0)).min(MAX_SCRIPT_LEAD_MS);
        let ticks = (ids >> snowflake.count_bits) as i64;
        let by_ids_ms = snowflake.tick_start_ms(end.period.saturating_add(ticks));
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
        count: (end.count.saturating_add(ids)).min(state.definition.limits().capacity),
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
