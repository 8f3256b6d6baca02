//! A generator whose positions other servers claim too: its ranges, and what is handed back.

use std::ops::Range;

use super::cursor::Cursor;
use super::reserve::one_step_up;
use super::{Clock, Generator, MAX_LEAD_MS, MergeResult, Request};
use crate::engine::driver::Token;
use crate::engine::settings::Horizon;
use crate::id::error::Result;
use crate::stored::record::{Origin, Record};
use crate::stored::state::{Bookmark, Position, State};

impl Generator {
    /// Turns this draft into a claim for `requests` and a reserve after them. Gives where that begins.
    pub fn draft_claim(
        &mut self,
        requests: &[Request],
        horizon: &Horizon,
        clock: Clock,
    ) -> Result<Position> {
        let (position, confirmed, ceiling) =
            (self.position(), self.cursor.confirmed(), self.ceiling());
        let handed_back = self.handed_back.as_ref().filter(|it| it.ceiling == ceiling);
        let base = handed_back.map_or(ceiling, |it| it.cursor.max(position));
        let mut held = 0;
        if confirmed != base {
            self.cursor.skip_to(base);
            if requests.is_empty() && confirmed.period == position.period {
                held = confirmed.count.saturating_sub(position.count);
            }
        }
        let end = self.make_room_for(requests.iter().copied(), clock)?;
        let period_start = Position {
            count: 0,
            ..self.ceiling()
        };
        self.extend_reserve((end.max(period_start), held), horizon, clock.now_ms);
        // The row must change, or a backup of it would offer the same positions again and look whole.
        if base < ceiling && self.ceiling() == ceiling {
            self.raise_ceiling(None, |state, _| one_step_up(state));
            if self.ceiling() == ceiling {
                self.outdate_ranges();
            }
        }
        Ok(base)
    }

    /// Makes every other primary that merges this record give up its ranges.
    pub fn outdate_ranges(&mut self) {
        for state in &mut self.record.states {
            state.tuning.revision = state.tuning.revision.saturating_add(1);
        }
    }

    /// Merges a record that this process has written to the shared ledger.
    pub fn receive_own_claim(&mut self, record: Record, token: Token, now_ms: i64) {
        let inherited = self.inherited;
        self.receive_shared(record, now_ms);
        (self.inherited, self.token, self.handed_back) =
            (inherited.min(self.inherited), Some(token), None);
    }

    /// Merges a row that has been read.
    pub fn receive_row(
        &mut self,
        row: Record,
        token: Token,
        unused_from: Option<Position>,
        now_ms: i64,
    ) -> MergeResult {
        let (before, is_whole) = (self.record.sole().ok().cloned(), row.includes(&self.record));
        let result = self.receive_shared(row, now_ms);
        let is_changed = |(old, new): (&State, &State)| {
            old.tuning.revision < new.tuning.revision || old.definition != new.definition
        };
        if before
            .as_ref()
            .zip(self.record.sole().ok())
            .is_some_and(is_changed)
        {
            self.restart_above_ceiling();
        }
        let ceiling = self.ceiling();
        let cursor =
            unused_from.filter(|&it| is_whole && it < ceiling && self.record.sole().is_ok());
        self.token = Some(token);
        self.handed_back = cursor.map(|cursor| Box::new(Bookmark { cursor, ceiling }));
        if self.cursor.is_used_up() {
            self.stand_at(cursor.unwrap_or(ceiling));
        }
        // A counter that was adopted here may have counted through those positions.
        if self.last_number().is_some_and(|last| last < self.held)
            && self.handed_back.take().is_some()
        {
            self.stand_at(ceiling);
        }
        result
    }

    /// The row is gone.
    pub fn forget_row(&mut self) {
        (self.token, self.handed_back) = (None, None);
    }

    fn stand_at(&mut self, position: Position) {
        if position != self.position() {
            (self.cursor, self.inherited) = (Cursor::at(position), position.count);
        }
    }

    fn receive_shared(&mut self, record: Record, now_ms: i64) -> MergeResult {
        let before = self
            .record
            .sole()
            .ok()
            .map(|state| (state.ceiling, state.span));
        let was_stuck = self.reached_ms() > now_ms + MAX_LEAD_MS;
        let incarnation = self.record.incarnations().next();
        let result = self.receive(record, Origin::Row);
        if incarnation.is_none_or(|old| self.record.incarnations().all(|it| it != old)) {
            self.earlier_ceiling = None;
        } else if !was_stuck && before.is_some_and(|it| it.0.period != self.ceiling().period) {
            self.earlier_ceiling = before.map(Box::new);
        }
        result
    }

    /// Stops issuing. Gives the start of what it has left, if that reaches the ceiling or the claim from `base`.
    pub fn give_up_range(&mut self, base: Option<Position>) -> Option<Position> {
        self.cursor.enter_next_range();
        let (position, end) = (self.position(), base.unwrap_or(self.ceiling()));
        let is_last = position < end && self.cursor.confirmed() == end;
        self.cursor = Cursor::at(self.ceiling());
        is_last
            .then_some(position)
            .or(base.map(|base| base.max(position)))
    }

    /// Takes a range that this process has won in the shared ledger, given where the cursor was before
    /// the claim's record was merged.
    pub fn add_range(&mut self, range: Range<Position>, before: &Self) {
        self.cursor = before.cursor.clone();
        // A record that has arrived meanwhile may have put the cursor above the claim's base.
        (self.cursor).add_range(range.start.max(before.position())..range.end);
    }

    /// Gives up the rest of the present range; `false` if there is no other.
    pub fn enter_next_range(&mut self) -> bool {
        self.cursor.enter_next_range()
    }
}
