//! One name in one process: its record, and the cursor that issues from the ranges that this process has won.
//!
//! A command is tried on a clone, which is called a draft. The methods under "For drafts" change the record, and
//! that change counts only once a claim has won with it.

mod advancing;
mod cursor;
mod grant;
mod hot_entry;
mod status;
mod usage;

use std::ops::Range;

pub use advancing::AdvanceTarget;
pub use cursor::Issued;
pub use grant::{Clock, Form, Grant, Node, Request};
pub use hot_entry::{Conditions, HotEntry, HotGeneration};

use super::row_version::RowVersion;
use super::settings::Horizon;
use crate::id::calendar::Span;
use crate::id::error::{Cause, Result};
use crate::stored::counts::{Counts, MAX_RETAIN_DAYS};
use crate::stored::incarnation::Incarnation;
use crate::stored::record::{Origin, Record};
use crate::stored::rewind::Rewind;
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
    inherited: u64,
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

    // Issuing.

    /// Comes before every other use.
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

    /// Whether its next ID needs no claim, so that no other server can have moved it.
    pub fn has_range(&self) -> bool {
        !self.cursor.is_used_up()
    }

    /// Gives up the rest of the present range; `false` if there is no other.
    pub fn enter_next_range(&mut self) -> bool {
        let has_entered = self.cursor.enter_next_range();
        if has_entered {
            self.notes.inherited = self.position().count;
        }
        has_entered
    }

    /// Whether less than half of the reserve would be left after `end`, and no more is on its way.
    pub fn is_running_low(&self, end: Position, horizon: &Horizon, now_ms: i64) -> bool {
        let Some(state) = self.state() else {
            return false;
        };
        let half = self
            .usage
            .end_of_reserve::<2>(state, end, 0, horizon, now_ms);
        !(self.has_won(half) || self.is_reserving || self.cursor.has_next_range())
    }

    pub fn take(&mut self, grant: Grant) -> Issued {
        let issued = self.cursor.take(grant);
        self.usage.note(grant.ids);
        self.note_latest(grant.node, grant.time_ms);
        issued
    }

    fn note_latest(&mut self, node: u64, time_ms: i64) {
        self.notes.last_node = node;
        if let Some(state) = self.record.states.first_mut()
            && state.definition.limits().lifetime.is_some()
        {
            state.floor_ms = state.floor_ms.max(time_ms);
        }
    }

    /// Counts IDs as they leave, so that those of a client that has gone are not counted.
    pub fn count(&mut self, issued: &Issued) {
        self.uncounted
            .add(issued.day.number(), issued.ids, MAX_RETAIN_DAYS);
    }

    // For drafts.

    /// Changes what the record defines, and not where it stands.
    pub fn redefine(&mut self, change: impl FnOnce(&mut State)) -> Result<()> {
        change(self.record.sole_mut()?);
        self.notes.is_exhaustion_logged = false;
        Ok(())
    }

    /// Makes every later ID lie past `target`; `false` if that was so already.
    pub fn advance(&mut self, target: &AdvanceTarget) -> Result<bool> {
        if target.position <= self.position() && target.floor_ms <= self.record.sole()?.floor_ms {
            return Ok(false);
        }
        self.redefine(|state| {
            state.use_up_to(target.position, target.span);
            state.floor_ms = state.floor_ms.max(target.floor_ms);
        })?;
        self.cursor.skip_to(target.position);
        Ok(true)
    }

    /// Drops whatever lives under the name, and starts `successor`. Without one, the remembered number goes too.
    pub fn replace(&mut self, successor: Option<State>) {
        match successor {
            Some(successor) => self.record.replace_states(successor),
            None => self.record.drop_all(),
        }
        self.start_afresh();
    }

    /// Starts the lower `successor` in the generator's place.
    pub fn rewind(&mut self, successor: State, rewind: Rewind) {
        self.record.rewind(successor, rewind);
        self.start_afresh();
    }

    /// Raises the remembered number. A counter goes on above it.
    pub fn remember(&mut self, number: i64, incarnation: Incarnation) {
        self.record.remember(number, incarnation);
        self.follow_record();
    }

    /// The generator is about to replace a string that holds this number.
    pub fn note_adopted(&mut self, number: i64) {
        self.record.adopted = self.record.adopted.max(Some(number));
    }

    /// Makes every other primary that merges this record give up its ranges.
    pub fn outdate_ranges(&mut self) {
        for state in &mut self.record.states {
            state.tuning.revision = state.tuning.revision.saturating_add(1);
        }
    }

    /// Takes the positions for `requests` and a reserve after them out of the record, and gives them. It stops
    /// at a request that would be refused, which is an error if it is the first.
    pub fn draft_range(
        &mut self,
        requests: &[Request],
        horizon: &Horizon,
        clock: Clock,
    ) -> Result<Range<Position>> {
        let position = self.position();
        let range_end = self.cursor.range_end();
        let state = self.record.sole_mut()?;
        let start = state.reservable_from().max(position);
        let continues_range = range_end == start;
        let mut end = if continues_range { position } else { start };
        for (index, request) in requests.iter().enumerate() {
            match state.grant(end, request, clock) {
                Ok(grant) => {
                    state.use_up_to(grant.end, grant.span);
                    end = grant.end;
                }
                Err(error) if index == 0 => return Err(error),
                Err(_) => break,
            }
        }
        // What is left of a lower range counts as part of the reserve.
        let mut left = 0;
        if !continues_range && requests.is_empty() && range_end.period == position.period {
            left = range_end.count.saturating_sub(position.count);
        }
        let period = state.reservable_from().period;
        let end = end.max(Position { period, count: 0 });
        let end = self
            .usage
            .end_of_reserve::<1>(state, end, left, horizon, clock.now_ms);
        state.use_up_to(end, None);
        if state.reservable_from() <= start {
            return Err(Cause::Exhausted.error("the generator has no IDs left to reserve"));
        }
        Ok(start..state.reservable_from())
    }

    // Ranges, and records that arrive.

    /// Whether it holds the name's topmost range, which is the only one that can be handed back.
    pub fn can_release(&self) -> bool {
        let last = self.cursor.last_range();
        !last.is_empty() && last.end == self.record.reservable_from() && self.record.sole().is_ok()
    }

    /// Offers what is left of its last range to the next claim, and gives that.
    pub fn draft_release(&mut self) -> Range<Position> {
        let unused = self.cursor.last_range();
        for state in &mut self.record.states {
            state.release(unused.start);
        }
        unused
    }

    /// Stops issuing, since a release is under way.
    pub fn give_up_ranges(&mut self) {
        self.cursor = Cursor::at(self.cursor.last_range().start);
    }

    /// Takes a range that this process has won with `record`, and has issued nothing of.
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

    /// A claim has carried these counts to the ledger, or may have.
    pub fn forget_counts(&mut self, carried: &Counts) {
        self.uncounted = self.uncounted.minus(carried);
    }

    /// Merges the record with which this process has won a claim. If that was for a range, the cursor waits at
    /// `range_start` for [`Self::add_range`]. Gives the record as it was.
    pub fn receive_won(
        &mut self,
        record: &Record,
        row_version: Option<RowVersion>,
        range_start: Option<Position>,
        now_ms: i64,
    ) -> Record {
        let before = self.merge(record.clone(), Origin::Row, now_ms);
        self.notes.row_version = row_version.or(self.notes.row_version);
        match range_start.filter(|_| record.is_same_generator(&self.record)) {
            None => self.follow_record(),
            Some(start) if !before.is_same_generator(&self.record) => self.stand_at(start),
            Some(start) if !self.has_range() => self.stand_at(start.max(self.position())),
            Some(_) => {}
        }
        before
    }

    /// Gives the record as it was.
    pub fn receive_row(&mut self, record: Record, row_version: RowVersion, now_ms: i64) -> Record {
        let before = self.merge(record, Origin::Row, now_ms);
        self.notes.row_version = Some(row_version);
        // Another server's claim leaves this one's ranges alone, and its ADVANCE or ALTER does not.
        if let (Ok(old), Ok(new)) = (before.sole(), self.record.sole())
            && (old.tuning.revision < new.tuning.revision || old.definition != new.definition)
        {
            self.start_afresh();
        }
        self.follow_record();
        before
    }

    pub fn forget_row(&mut self) {
        self.notes.row_version = None;
    }

    /// Merges a record from anywhere but the ledger. Says whether the record has changed.
    pub fn receive(&mut self, record: Record, origin: Origin, now_ms: i64) -> bool {
        let before = self.merge(record, origin, now_ms);
        // The primary's totals may include what this server sent as a primary itself, with no outcome yet.
        let old_counts = before.states.first().map(|state| &state.counts);
        if origin == Origin::Primary && old_counts != self.state().map(|state| &state.counts) {
            self.uncounted = Counts::default();
        }
        if !self.record.has_same_high_water_marks(&before) {
            self.start_afresh();
            if origin == Origin::Client {
                self.restart_above_high_water();
            }
        }
        self.follow_record();
        self.record != before
    }

    /// For when another server may have issued from anywhere below the high-water mark.
    pub fn restart_above_high_water(&mut self) {
        self.withdraw_release();
        self.forget_ranges();
    }

    pub fn withdraw_release(&mut self) {
        self.record.withdraw_releases();
        self.follow_record();
    }

    /// The first, if there are rivals.
    fn state(&self) -> Option<&State> {
        self.record.states.first()
    }

    /// Gives the record as it was.
    fn merge(&mut self, arrived: Record, origin: Origin, now_ms: i64) -> Record {
        let before = self.record.clone();
        let was_stuck = self.reached_ms() > now_ms + MAX_LEAD_MS;
        self.record.receive(arrived, origin);
        if self.record == before {
            return before;
        }
        if !before.is_same_generator(&self.record) {
            self.start_afresh();
            self.notes.earlier_high_water = None;
            let is_dropped = |old| self.record.tombstones.contains(&old);
            // A REWIND drops the incarnation too, but the IDs that have left still count.
            if before.incarnations().all(is_dropped) && !self.record.is_rewound_since(&before) {
                self.uncounted = Counts::default();
            }
        } else if let Ok(old) = before.sole()
            && old.high_water.period != self.record.high_water().period
            && self.notes.row_version.is_some()
            && !was_stuck
        {
            self.notes.earlier_high_water = Some(Box::new((old.high_water, old.span)));
        }
        before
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
            self.notes.inherited = position.count;
        }
    }

    #[cold]
    fn forget_ranges(&mut self) {
        self.cursor = Cursor::at(self.record.reservable_from());
        self.notes.inherited = self.position().count;
        self.notes.highest_string = 0;
    }

    fn start_afresh(&mut self) {
        self.forget_ranges();
        self.usage = Usage::default();
        self.accepted_words = 0;
        self.notes.is_exhaustion_logged = false;
    }

    // As a counter: a plain sequence that goes up by 1, which INCR can serve.

    /// The number that it continues after; `None` unless it is a counter.
    pub fn last_number(&self) -> Option<i64> {
        let [state] = &self.record.states[..] else {
            return None;
        };
        state.definition.last_number(self.position())
    }

    /// The same, unless it has yet to give its 1. Until then its key may count through negative numbers.
    pub fn floor(&self) -> Option<i64> {
        self.last_number()
            .filter(|&last| last != 0 || self.position().count > 0)
    }

    /// The IDs that take it up to `number`, if it is below that. The error is that they have not been won.
    pub fn plan_up_to(&self, number: i64, clock: Clock) -> std::result::Result<Option<Grant>, ()> {
        let Some(last) = self.last_number().filter(|&last| last < number) else {
            return Ok(None);
        };
        match self.plan(&Request::counter(number.abs_diff(last)), clock) {
            Ok(grant) if self.has_won(grant.end) => Ok(Some(grant)),
            _ => Err(()),
        }
    }

    /// Whether to go on from `number` leaves behind all that the table has, and so every other primary's range.
    pub fn is_jump_to(&self, number: i64) -> bool {
        let Some(last) = self.last_number() else {
            return false;
        };
        let top = self.record.reservable_from();
        let reserved = top.count.saturating_sub(self.position().count);
        self.notes.row_version.is_some()
            && i128::from(number) > i128::from(last) + i128::from(reserved) + 1
    }

    /// Goes on above all that other primaries have claimed.
    pub fn pass_other_ranges(&mut self) {
        self.enter_next_range();
        if !self.can_release() {
            self.stand_at(self.record.reservable_from());
        }
    }

    /// Whether a SET of `number` would be undone, while the string holds `current`. A client may write back the number
    /// that it has just got from this process, for example to give the key an expiry.
    pub fn has_passed(&self, number: i64, current: Option<i64>) -> bool {
        let Some(last) = self.floor() else {
            return false;
        };
        let is_written_back = number == last && current == Some(number) && self.own_ids() > 0;
        number <= last && !is_written_back
    }

    /// How many numbers this process has given since it last went on above another's.
    fn own_ids(&self) -> u64 {
        self.position().count.saturating_sub(self.notes.inherited)
    }

    /// Whether `number` is in use, and may be 1 more than what an earlier primary has shown.
    pub fn is_inherited(&self, number: i64) -> bool {
        let own_ids = self.own_ids();
        let is_in_use =
            |last: i64| number <= last && last.abs_diff(number) >= own_ids.saturating_sub(1);
        self.notes.inherited > 0 && number > 0 && self.last_number().is_some_and(is_in_use)
    }

    pub fn note_string(&mut self, number: i64) {
        if number >= self.notes.highest_string {
            self.notes.highest_string = number;
            self.notes.is_lowered = false;
        }
    }

    /// 0 if its key has held no number in this term.
    pub fn highest_string(&self) -> i64 {
        self.notes.highest_string
    }

    /// Says whether it is news that its key holds less than before.
    pub fn note_lowered(&mut self, number: i64) -> bool {
        self.notes.highest_string > number.max(0)
            && !std::mem::replace(&mut self.notes.is_lowered, true)
    }
}
