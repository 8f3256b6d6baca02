//! The changes that a command makes to a draft. They count only once the ledger has committed the draft's record.

use std::ops::Range;

use super::Generator;
use super::advancing::AdvanceTarget;
use super::grant::{Clock, Request};
use crate::engine::model::settings::Horizon;
use crate::id::error::{Cause, Result};
use crate::stored::incarnation::Incarnation;
use crate::stored::rewind::Rewind;
use crate::stored::state::{Position, State};

impl Generator {
    /// Changes the generator's state, and leaves the cursor where it is.
    pub fn redefine(&mut self, change: impl FnOnce(&mut State)) -> Result<()> {
        change(self.record.sole_mut()?);
        self.notes.is_exhaustion_logged = false;
        Ok(())
    }

    /// Makes every later ID lie past `target`. `false` if that was so already.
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

    /// Drops the generator with all its definitions, and starts `successor`. With no successor, as for DROP, the
    /// remembered number is dropped too.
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
            state.revision = state.revision.saturating_add(1);
        }
    }

    /// Makes the generator's present position count in every later merge, whatever the other record holds. A server in
    /// doubt does this for an ADVANCE, because its operator is about to rely on that position.
    ///
    /// Suppose that this server has missed a REWIND, a REPAIR, or a DROP and a CREATE. The operator raises the dropped
    /// incarnation to 900 and resumes. The server then reads a row with the tombstone, and with a successor at 500. It
    /// would go on from 500, but no tombstone can name the new `incarnation`. The release goes too, because another
    /// server may have used it.
    pub fn insist_on_position(&mut self, incarnation: Incarnation) {
        for state in &mut self.record.states {
            state.add_incarnation(incarnation);
        }
        self.withdraw_release();
    }

    /// Raises the record over the IDs for `requests` and a reserve after them, and gives the range to be reserved.
    ///
    /// If the first request would be refused, its error is returned. A later request that would be refused only ends
    /// the list. A background reservation has no requests.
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
        // Another primary has reserved the IDs after this process's range. What is left of that range counts as part of
        // the new reserve. Otherwise a crash could skip both, which is more than the largest gap that we promise.
        let mut left = 0;
        if !continues_range && range_end.period == position.period {
            left = range_end.count.saturating_sub(position.count);
        }
        let period = state.reservable_from().period;
        let end = end.max(Position { period, count: 0 });
        let end = self
            .usage
            .end_of_reserve(state, end, left, horizon, clock.now_ms);
        state.use_up_to(end, None);
        if state.reservable_from() <= start {
            return Err(Cause::Exhausted.error(
                "the generator has no IDs left to reserve. See EXHAUSTED in docs/errors.md",
            ));
        }
        Ok(start..state.reservable_from())
    }

    /// Marks the rest of the highest range as unused in the record, so that the next reservation can take it. Gives
    /// that rest.
    pub fn draft_release(&mut self) -> Range<Position> {
        let unused = self.cursor.last_range();
        for state in &mut self.record.states {
            state.release(unused.start);
        }
        unused
    }
}
