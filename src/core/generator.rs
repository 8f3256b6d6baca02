//! One name in one process: its durable record, and the cursor that issues below the ceiling.
//!
//! A change that must be durable leaves the generator *unpublished*. The caller then sends
//! [`Generator::publish`] to the ledger and the replicas, and reports through [`Progress`] which
//! tickets are confirmed.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Ticket;
use super::calendar::Period;
use super::decode::Parts;
use super::definition::Definition;
use super::error::{Result, require};
use super::grant::{Clock, Grant, Request};
use super::record::{Origin, Record};
use super::reserve::{Pace, one_step_up};
use super::state::{Incarnation, Position, State, Tuning};

const UNPUBLISHED: Ticket = 0;

/// What the server knows for all of its generators. Each catches up when it is next used, so that
/// a role change costs the same for any number of names.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    pub confirmed: Ticket,
    term: u32,
    role_term: u32,
}

impl Progress {
    /// For a change of what "confirmed" means.
    pub fn forget_confirmations(&mut self) {
        self.term += 1;
    }

    /// For a role change, after which another server may have issued below any ceiling.
    pub fn forget_cursors(&mut self) {
        self.forget_confirmations();
        self.role_term = self.term;
    }
}

/// Where a clean shutdown left a generator. It is void once the ceiling has moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bookmark {
    pub cursor: Position,
    pub ceiling: Position,
}

/// How much of a record to publish.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Whole,
    /// Without the tombstones and the counts that are already published.
    Changes,
}

/// The tuning that a CREATE names. What it leaves out stays as it is.
#[derive(Clone, Copy, Debug, Default)]
pub struct TuningChange {
    pub reserve: Option<Option<u32>>,
    pub retain_days: Option<u16>,
}

#[derive(Clone, Debug, Default)]
pub struct Generator {
    record: Record,
    cursor: Position,
    confirmed: Position,
    /// Whether this term has reserved. Until it has, a bookmark or another server may know the ceiling.
    has_reserved: bool,
    ticket: Ticket,
    term: u32,
    pace: Pace,
    day: Period,
    last_node: u64,
    first_unpublished_day: Option<i32>,
}

impl Generator {
    /// A generator as the ledger kept it.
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

    pub fn record(&self) -> &Record {
        &self.record
    }

    pub fn cursor(&self) -> Position {
        self.cursor
    }

    pub fn last_node(&self) -> u64 {
        self.last_node
    }

    /// The ticket that carries the present state, if it is published.
    pub fn ticket(&self) -> Option<Ticket> {
        (self.ticket != UNPUBLISHED).then_some(self.ticket)
    }

    /// The earliest time that the next ID can show, whatever the clock; 0 if it shows none.
    #[inline]
    pub fn reached_ms(&self) -> i64 {
        (self.record.states.first()).map_or(0, |state| state.reached_ms(self.cursor))
    }

    pub fn bookmark(&self) -> Option<Bookmark> {
        let (cursor, ceiling) = (self.cursor, self.ceiling());
        (cursor < ceiling).then_some(Bookmark { cursor, ceiling })
    }

    /// Whether IDs have been issued since the last publication.
    pub fn has_unpublished_counts(&self) -> bool {
        self.first_unpublished_day.is_some()
    }

    /// Comes before every other use.
    #[inline]
    pub fn catch_up(&mut self, progress: &Progress) {
        if self.term != progress.term {
            if self.term < progress.role_term {
                self.cursor = self.ceiling();
            }
            self.forget_confirmation();
            self.term = progress.term;
        } else if self.has_reserved && (1..=progress.confirmed).contains(&self.ticket) {
            self.confirmed = self.ceiling();
        }
    }

    /// The IDs that `request` would get. Nothing changes.
    #[inline(always)]
    pub fn plan(&self, request: &Request, clock: Clock) -> Result<Grant> {
        (self.record.sole()?).grant(self.cursor, self.day, request, clock)
    }

    /// The rule: only a grant that this is true of may leave the server.
    #[inline]
    pub fn is_confirmed(&self, grant: &Grant) -> bool {
        grant.end <= self.confirmed
    }

    #[inline]
    pub fn needs_reservation(&self, grant: &Grant, now_ms: i64) -> bool {
        let is_due = |state| self.pace.is_due(state, grant, now_ms);
        !self.has_reserved || self.record.states.first().is_some_and(is_due)
    }

    /// Raises the ceiling past `grant`, if the reserve is running low.
    pub fn reserve(&mut self, grant: &Grant, now_ms: i64) {
        if !self.needs_reservation(grant, now_ms) {
            return;
        }
        let Some(state) = self.record.states.first_mut() else {
            return;
        };
        let before = state.ceiling;
        let ceiling = self.pace.renew(state, grant, now_ms);
        state.raise_ceiling(ceiling, grant.span);
        if !self.has_reserved && state.ceiling == before {
            // Moving the ceiling voids every copy of the bookmark that the cursor may come from.
            state.raise_ceiling(one_step_up(state), grant.span);
        }
        if !self.has_reserved || state.ceiling != before {
            self.ticket = UNPUBLISHED;
        }
        self.has_reserved = true;
        self.day = grant.day;
    }

