//! One generator in one process: its record, and the cursor that issues from the ranges which this process has
//! reserved.
//!
//! A command is tried on a clone of the generator, which is called a draft. This folder only computes, and calls no
//! other part of the engine. The methods of [`Generator`] are grouped by job:
//!
//! | File | Job |
//! | --- | --- |
//! | `issuing`, `hot_entry` | taking IDs, and keeping ranges |
//! | `drafting` | the changes that commands make to a draft |
//! | `merging` | records that arrive from the ledger or from elsewhere |
//! | `counter` | the questions that a listed key asks of its generator |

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
use crate::engine::model::definition_hash::DefinitionHash;
use crate::id::calendar::Span;
use crate::stored::counts::Counts;
use crate::stored::record::Record;
use crate::stored::state::{Position, State};
use cursor::Cursor;
use usage::Usage;

/// A generator that is further ahead of the clock than this is stuck.
pub const MAX_LEAD_MS: i64 = 60_000;

/// Rises from 1 whenever the server has to give up all its ranges, as at a change of role. Each generator notices the
/// new number when it is next used, so the change costs the same for any number of generators.
pub type ReserveGeneration = u32;

#[derive(Clone, Debug, Default)]
pub struct Generator {
    record: Record,
    notes: Notes,
    cursor: Cursor,
    usage: Usage,
    /// The daily counts of the IDs issued since the last ledger write. The record does not include them yet.
    uncounted: Counts,
    /// The hash of the last arguments after AS that matched the definition. A call with the same hash skips that check.
    pub accepted_hash: Option<DefinitionHash>,
    /// Whether a background reservation is queued or under way, so that later calls need not ask for another.
    pub is_reserving: bool,
}

/// What this process knows of a generator besides its record. Notes are never stored, but they stay while the generator
/// is packed.
#[derive(Clone, Debug, Default)]
pub struct Notes {
    /// The reserve generation that the ranges belong to. It is 0 until the generator is first used.
    reserve_generation: ReserveGeneration,
    /// The node field of the latest ID.
    last_node: u64,
    /// The highest number that the listed key's string has held since the last `Generator::forget_ranges`.
    highest_string: i64,
    /// Whether the string has been found below `highest_string`, so that each lowering is reported once.
    is_lowered: bool,
    /// The count at which the cursor last jumped, as after a restart or over another primary's range. The numbers from
    /// there to the cursor are this process's own.
    own_numbers_from: u64,
    /// The version of the generator's row in the SQL ledger, as last seen. The record includes all that this row held.
    pub row_version: Option<RowVersion>,
    /// The high-water mark in the SQL ledger before it last moved to another period. If a wrong clock caused that move,
    /// REPAIR goes on above this mark.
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

    /// Whether the generator can be packed: [`Self::of`] would rebuild it from its record and notes, with no range or
    /// count lost.
    pub fn is_at_rest(&self) -> bool {
        !self.has_range()
            && !self.is_reserving
            && self.uncounted.is_empty()
            && self.position() == self.record.reservable_from()
    }

    pub fn notes(&self) -> &Notes {
        &self.notes
    }

    /// Says whether this is the first time, so that the log has one line for an exhaustion.
    pub fn note_exhaustion(&mut self) -> bool {
        !std::mem::replace(&mut self.notes.is_exhaustion_logged, true)
    }

    pub fn record(&self) -> &Record {
        &self.record
    }

    /// The record, including the daily counts that the ledger does not have yet.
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

    /// The state's revision, which [`Self::outdate_ranges`] raises.
    pub fn revision(&self) -> u32 {
        self.state().map_or(0, |state| state.revision)
    }

    pub fn row_version(&self) -> Option<RowVersion> {
        self.notes.row_version
    }

    pub fn earlier_high_water(&self) -> Option<(Position, Option<Span>)> {
        self.notes.earlier_high_water.as_deref().copied()
    }

    /// The earliest time that the next ID can show, whatever the clock says. It is 0 if the IDs show no time.
    pub fn reached_ms(&self) -> i64 {
        self.state()
            .map_or(0, |state| state.reached_ms(self.position()))
    }

    pub fn is_near_its_end(&self, clock: Clock) -> bool {
        let is_near = |state: &State| state.is_near_its_end(self.position(), clock);
        self.record.states.iter().any(is_near)
    }

    /// Changes made through this slice bypass the cursor, so the caller has to keep the cursor right.
    pub fn states_mut(&mut self) -> &mut [State] {
        &mut self.record.states
    }

    /// The first state, if conflicting definitions have left several.
    fn state(&self) -> Option<&State> {
        self.record.states.first()
    }

    /// Moves the cursor after a change of the record. A generator with no range stands where the next reservation would
    /// begin.
    fn follow_record(&mut self) {
        if let Some(remembered) = self.record.remembered_position() {
            self.cursor.skip_to(remembered);
        }
        if self.has_range() {
            return;
        }
        self.stand_at(self.record.reservable_from());
        // The string has held a number above the start of the released IDs. Clients may have seen that number, so the
        // counter must not fall back below it.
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
        self.accepted_hash = None;
        self.notes.is_exhaustion_logged = false;
    }
}
