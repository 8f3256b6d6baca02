//! A run of equal calls that needs no planning: each gets the positions after the last one's, at the same time.
//!
//! With many names, most of a call is the wait for memory. A streak has all that a call touches in three cache
//! lines, and it has the generator's own cursor, so there is still one cursor and one way out.

use std::sync::Arc;

use super::Generator;
use super::cursor::{Cursor, Issued};
use super::grant::{Form, Grant, Request};
use crate::engine::settings::Horizon;
use crate::id::calendar::Period;
use crate::id::definition::{Definition, Kind};
use crate::stored::counts::MAX_RETAIN_DAYS;
use crate::stored::state::Position;

/// A second of the clock within one term, or a part of that. It is never 0.
pub type Epoch = u32;

/// What has to be the same for each call of a streak.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Conditions {
    pub request: Request,
    /// Only a snowflake's time field changes within one.
    pub epoch: Epoch,
    /// Whether each call also writes its last number to the key.
    pub is_served: bool,
}

#[derive(Clone)]
pub struct Streak {
    cursor: Cursor,
    definition: Arc<Definition>,
    conditions: Conditions,
    /// The count after which the period is full, or the reserve may be running low.
    last_count: u64,
    /// The end of a snowflake's tick, or of the day.
    until_ms: i64,
    time_ms: i64,
    day: Period,
}

impl Streak {
    #[inline(always)]
    pub fn definition(&self) -> &Definition {
        &self.definition
    }

    #[inline(always)]
    pub fn last_number(&self) -> Option<i64> {
        self.definition.last_number(self.cursor.position())
    }

    /// `None` if the call has to be planned.
    #[inline(always)]
    pub fn take(&mut self, conditions: &Conditions, now_ms: i64) -> Option<Issued> {
        let (start, ids) = (self.cursor.position(), conditions.request.ids);
        let count = start.count.saturating_add(ids);
        if *conditions != self.conditions || count > self.last_count || now_ms >= self.until_ms {
            return None;
        }
        Some(self.cursor.take(Grant {
            start,
            end: Position { count, ..start },
            ids,
            node: self.definition.node_field(conditions.request.node).ok()?,
            time_ms: self.time_ms,
            span: None,
            day: self.day,
        }))
    }
}

impl Generator {
    /// Lends the cursor to a streak that goes on from what it has just `issued`. Until [`Self::end_streak`] the
    /// generator has no range.
    pub fn begin_streak(
        &mut self,
        issued: &Issued,
        conditions: Conditions,
        horizon: &Horizon,
        now_ms: i64,
    ) -> Streak {
        let state = &self.record.states[0];
        let (end, range_end) = (issued.end, self.cursor.range_end());
        let mut last_count = state.definition.limits().capacity;
        if conditions.request.form == Form::ExactInteger {
            // Each of these is checked for its size.
            last_count = 0;
        } else if range_end.period == end.period {
            let half = (self.usage).end_of_reserve::<2>(state, end, 0, horizon, now_ms);
            let is_more_coming = self.is_claiming || self.cursor.has_next_range();
            let kept = if is_more_coming {
                0
            } else {
                half.count.saturating_sub(end.count)
            };
            last_count = last_count.min(range_end.count.saturating_sub(kept));
        }
        Streak {
            cursor: std::mem::replace(&mut self.cursor, Cursor::at(end)),
            definition: state.definition.clone(),
            conditions,
            last_count,
            until_ms: match state.definition.kind() {
                Kind::Snowflake(it) => it.tick_start_ms(it.tick_at(now_ms) + 1),
                _ => issued.day.span.end_ms,
            },
            time_ms: issued.time_ms,
            day: issued.day,
        }
    }

    /// Takes the cursor back, and counts the streak's IDs. Says whether it has had any.
    pub fn end_streak(&mut self, streak: Streak) -> bool {
        let ids = streak.cursor.position().count - self.position().count;
        self.cursor = streak.cursor;
        if ids == 0 {
            return false;
        }
        self.usage.note_repeats(ids);
        (self.uncounted).add(streak.day.number(), ids, MAX_RETAIN_DAYS);
        if streak.conditions.is_served {
            self.note_string(self.last_number().unwrap_or(0));
        }
        true
    }
}
