//! One name in one process: its durable record, and the cursor that issues below the ceiling.

use std::num::NonZeroU64;
use std::ops::Range;

use chrono::NaiveDate;

use super::advancing::Past;
use super::effect::{Ticket, Token};
use super::grant::{Clock, Grant, Request};
use super::reserve::{Pace, one_step_up};
use super::run::Run;
use super::settings::Horizon;
use super::table::Table;
use crate::id::calendar::{Period, Span, day_number};
use crate::id::error::Result;
use crate::stored::record::{Origin, Record};
use crate::stored::state::{Bookmark, Position, State};

/// What the server knows for all of its generators. Each catches up when it is next used, so that
/// a role change costs the same for any number of names.
#[derive(Clone, Copy, Debug, Default)]
pub struct Term {
    pub is_shared: bool,
    /// With the file ledger: every ticket up to this one is confirmed.
    pub confirmed: Ticket,
    /// Counts the turns of the server's loop.
    pub turn: u32,
    number: u32,
    role_number: u32,
}

impl Term {
    #[inline]
    pub fn number(&self) -> u32 {
        self.number
    }

    /// For a change of what "confirmed" means.
    pub fn forget_confirmations(&mut self) {
        self.number += 1;
    }

    /// For a role change, after which another server may have issued below any ceiling.
    pub fn forget_cursors(&mut self) {
        self.forget_confirmations();
        self.role_number = self.number;
    }
}

/// What waits for the shared ledger under a name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Waiting {
    #[default]
    Nothing,
    Claim,
    /// Later calls queue behind them.
    Calls,
}

/// What an arriving record has added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum News {
    Nothing,
    /// Only counts, or the time floor.
    Use,
    Reserve,
}

#[derive(Clone, Debug, Default)]
pub struct Generator {
    record: Record,
    cursor: Position,
    /// The rule: only IDs from the cursor up to here may leave the server.
    confirmed: Position,
    term: u32,
    /// The length of the run that lies beside the name, as it began.
    run_ids: u8,
    pace: Pace,
    /// Spares the calendar. It lies inside the ceiling's period.
    day: Period,
    last_node: u64,
    first_unpublished_day: Option<NaiveDate>,
    /// Whether this term has reserved. Until it has, a bookmark or another server may know the ceiling.
    has_reserved: bool,
    /// The ticket that carries the present record, once it is published.
    ticket: Option<NonZeroU64>,
    /// A range of the shared ledger that does not touch the present one.
    next_range: Option<Box<Range<Position>>>,
    /// The token of the name's row, as last seen. The record includes that row.
    pub token: Option<Token>,
    pub waiting: Waiting,
}

impl Generator {
    /// A generator as the file ledger kept it.
    pub fn resume(record: Record, bookmark: Option<Bookmark>) -> Self {
        let mut generator = Self {
            record,
            ..Self::default()
        };
        let ceiling = generator.ceiling();
        generator.cursor = bookmark
            .filter(|bookmark| bookmark.ceiling == ceiling)
            .map_or(ceiling, |bookmark| bookmark.cursor.min(ceiling));
        generator
    }

    #[inline]
    pub fn record(&self) -> &Record {
        &self.record
    }

    pub fn cursor(&self) -> Position {
        self.cursor
    }

    #[inline]
    pub fn ceiling(&self) -> Position {
        (self.record.states.first()).map_or_else(Position::default, |state| state.ceiling)
    }

    pub fn last_node(&self) -> u64 {
        self.last_node
    }

    pub fn ticket(&self) -> Option<Ticket> {
        self.ticket.map(NonZeroU64::get)
    }

    /// The earliest time that the next ID can show, whatever the clock; 0 if it shows none.
    pub fn reached_ms(&self) -> i64 {
        (self.record.states.first()).map_or(0, |state| state.reached_ms(self.cursor))
    }

    pub fn bookmark(&self) -> Option<Bookmark> {
        let (cursor, ceiling) = (self.cursor, self.ceiling());
        (cursor < ceiling).then_some(Bookmark { cursor, ceiling })
    }

    pub fn has_unpublished_counts(&self) -> bool {
        self.first_unpublished_day.is_some()
    }

    /// Comes before every other use.
    #[inline]
    pub fn catch_up(&mut self, term: &Term) {
        if self.term != term.number {
            if self.term < term.role_number {
                self.cursor = self.ceiling();
            }
            self.forget_confirmation();
            self.term = term.number;
        } else if self.has_reserved && self.ticket().is_some_and(|own| own <= term.confirmed) {
            self.confirmed = self.ceiling();
        }
    }

