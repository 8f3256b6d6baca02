//! How a generator raises its ceiling.

use super::reserve::{Usage, one_step_up};
use super::{Clock, Generator, Request, Term};
use crate::engine::settings::Horizon;
use crate::id::calendar::Span;
use crate::id::error::Result;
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
    pub(super) fn make_room_for(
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

    pub(super) fn extend_reserve(&mut self, from: (Position, u64), horizon: &Horizon, now_ms: i64) {
        self.raise_ceiling(None, |state, usage| {
            usage.ceiling_after::<1>(state, from, horizon, now_ms)
        });
        self.usage.note_reservation(now_ms);
    }

    /// `span` is needed only for a ceiling in a later calendar period.
    pub(super) fn raise_ceiling(
        &mut self,
        span: Option<Span>,
        to: impl FnOnce(&State, &Usage) -> Position,
    ) {
        if let Some(state) = self.record.states.first_mut() {
            let ceiling = to(state, &self.usage);
            if ceiling > state.ceiling {
                state.raise_ceiling(ceiling, span);
                self.ticket = None;
            }
        }
    }
}
