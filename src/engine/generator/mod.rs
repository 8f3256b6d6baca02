//! One name in one process: its durable record, and the cursor that issues below the ceiling.

mod advancing;
mod changes;
mod counter;
mod cursor;
mod grant;
mod operation;
mod reserve;
mod reserving;
mod sharing;
mod status;
mod stopping;
mod term;

use std::num::NonZeroU64;

use chrono::NaiveDate;

pub use cursor::Issued;
pub use grant::{Clock, Form, Grant, Node, Request};
pub use operation::{
    AdvanceTo, Circumstances, MAX_LEAD_MS, Operation, TuningChange, Wanted, adopt, holds_a_string,
    not_an_integer,
};
pub use reserve::MAX_SCRIPT_LEAD_MS;
pub use term::Term;

use super::driver::{Ticket, Token};
use super::settings::Horizon;
use crate::id::calendar::{Period, Span, day_number};
use crate::id::error::Result;
use crate::stored::record::{Origin, Record};
use crate::stored::state::{Bookmark, Position, State};
use advancing::AdvanceTarget;
use cursor::Cursor;
use reserve::Usage;

/// What an arriving record has added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MergeResult {
    Unchanged,
    /// The time floor counts as one of these, since every call moves it.
    CountsOnly,
    CeilingOrDefinition,
}

#[derive(Clone, Debug, Default)]
pub struct Generator {
    record: Record,
    cursor: Cursor,
    term: u32,
    usage: Usage,
    /// Cached day, to avoid a zone look-up. It never lies after the ceiling's period.
    day: Period,
    last_node: u64,
    /// The highest number that a served key has held in this role, until it is seen to hold less.
    held: i64,
    /// The count at which this process last took over from another.
    inherited: u64,
    first_unpublished_day: Option<NaiveDate>,
    /// Whether this term has reserved in the file. Until it has, a bookmark or another server may know
    /// the ceiling.
    has_reserved: bool,
    /// The ticket that carries the present record, once it is published.
    ticket: Option<NonZeroU64>,
    /// The token of the name's row, as last seen. The record includes that row.
    pub token: Option<Token>,
    /// What that row hands back.
    handed_back: Option<Box<Bookmark>>,
    /// The ceiling in the shared ledger before its period last changed, for a REPAIR to go on above.
    earlier_ceiling: Option<Box<(Position, Option<Span>)>>,
    /// The hash of the last words after AS that were found to be its definition, or 0.
    pub accepted_words: u64,
    pub is_exhaustion_logged: bool,
    /// Whether more IDs are being claimed, so that no further call needs to ask for them.
    pub is_claiming: bool,
}

impl Generator {
    /// A generator as the file ledger kept it.
    pub fn resume(record: Record) -> Self {
        let mut generator = Self {
            record,
            ..Self::default()
        };
        generator.restart_above_ceiling();
        generator
    }

    #[inline]
    pub fn record(&self) -> &Record {
        &self.record
    }

    pub fn position(&self) -> Position {
        self.cursor.position()
    }

    #[inline]
    pub fn ceiling(&self) -> Position {
        self.record.ceiling()
    }

    pub fn last_node(&self) -> u64 {
        self.last_node
    }

    pub fn ticket(&self) -> Option<Ticket> {
        self.ticket.map(NonZeroU64::get)
    }

    /// The earliest time that the next ID can show, whatever the clock; 0 if it shows none.
    pub fn reached_ms(&self) -> i64 {
        (self.record.states.first()).map_or(0, |state| state.reached_ms(self.position()))
    }

    /// Comes before every other use.
    #[inline(always)]
    pub fn refresh(&mut self, term: &Term, horizon: &Horizon, now_ms: i64) {
        if self.term != term.number {
            if self.term < term.role_number {
                self.cursor.skip_to(self.ceiling());
                (self.held, self.inherited) = (0, self.ceiling().count);
            }
            // A claim then reads the row first, and does not write over what it hands back.
            self.token = self.token.filter(|_| self.handed_back.is_none());
            self.forget_confirmation();
            self.term = term.number;
        } else if self.has_reserved && self.ticket().is_some_and(|own| own <= term.confirmed) {
            self.cursor.confirm_through(self.ceiling());
        }
        self.usage.move_to(horizon, now_ms);
    }

    /// The IDs that `request` would get. Nothing changes.
    #[inline(always)]
    pub fn plan(&self, request: &Request, clock: Clock) -> Result<Grant> {
        (self.record.sole()?).grant(self.position(), self.day, request, clock)
    }

    #[inline(always)]
    pub fn is_confirmed(&self, end: Position) -> bool {
        end <= self.cursor.confirmed()
    }