    /// The IDs that `request` would get. Nothing changes.
    #[inline(always)]
    pub fn plan(&self, request: &Request, clock: Clock) -> Result<Grant> {
        (self.record.sole()?).grant(self.cursor, self.day, request, clock)
    }

    #[inline]
    pub fn is_confirmed(&self, grant: &Grant) -> bool {
        grant.end <= self.confirmed
    }

    #[inline(always)]
    pub fn may_issue_at_once(
        &self,
        grant: &Grant,
        term: &Term,
        horizon: &Horizon,
        now_ms: i64,
    ) -> bool {
        self.is_confirmed(grant)
            && match self.waiting {
                Waiting::Nothing => !self.is_due(grant.end, term, horizon, now_ms),
                Waiting::Claim => true,
                Waiting::Calls => false,
            }
    }

    /// Whether less than half of the reserve would be left after `end`.
    #[inline(always)]
    pub fn is_due(&self, end: Position, term: &Term, horizon: &Horizon, now_ms: i64) -> bool {
        let Some(state) = self.record.states.first() else {
            return false;
        };
        let half = self.pace.ceiling_after::<2>(state, end, horizon, now_ms);
        if !term.is_shared {
            return state.ceiling < half;
        }
        self.next_range.is_none()
            && (self.confirmed < half || self.pace.is_outpaced(state, horizon, now_ms))
    }

    /// Consumes a grant that lies below the ceiling.
    #[inline]
    pub fn take(&mut self, grant: &Grant, term: &Term) {
        self.cursor = grant.end;
        self.day = grant.day;
        self.last_node = grant.node;
        self.pace.note(grant.ids, term.turn);
        if let Some(state) = self.record.states.first_mut()
            && state.definition.limits().lifetime.is_some()
        {
            state.floor_ms = state.floor_ms.max(grant.time_ms);
        }
    }

    /// Counts a grant as it leaves, so that one that timed out is not counted.
    #[inline]
    pub fn count(&mut self, grant: &Grant) {
        self.count_on(grant.day.first_day, grant.ids);
    }

    #[inline]
    fn count_on(&mut self, day: NaiveDate, ids: u64) {
        if let Some(state) = self.record.states.first_mut() {
            state
                .counts
                .add(day_number(day), ids, state.tuning.retain_days);
            self.note_unpublished(day);
        }
    }

    /// How many IDs can follow the grant just taken as a [`Run`]: each confirmed, and with no reservation due.
    #[inline(always)]
    pub fn run_length(&self, grant: &Grant, term: &Term, horizon: &Horizon, now_ms: i64) -> u8 {
        let Some(state) = self
            .record
            .states
            .first()
            .filter(|it| it.definition.counts_by_one())
        else {
            return 0;
        };
        let fits = |&ids: &u8| {
            let end = Position {
                count: grant.end.count + u64::from(ids),
                ..grant.end
            };
            end.count <= state.definition.limits().capacity
                && self.may_issue_at_once(&Grant { end, ..*grant }, term, horizon, now_ms)
        };
        [Run::MAX_IDS, Run::MAX_IDS / 8]
            .into_iter()
            .find(fits)
            .unwrap_or(0)
    }

    #[inline]
    pub(super) fn has_run(&self) -> bool {
        self.run_ids > 0
    }

    #[inline]
    pub(super) fn begin_run(&mut self, run: Run) {
        self.run_ids = run.left();
    }

    /// Consumes and counts what has left of a run.
    pub(super) fn end_run(&mut self, run: Run) {
        let ids @ 1.. = u64::from(std::mem::take(&mut self.run_ids) - run.left()) else {
            return;
        };
        self.cursor.count += ids;
        self.pace.note_more(ids);
        self.count_on(self.day.first_day, ids);
    }

    /// Raises the ceiling past `grant` for the file ledger, if the reserve is running low.
    pub fn reserve(&mut self, grant: &Grant, term: &Term, horizon: &Horizon, now_ms: i64) {
        if self.has_reserved && !self.is_due(grant.end, term, horizon, now_ms) {
            return;
        }
        let before = self.ceiling();
        self.resize_reserve(grant.ids, horizon, now_ms);
        self.extend_reserve(grant.end, grant.span, horizon, now_ms);
        if !self.has_reserved && self.ceiling() == before {
            // Moving the ceiling voids every copy of the bookmark that the cursor may come from.
            self.raise_ceiling(grant.span, |state, _| one_step_up(state));
            self.ticket = None;
        }
        self.has_reserved = true;
        self.day = grant.day;
    }

