//! How many IDs to reserve: enough that steady traffic never waits, and few enough that a crash leaves a small gap.

use crate::engine::model::settings::Horizon;
use crate::id::definition::{Kind, Snowflake};
use crate::stored::state::{Position, State};

const LEAST_IDS: u64 = 32;
/// An AUTO reserve takes at most one part in so many of a period's IDs.
const CAPACITY_SHARE: u64 = 100;
/// How far a snowflake reserves past its cursor, when the cursor is ahead of the clock. This time is short, so that
/// repeated crashes add little to the generator's lead over the clock.
const PAST_CURSOR_MS: i64 = 500;

/// The recent use of one generator, in two windows of half of `reserve-seconds` each. An AUTO reserve is twice the use
/// during the last window's length. So it is never more than twice the use in `reserve-seconds`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    window_start_ms: i64,
    ids_in_window: u64,
    ids_before: u64,
    last_call_ids: u64,
}

impl Usage {
    /// Moves the windows up to `now_ms`. Has to precede every other use.
    pub fn move_to(&mut self, horizon: &Horizon, now_ms: i64) {
        let age_ms = now_ms - self.window_start_ms;
        let window_ms = horizon.window_ms();
        if (0..window_ms).contains(&age_ms) {
            return;
        }
        if (0..2 * window_ms).contains(&age_ms) {
            self.window_start_ms += window_ms;
            self.ids_before = self.ids_in_window;
        } else {
            self.window_start_ms = now_ms;
            self.ids_before = 0;
            self.last_call_ids = 0;
        }
        self.ids_in_window = 0;
    }

    #[inline(always)]
    pub fn note(&mut self, ids: u64) {
        // A single call for a million IDs says nothing about the rate, and must not make the next reserve that large.
        // So a call counts at most as much as the previous call, or as the window so far.
        let credible_ids = self.last_call_ids.max(self.ids_in_window).max(1);
        self.ids_in_window = self.ids_in_window.saturating_add(ids.min(credible_ids));
        self.last_call_ids = ids;
    }

    /// The IDs that a whole reserve holds.
    fn reserve_ids(&self, state: &State, horizon: &Horizon, now_ms: i64) -> u64 {
        if let Some(ids) = state.tuning.reserve {
            return ids.into();
        }
        let window_ms = horizon.window_ms();
        let left_ms = (self.window_start_ms + window_ms - now_ms).clamp(0, window_ms);
        let share_of_before = self.ids_before.saturating_mul(left_ms as u64) / window_ms as u64;
        let recent = self.ids_in_window.saturating_add(share_of_before);
        let largest = state.definition.limits().capacity / CAPACITY_SHARE;
        recent.saturating_mul(2).max(LEAST_IDS).min(largest)
    }

    /// Where a reserve ends that begins at `start`. The IDs that are `left` in a lower range count as part of it.
    pub fn end_of_reserve(
        &self,
        state: &State,
        start: Position,
        left: u64,
        horizon: &Horizon,
        now_ms: i64,
    ) -> Position {
        self.end_of_share::<1>(state, start, left, horizon, now_ms)
    }

    pub fn end_of_half_reserve(
        &self,
        state: &State,
        start: Position,
        horizon: &Horizon,
        now_ms: i64,
    ) -> Position {
        self.end_of_share::<2>(state, start, 0, horizon, now_ms)
    }

    /// Where `1 / SHARE` of a reserve ends.
    fn end_of_share<const SHARE: u32>(
        &self,
        state: &State,
        start: Position,
        left: u64,
        horizon: &Horizon,
        now_ms: i64,
    ) -> Position {
        if let Kind::Snowflake(snowflake) = state.definition.kind() {
            let past_cursor_ms = PAST_CURSOR_MS.max(2 * i64::from(snowflake.tick_ms));
            let time_ms = (now_ms + horizon.snowflake_ms / i64::from(SHARE))
                .max(snowflake.tick_start_ms(start.period) + past_cursor_ms / i64::from(SHARE));
            return whole_tick(state, snowflake, time_ms);
        }
        let ids = self
            .reserve_ids(state, horizon, now_ms)
            .div_ceil(SHARE.into());
        let count = start.count.saturating_add(ids.saturating_sub(left));
        Position {
            period: start.period,
            count: count.min(state.definition.limits().capacity),
        }
    }
}

fn whole_tick(state: &State, snowflake: &Snowflake, time_ms: i64) -> Position {
    let limits = state.definition.limits();
    let last_ms = limits.lifetime.unwrap_or_default().end_ms - 1;
    Position {
        period: snowflake.tick_at(time_ms.min(last_ms)),
        count: limits.capacity,
    }
}
