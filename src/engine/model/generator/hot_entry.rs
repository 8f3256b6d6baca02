//! A hot entry answers a busy generator's calls with no calendar work, and no check of the reserve's size.
//!
//! The first call of each second is planned in full, and creates the entry. With many generators, a call spends most of
//! its time waiting for memory, so the entry holds all that a call touches and no more. The generator's cursor moves
//! into the entry, so there is still only one cursor that IDs can come from.

use std::sync::Arc;

use super::Generator;
use super::cursor::{Cursor, Issued};
use super::grant::{Grant, Request};
use super::usage::Usage;
use crate::engine::model::definition_hash::DefinitionHash;
use crate::engine::model::settings::Horizon;
use crate::id::calendar::Period;
use crate::id::definition::Definition;
use crate::stored::counts::MAX_RETAIN_DAYS;
use crate::stored::state::Position;

/// A hot entry is valid for one generation. A new generation begins with each second, reserve generation, load and
/// flush. It is never 0.
pub type HotGeneration = u32;

/// What was checked for the call that created the hot entry. A later call may use the entry only if its conditions are
/// equal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Conditions {
    pub hot_generation: HotGeneration,
    /// Whether each call also writes its last number to the key.
    pub is_listed: bool,
    /// `None` if the call has no AS.
    pub definition_hash: Option<DefinitionHash>,
}

#[derive(Clone)]
pub struct HotEntry {
    cursor: Cursor,
    usage: Usage,
    definition: Arc<Definition>,
    conditions: Conditions,
    /// The entry issues up to here. Further on, the reserve may be running low, which only a planned call checks.
    last: Position,
    day: Period,
    /// The time and the node field of the latest call.
    time_ms: i64,
    node: u64,
    /// How many IDs the entry has issued. The generator adds them to its daily counts when the entry ends.
    ids: u64,
}

impl HotEntry {
    #[inline(always)]
    pub fn definition(&self) -> &Definition {
        &self.definition
    }

    #[inline(always)]
    pub fn last_number(&self) -> Option<i64> {
        self.definition.last_number(self.cursor.position())
    }

    /// `None` if the call has to be planned in full.
    #[inline(always)]
    pub fn take(
        &mut self,
        request: &Request,
        conditions: Conditions,
        now_ms: i64,
    ) -> Option<Issued> {
        let position = self.cursor.position();
        let time_ms = self.time_ms.max(now_ms);
        let grant =
            Grant::on_same_day(&self.definition, position, request, time_ms, self.day).ok()?;
        if conditions != self.conditions
            || grant.end > self.last
            || grant.time_ms >= self.day.span.end_ms
        {
            return None;
        }
        self.usage.note(grant.ids);
        self.time_ms = grant.time_ms;
        self.node = grant.node;
        self.ids += grant.ids;
        Some(self.cursor.take(grant))
    }
}

impl Generator {
    /// Lends the cursor to a hot entry, which goes on after the IDs just `issued`. Until [`Self::end_hot_entry`] the
    /// generator itself has no range.
    pub fn begin_hot_entry(
        &mut self,
        issued: &Issued,
        conditions: Conditions,
        horizon: &Horizon,
        now_ms: i64,
    ) -> HotEntry {
        let state = &self.record.states[0];
        let end = issued.end;
        let mut last = self.cursor.range_end();
        if !(self.is_reserving || self.cursor.has_next_range()) {
            // The entry stops half a reserve before the range's end, so that a planned call starts the next reservation
            // in time.
            let half = self.usage.end_of_half_reserve(state, end, horizon, now_ms);
            last.period -= half.period - end.period;
            last.count = last
                .count
                .saturating_sub(half.count.saturating_sub(end.count));
        }
        HotEntry {
            cursor: std::mem::replace(&mut self.cursor, Cursor::at(end)),
            usage: self.usage,
            definition: state.definition.clone(),
            conditions,
            last,
            day: issued.day,
            time_ms: issued.time_ms,
            node: issued.node,
            ids: 0,
        }
    }

    /// Takes the cursor back, and counts the hot entry's IDs. Says whether the entry has issued any.
    pub fn end_hot_entry(&mut self, hot_entry: HotEntry) -> bool {
        self.cursor = hot_entry.cursor;
        self.usage = hot_entry.usage;
        if hot_entry.ids == 0 {
            return false;
        }
        self.note_latest(hot_entry.node, hot_entry.time_ms);
        self.uncounted
            .add(hot_entry.day.number(), hot_entry.ids, MAX_RETAIN_DAYS);
        if hot_entry.conditions.is_listed {
            self.note_string(self.last_number().unwrap_or(0));
        }
        true
    }
}
