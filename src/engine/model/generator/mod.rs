//! One name in one process: its record, and the cursor that issues from the ranges that this process has won.
//!
//! A command is tried on a clone, which is called a draft. The methods under "For drafts" change the record, and
//! that change counts only once a claim has won with it.

mod advancing;
mod counter;
mod cursor;
mod drafting;
mod grant;
mod hot_entry;
mod issuing;
mod merging;
mod status;
mod usage;

pub use advancing::AdvanceTarget;
pub use counter::RaisePlan;
pub use cursor::Issued;
pub use grant::{Clock, Form, Grant, Node, Request};
pub use hot_entry::{Conditions, HotEntry, HotGeneration};

use super::row_version::RowVersion;
use crate::id::calendar::Span;
use crate::stored::counts::Counts;
use crate::stored::record::Record;
use crate::stored::state::{Position, State};
use cursor::Cursor;
use usage::Usage;

/// A generator that is further ahead of the clock than this is stuck.
pub const MAX_LEAD_MS: i64 = 60_000;

/// Rises from 1 whenever the server loses all its ranges. Each generator notices when it is next used, so that a
/// role change costs the same for any number of names.
pub type ReserveGeneration = u32;

#[derive(Clone, Debug, Default)]
pub struct Generator {
    record: Record,
    notes: Notes,
    cursor: Cursor,
    usage: Usage,
    /// The IDs that have left since the last claim, which the record's counts lack.
    uncounted: Counts,
    /// The hash of the last words after AS that were found to be its definition, or 0.
    pub accepted_words: u64,
    /// Whether more IDs are being claimed, so that no further call needs to ask for them.
    pub is_reserving: bool,
}

/// What this process knows of a name besides its record, and keeps while the name is quiet.
#[derive(Clone, Debug, Default)]
pub struct Notes {
    /// 0 until the name is first used.
    reserve_generation: ReserveGeneration,
    last_node: u64,
    /// The highest number that a listed key has held in this term.
    highest_string: i64,
    /// Whether the key has been seen to hold less since then.
    is_lowered: bool,
    /// The count at which this process last went on above another's numbers.
    own_numbers_from: u64,
    /// That of the name's row, as last seen. The record includes that row.
    pub row_version: Option<RowVersion>,
    /// The high-water mark in the table before its period last changed, for a REPAIR to go on above.
    earlier_high_water: Option<Box<(Position, Option<Span>)>>,
    is_exhaustion_logged: bool,
}

impl Generator {
    /// A generator with no range.
    pub fn of(record: Record, notes: Notes) -> Self {
        Self {
            cursor: Cursor::at(record.reservable_from()),
            record,
            notes,
            ..Self::default()
        }
    }

    /// Whether [`Self::of`] would make it again, with no range or count lost.
    pub fn is_at_rest(&self) -> bool {
        !self.has_range()
            && !self.is_reserving
            && self.uncounted.is_empty()
            && self.position() == self.record.reservable_from()
    }

    pub fn notes(&self) -> &Notes {
        &self.notes
    }

    /// Says whether that is news.
    pub fn note_exhaustion(&mut self) -> bool {
        !std::mem::replace(&mut self.notes.is_exhaustion_logged, true)
    }

    pub fn record(&self) -> &Record {
        &self.record
    }

    /// The record with all that this server has counted.
    pub fn counted_record(&self) -> Record {
        let mut record = self.record.clone();
        if let Some(state) = record.states.first_mut() {
            state
                .counts
                .add_all(&self.uncounted, state.tuning.retain_days);
        }
        record
    }

    pub fn uncounted(&self) -> &Counts {
        &self.uncounted
    }

    pub fn position(&self) -> Position {
        self.cursor.position()
    }

    #[cfg(test)]
    pub fn ids_left(&self) -> u64 {
        self.cursor.ids_left()
    }

    pub fn last_node(&self) -> u64 {
        self.notes.last_node
    }

    /// The tuning's revision, which [`Self::outdate_ranges`] raises.
    pub fn revision(&self) -> u32 {
        self.state().map_or(0, |state| state.tuning.revision)
    }

    pub fn row_version(&self) -> Option<RowVersion> {
        self.notes.row_version
    }

    pub fn earlier_high_water(&self) -> Option<(Position, Option<Span>)> {
        self.notes.earlier_high_water.as_deref().copied()
    }

    /// The earliest time that the next ID can show, whatever the clock; 0 if it shows none.
    pub fn reached_ms(&self) -> i64 {
        self.state()
            .map_or(0, |state| state.reached_ms(self.position()))
    }

    pub fn is_near_its_end(&self, clock: Clock) -> bool {
        let is_near = |state: &State| state.is_near_its_end(self.position(), clock);
        self.record.states.iter().any(is_near)
    }

    /// For replacing each definition with an equal one.
    pub fn states_mut(&mut self) -> &mut [State] {
        &mut self.record.states
    }

    /// The first, if there are rivals.
    fn state(&self) -> Option<&State> {
        self.record.states.first()
    }

    /// A generator with no range stands where the next claim would begin.
    fn follow_record(&mut self) {
        if let Some(remembered) = self.record.remembered_position() {
            self.cursor.skip_to(remembered);
        }
        if self.has_range() {
            return;
        }
        self.stand_at(self.record.reservable_from());
        // A listed key that has shown a higher number has passed over the positions that were handed back.
        if let Some(last) = self.last_number()
            && last < self.notes.highest_string
        {
            self.record.withdraw_releases();
            self.stand_at(self.record.high_water());
        }
    }

    fn stand_at(&mut self, position: Position) {
        if position != self.position() {
            self.cursor = Cursor::at(position);
            self.notes.own_numbers_from = position.count;
        }
    }

    #[cold]
    fn forget_ranges(&mut self) {
        self.cursor = Cursor::at(self.record.reservable_from());
        self.notes.own_numbers_from = self.position().count;
        self.notes.highest_string = 0;
    }

    fn start_afresh(&mut self) {
        self.forget_ranges();
        self.usage = Usage::default();
        self.accepted_words = 0;
        self.notes.is_exhaustion_logged = false;
    }
}
