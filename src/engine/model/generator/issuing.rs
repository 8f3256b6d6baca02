//! Taking IDs from the ranges that this process has reserved, and adding or giving up such ranges.

use std::ops::Range;

use super::cursor::{Cursor, Issued};
use super::grant::{Clock, Grant, Request};
use super::{Generator, ReserveGeneration};
use crate::engine::model::settings::Horizon;
use crate::id::error::Result;
use crate::stored::counts::{Counts, MAX_RETAIN_DAYS};
use crate::stored::record::Record;
use crate::stored::state::Position;

impl Generator {
    /// Has to precede every other use. Drops the ranges of an earlier reserve generation, and ages the measured rate.
    pub fn refresh(
        &mut self,
        reserve_generation: ReserveGeneration,
        horizon: &Horizon,
        now_ms: i64,
    ) {
        if self.notes.reserve_generation != reserve_generation {
            self.forget_ranges();
            self.notes.reserve_generation = reserve_generation;
        }
        self.usage.move_to(horizon, now_ms);
    }

    /// The IDs that `request` would get. Nothing changes.
    pub fn plan(&self, request: &Request, clock: Clock) -> Result<Grant> {
        self.record.sole()?.grant(self.position(), request, clock)
    }

    /// Whether the present range reaches to `end`.
    pub fn has_won(&self, end: Position) -> bool {
        end <= self.cursor.range_end()
    }

    /// Whether this process has reserved IDs left. If so, its next ID needs no ledger write, and no other server can
    /// take that ID.
    pub fn has_range(&self) -> bool {
        !self.cursor.is_used_up()
    }

    /// Gives up the rest of the present range, and goes to the next. `false` if there is no next range.
    pub fn enter_next_range(&mut self) -> bool {
        let has_entered = self.cursor.enter_next_range();
        if has_entered {
            self.notes.own_numbers_from = self.position().count;
        }
        has_entered
    }

    /// Whether less than half of the reserve would be left after `end`, and no further range is reserved or on its way.
    pub fn is_running_low(&self, end: Position, horizon: &Horizon, now_ms: i64) -> bool {
        let Some(state) = self.state() else {
            return false;
        };
        let half = self.usage.end_of_half_reserve(state, end, horizon, now_ms);
        !(self.has_won(half) || self.is_reserving || self.cursor.has_next_range())
    }

    pub fn take(&mut self, grant: Grant) -> Issued {
        let issued = self.cursor.take(grant);
        self.usage.note(grant.ids);
        self.note_latest(grant.node, grant.time_ms);
        issued
    }

    pub(super) fn note_latest(&mut self, node: u64, time_ms: i64) {
        self.notes.last_node = node;
        if let Some(state) = self.record.states.first_mut()
            && state.definition.limits().lifetime.is_some()
        {
            state.floor_ms = state.floor_ms.max(time_ms);
        }
    }

    /// Adds IDs to the daily counts. This is separate from [`Self::take`], so that IDs for a client that has
    /// disconnected are not counted.
    pub fn add_to_daily_counts(&mut self, issued: &Issued) {
        self.uncounted
            .add(issued.day.number(), issued.ids, MAX_RETAIN_DAYS);
    }

    /// Whether this process holds the generator's highest range. Only the end of that range can be released.
    pub fn can_release(&self) -> bool {
        let last = self.cursor.last_range();
        !last.is_empty() && last.end == self.record.reservable_from() && self.record.sole().is_ok()
    }

    /// Stops issuing from the present ranges, because their release is about to be written.
    pub fn give_up_ranges(&mut self) {
        self.cursor = Cursor::at(self.cursor.last_range().start);
    }

    /// Adds a range that this process has reserved by writing `record`, and has issued nothing of. The range is ignored
    /// if the generator has been dropped or replaced meanwhile.
    pub fn add_range(&mut self, range: Range<Position>, record: &Record) {
        if record.is_same_generator(&self.record) {
            // A record that has arrived meanwhile may have put the cursor above the range's start.
            self.cursor
                .add_range(range.start.max(self.position())..range.end);
        }
    }

    pub fn skip_to(&mut self, position: Position) {
        self.cursor.skip_to(position.min(self.record.high_water()));
    }

    /// A ledger write has carried these counts to the ledger, or may have done so.
    pub fn forget_counts(&mut self, carried: &Counts) {
        self.uncounted = self.uncounted.minus(carried);
    }
}