    /// Consumes a grant that lies below the ceiling.
    #[inline]
    pub fn take(&mut self, grant: &Grant) {
        self.cursor = grant.end;
        self.day = grant.day;
        self.last_node = grant.node;
        self.pace.note(grant.ids);
        if let Some(state) = self.record.states.first_mut()
            && state.definition.limits().lifetime.is_some()
        {
            state.floor_ms = grant.time_ms;
        }
    }

    /// Counts a grant as it leaves, so that one that timed out is not counted.
    #[inline]
    pub fn count(&mut self, grant: &Grant) {
        let day = grant.day.number;
        if let Some(state) = self.record.states.first_mut() {
            state.counts.add(day, grant.ids, state.tuning.retain_days);
            self.note_unpublished(day);
        }
    }

    /// Defines the name, or checks that it has this definition, and applies the tuning.
    pub fn create(
        &mut self,
        definition: Arc<Definition>,
        change: TuningChange,
        incarnation: Incarnation,
    ) -> Result<()> {
        if self.record.is_live() {
            let known = &self.record.sole()?.definition;
            require!(
                *known == definition,
                "the generator exists with another definition: {}. Use another name, or IDGEN.DROP it to start again",
                known.differences(&definition)
            );
        } else {
            self.record.states = vec![State::new(definition, incarnation)];
            self.restart_above_ceiling();
        }
        let state = self.record.sole_mut()?;
        let tuning = Tuning {
            reserve: change.reserve.unwrap_or(state.tuning.reserve),
            retain_days: change.retain_days.unwrap_or(state.tuning.retain_days),
            ..state.tuning
        };
        if tuning != state.tuning {
            state.tuning = tuning;
            state.tuning.revision = tuning.revision.saturating_add(1);
            state.counts.trim(tuning.retain_days);
            self.ticket = UNPUBLISHED;
        }
        Ok(())
    }

    /// Makes every later ID higher than the one with these parts; `false` if that was so already.
    pub fn advance(&mut self, id: &Parts) -> Result<bool> {
        let state = self.record.sole_mut()?;
        let past = state.past(id)?;
        let is_behind = past.position > self.cursor || past.floor_ms > state.floor_ms;
        if is_behind {
            state.raise_ceiling(past.position, past.span);
            state.floor_ms = state.floor_ms.max(past.floor_ms);
            self.cursor = self.cursor.max(past.position);
            self.day = Period::default();
            self.ticket = UNPUBLISHED;
        }
        Ok(is_behind)
    }

    pub fn drop_all(&mut self) {
        self.record.drop_all();
        self.restart_above_ceiling();
    }

    /// Merges a record that has arrived, and says whether that changed anything.
    pub fn receive(&mut self, arrived: Record, origin: Origin) -> bool {
        let before = self.record.clone();
        self.record.receive(arrived, origin);
        let is_same_reserve = match (&before.states[..], &self.record.states[..]) {
            ([old], [new]) => {
                (old.ceiling, old.span) == (new.ceiling, new.span)
                    && old.definition == new.definition
                    && (old.incarnations.iter()).any(|each| new.incarnations.contains(each))
            }
            _ => false,
        };
        let changed = self.record != before;
        // Only this server's own files can bring news of a reserve that nobody else has issued from.
        if changed && !(is_same_reserve && origin == Origin::Disk) {
            self.restart_above_ceiling();
        }
        if changed && origin == Origin::Client {
            self.note_unpublished(i32::MIN);
        }
        changed
    }

    /// The record to send under `ticket`.
    pub fn publish(&mut self, ticket: Ticket, extent: Extent) -> Record {
        self.ticket = ticket;
        let first_day = self.first_unpublished_day.take().unwrap_or(i32::MAX);
        if extent == Extent::Whole {
            return self.record.clone();
        }
        let changes = |state: &State| State {
            definition: state.definition.clone(),
            incarnations: state.incarnations.clone(),
            counts: state.counts.since(first_day),
            ..*state
        };
        Record {
            states: self.record.states.iter().map(changes).collect(),
            tombstones: Vec::new(),
        }
    }

    #[inline]
    fn ceiling(&self) -> Position {
        (self.record.states.first()).map_or_else(Position::default, |state| state.ceiling)
    }

    #[inline]
    fn note_unpublished(&mut self, day: i32) {
        self.first_unpublished_day = Some(self.first_unpublished_day.map_or(day, |d| d.min(day)));
    }

    fn forget_confirmation(&mut self) {
        self.confirmed = Position::default();
        self.has_reserved = false;
        self.ticket = UNPUBLISHED;
    }

    pub fn restart_above_ceiling(&mut self) {
        self.cursor = self.ceiling();
        self.pace = Pace::default();
        self.day = Period::default();
        self.forget_confirmation();
    }
}