    /// Consumes a grant that is confirmed.
    #[inline(always)]
    pub fn take(&mut self, grant: Grant, term: &Term) -> Issued {
        let issued = self.cursor.take(grant);
        self.day = grant.day;
        self.last_node = grant.node;
        self.usage.note(grant.ids, term.turn);
        if let Some(state) = self.record.states.first_mut()
            && state.definition.limits().lifetime.is_some()
        {
            state.floor_ms = state.floor_ms.max(grant.time_ms);
        }
        issued
    }

    /// Counts IDs as they leave, so that those of a client that has gone are not counted.
    #[inline(always)]
    pub fn count(&mut self, issued: &Issued) {
        if let Some(state) = self.record.states.first_mut() {
            (state.counts).add(issued.day.number(), issued.ids, state.tuning.retain_days);
            self.note_unpublished(issued.day.first_day);
        }
    }

    /// Changes what the record defines, and not where it stands.
    fn redefine(&mut self, change: impl FnOnce(&mut State)) -> Result<()> {
        change(self.record.sole_mut()?);
        (self.day, self.ticket, self.is_exhaustion_logged) = (Period::default(), None, false);
        Ok(())
    }

    /// Makes every later ID lie past `target`; `false` if that was so already.
    fn advance(&mut self, target: &AdvanceTarget) -> Result<bool> {
        let is_behind =
            target.position > self.position() || target.floor_ms > self.record.sole()?.floor_ms;
        if is_behind {
            self.redefine(|state| {
                state.raise_ceiling(target.position, target.span);
                state.floor_ms = state.floor_ms.max(target.floor_ms);
            })?;
            self.skip_to(target.position);
        }
        Ok(is_behind)
    }

    pub fn skip_to(&mut self, position: Position) {
        self.cursor.skip_to(position.min(self.ceiling()));
    }

    /// Drops whatever lives under the name, and starts `successor`.
    pub fn replace(&mut self, successor: Option<State>) {
        self.is_exhaustion_logged = false;
        self.record.drop_all();
        self.record.states = successor.into_iter().collect();
        self.restart_above_ceiling();
    }

    /// Merges a record that has arrived.
    pub fn receive(&mut self, arrived: Record, origin: Origin) -> MergeResult {
        let before = self.record.clone();
        self.record.receive(arrived, origin);
        if self.record == before {
            return MergeResult::Unchanged;
        }
        let same = match (&before.states[..], &self.record.states[..]) {
            ([old], [new]) if old.is_same_generator(new) => Some((old, new)),
            _ => None,
        };
        let is_same_reserve = |(old, new): (&State, &State)| {
            (old.ceiling, old.span) == (new.ceiling, new.span) && old.definition == new.definition
        };
        if origin == Origin::Row && same.is_some() {
            // What this process has won stays its own.
            (self.day, self.ticket) = (Period::default(), None);
            if self.cursor.is_used_up() && self.position() < self.ceiling() {
                self.inherited = self.ceiling().count;
                self.cursor.skip_to(self.ceiling());
            }
        } else if !(origin.is_own_disk() && same.is_some_and(is_same_reserve)) {
            // Only this server's own files can bring news of a reserve that nobody else has issued from.
            self.restart_above_ceiling();
        }
        if origin == Origin::Client {
            self.note_unpublished(NaiveDate::MIN);
        }
        match self.record.has_same_reserves(&before) {
            true => MergeResult::CountsOnly,
            false => MergeResult::CeilingOrDefinition,
        }
    }

    /// For replacing each definition with an equal one.
    pub fn states_mut(&mut self) -> &mut [State] {
        &mut self.record.states
    }

    /// Notes that `ticket` carries the record, and gives the first day whose count is news.
    pub fn publish(&mut self, ticket: Ticket) -> Option<i32> {
        self.ticket = NonZeroU64::new(ticket);
        self.first_unpublished_day.take().map(day_number)
    }

    #[inline]
    pub fn note_unpublished(&mut self, day: NaiveDate) {
        self.first_unpublished_day = Some(self.first_unpublished_day.map_or(day, |d| d.min(day)));
    }

    #[cold]
    fn forget_confirmation(&mut self) {
        self.cursor = Cursor::at(self.position());
        self.has_reserved = false;
        self.ticket = None;
        self.handed_back = None;
    }

    pub fn restart_above_ceiling(&mut self) {
        self.cursor = Cursor::at(self.ceiling());
        (self.usage, self.accepted_words) = (Usage::default(), 0);
        (self.held, self.inherited) = (0, self.ceiling().count);
        self.day = Period::default();
        self.forget_confirmation();
    }
}