    /// Comes before [`Self::reserve`] for a script that is about to be refused.
    pub fn reserve_for_retry(&mut self, grant: &Grant, term: &Term, now_ms: i64) {
        self.raise_ceiling(grant.span, |state, pace| {
            pace.ceiling_for_retry(state, grant.end, grant.ids, term.turn, now_ms)
        });
        self.has_reserved = false;
    }

    pub fn resize_reserve(&mut self, wanted: u64, horizon: &Horizon, now_ms: i64) {
        if let Some(state) = self.record.states.first() {
            self.pace.resize(state, wanted, horizon, now_ms);
        }
    }

    /// Raises the ceiling to a whole reserve after `end`, which lies in the period of `span`.
    pub fn extend_reserve(
        &mut self,
        end: Position,
        span: Option<Span>,
        horizon: &Horizon,
        now_ms: i64,
    ) {
        self.raise_ceiling(span, |state, pace| {
            pace.ceiling_after::<1>(state, end, horizon, now_ms)
                .max(end)
        });
    }

    fn raise_ceiling(&mut self, span: Option<Span>, to: impl FnOnce(&State, &Pace) -> Position) {
        if let Some(state) = self.record.states.first_mut() {
            let ceiling = to(state, &self.pace);
            if ceiling > state.ceiling {
                state.raise_ceiling(ceiling, span);
                self.ticket = None;
            }
        }
    }

    /// Moves the cursor to where a range that is claimed now would go on.
    pub fn move_to_unclaimed(&mut self) {
        if self.confirmed != self.ceiling() {
            self.cursor = self.ceiling();
        }
    }

    /// Takes a range that this process has won in the shared ledger, and has issued nothing of.
    pub fn add_range(&mut self, range: Range<Position>) {
        if self.cursor >= self.confirmed {
            self.cursor = range.start;
        } else if self.confirmed != range.start {
            return self.next_range = Some(Box::new(range));
        }
        self.confirmed = range.end;
    }

    /// Gives up the rest of the present range; `false` if there is no other.
    pub fn enter_next_range(&mut self) -> bool {
        let next = self.next_range.take();
        next.inspect(|next| (self.cursor, self.confirmed) = (self.cursor.max(next.start), next.end))
            .is_some()
    }

    /// Changes what the record defines, and not where it stands.
    pub fn redefine(&mut self, change: impl FnOnce(&mut State)) -> Result<()> {
        change(self.record.sole_mut()?);
        (self.day, self.ticket) = (Period::default(), None);
        Ok(())
    }

    /// Makes every later ID lie past `past`; `false` if that was so already.
    pub fn advance(&mut self, past: &Past) -> Result<bool> {
        let is_behind = past.position > self.cursor || past.floor_ms > self.record.sole()?.floor_ms;
        if is_behind {
            self.redefine(|state| {
                state.raise_ceiling(past.position, past.span);
                state.floor_ms = state.floor_ms.max(past.floor_ms);
            })?;
            self.skip_to(past.position);
        }
        Ok(is_behind)
    }

    pub fn skip_to(&mut self, position: Position) {
        self.cursor = self.cursor.max(position.min(self.ceiling()));
    }

    /// Drops whatever lives under the name, and starts `successor`.
    pub fn replace(&mut self, successor: Option<State>) {
        self.record.drop_all();
        self.record.states = successor.into_iter().collect();
        self.restart_above_ceiling();
    }

    /// Merges a record that has arrived.
    pub fn receive(&mut self, arrived: Record, origin: Origin) -> News {
        let before = self.record.clone();
        self.record.receive(arrived, origin);
        if self.record == before {
            return News::Nothing;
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
            if self.cursor >= self.confirmed && self.next_range.is_none() {
                self.cursor = self.ceiling();
            }
        } else if !(origin.is_own_disk() && same.is_some_and(is_same_reserve)) {
            // Only this server's own files can bring news of a reserve that nobody else has issued from.
            self.restart_above_ceiling();
        }
        if origin == Origin::Client {
            self.note_unpublished(NaiveDate::MIN);
        }
        match self.record.has_same_reserves(&before) {
            true => News::Use,
            false => News::Reserve,
        }
    }

    pub(super) fn share_definitions(&mut self, table: &mut Table) {
        table.share_definitions(&mut self.record);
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

    fn forget_confirmation(&mut self) {
        self.confirmed = Position::default();
        self.next_range = None;
        self.has_reserved = false;
        self.ticket = None;
    }

    pub fn restart_above_ceiling(&mut self) {
        self.cursor = self.ceiling();
        self.pace = Pace::default();
        self.day = Period::default();
        self.forget_confirmation();
    }
}
