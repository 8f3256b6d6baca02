//! How a generator raises its ceiling: in the file, and by claiming ranges of the shared ledger.

use std::ops::Range;

use super::reserve::{Usage, one_step_up};
use super::{Clock, Generator, Request, Term};
use crate::engine::settings::Horizon;
use crate::id::calendar::Span;
use crate::id::error::Result;
use crate::stored::record::{Origin, Record};
use crate::stored::state::{Position, State};

impl Generator {
    /// Whether less than half of the reserve would be left after `end`, and no more is on its way.
    #[inline(always)]
    pub fn is_running_low(&self, end: Position, horizon: &Horizon, now_ms: i64) -> bool {
        let Some(state) = self.record.states.first() else {
            return false;
        };
        let reserved = match self.has_reserved {
            true => state.ceiling,
            false => self.cursor.confirmed(),
        };
        reserved < (self.usage).ceiling_after::<2>(state, (end, 0), horizon, now_ms)
            && !(self.is_claiming || self.cursor.has_next_range())
    }

    /// Raises the ceiling over what `requests` would get in turn, and gives the end of that. It stops at
    /// one that would be refused, which is an error if it is the first.
    fn make_room_for(
        &mut self,
        requests: impl Iterator<Item = Request>,
        clock: Clock,
    ) -> Result<Position> {
        let (mut end, mut day) = (self.position(), self.day);
        for (index, request) in requests.enumerate() {
            match (self.record.sole()?).grant(end, day, &request, clock) {
                Ok(grant) => {
                    self.raise_ceiling(grant.span, |_, _| grant.end);
                    (end, day) = (grant.end, grant.day);
                }
                Err(error) if index == 0 => return Err(error),
                Err(_) => break,
            }
        }
        Ok(end)
    }

    /// For the file: makes room for `requests`, and for a whole reserve after them if that is running low.
    /// A script that is refused now gets room for its `retry` too.
    pub fn reserve(
        &mut self,
        requests: impl Iterator<Item = Request>,
        retry: Option<&Term>,
        horizon: &Horizon,
        clock: Clock,
    ) -> Result<()> {
        let (before, now_ms) = (self.ceiling(), clock.now_ms);
        let end = self.make_room_for(requests, clock)?;
        if let Some(term) = retry {
            self.raise_ceiling(None, |state, usage| {
                usage.ceiling_for_retry(state, end, term.turn, now_ms)
            });
        }
        if !self.has_reserved
            || self.ceiling() > before
            || self.is_running_low(end, horizon, now_ms)
        {
            self.extend_reserve((end, 0), horizon, now_ms);
        }
        if !self.has_reserved && self.ceiling() == before {
            // Moving the ceiling voids every copy of the bookmark that the cursor may come from.
            self.raise_ceiling(None, |state, _| one_step_up(state));
            self.ticket = None;
        }
        self.has_reserved = true;
        Ok(())
    }

    /// For the shared ledger: turns this draft into a claim for `requests` and a reserve after them.
    pub fn draft_claim(
        &mut self,
        requests: &[Request],
        horizon: &Horizon,
        clock: Clock,
    ) -> Result<()> {
        let (position, confirmed) = (self.position(), self.cursor.confirmed());
        let mut held = 0;
        if confirmed != self.ceiling() {
            self.cursor.skip_to(self.ceiling());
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
        Ok(())
    }

    /// Merges a record that this process has written to the shared ledger.
    pub fn receive_own_claim(&mut self, record: Record) {
        let inherited = self.inherited;
        self.receive(record, Origin::Row);
        self.inherited = inherited.min(self.inherited);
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

    fn extend_reserve(&mut self, from: (Position, u64), horizon: &Horizon, now_ms: i64) {
        self.raise_ceiling(None, |state, usage| {
            usage.ceiling_after::<1>(state, from, horizon, now_ms)
        });
        self.usage.note_reservation(now_ms);
    }

    /// `span` is needed only for a ceiling in a later calendar period.
    fn raise_ceiling(&mut self, span: Option<Span>, to: impl FnOnce(&State, &Usage) -> Position) {
        if let Some(state) = self.record.states.first_mut() {
            let ceiling = to(state, &self.usage);
            if ceiling > state.ceiling {
                state.raise_ceiling(ceiling, span);
                self.ticket = None;
            }
        }
    }
}
