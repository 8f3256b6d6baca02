//! The fast path: IDs that are confirmed, while no reservation is due. It needs no driver and allocates
//! nothing. A replica never has a confirmed reserve, so it needs no check.

use super::Engine;
use super::generator::{Form, Grant, Issued, Request};
use super::table::{KeyValue, NameIndex};
use crate::id::definition::{Definition, Kind};
use crate::stored::name::NameRef;
use crate::stored::state::Position;

/// The further calls that one plan can serve.
const REPEATS: u64 = 200;

/// Calls on one name in a row. Within a millisecond their grants differ only in the count, so one plan serves
/// many, and each still passes `take`. That is a tenth of the time of a pipelined NEXT.
#[derive(Default)]
pub struct Streak {
    index: Option<NameIndex>,
    plan: Option<Plan>,
}

struct Plan {
    request: Request,
    now_ms: i64,
    first: Grant,
    /// Up to here no reservation is due.
    limit: u64,
}

impl Streak {
    /// Comes in every other input, since that may change the generator.
    pub fn end(&mut self) {
        self.plan = None;
    }
}

impl Engine {
    /// Passes the IDs to `send`; `false` if the call has to go to [`Self::call`].
    #[inline(always)]
    pub fn issue_at_once(
        &mut self,
        name: NameRef,
        request: &Request,
        now_ms: i64,
        key_value: impl FnOnce() -> Option<KeyValue>,
        send: impl FnOnce(&Definition, &Issued),
    ) -> bool {
        let Some((index, is_streak)) = self.find(name) else {
            return false;
        };
        let (epoch, entry) = (
            self.core.key_checks.epoch(now_ms),
            self.core.table.entry_mut(index),
        );
        if entry.key_seen_in != epoch {
            if !matches!(key_value(), Some(KeyValue::Bound(own)) if own == index) {
                return false;
            }
            entry.key_seen_in = epoch;
        }
        self.take_at_once((index, is_streak), request, now_ms, send)
    }

    /// The same for a served key whose string is `held`. `send` also writes the string.
    #[inline(always)]
    pub fn count_at_once(
        &mut self,
        name: NameRef,
        held: i64,
        request: &Request,
        now_ms: i64,
        send: impl FnOnce(&Definition, &Issued),
    ) -> bool {
        let Some((index, is_streak)) = self.find(name) else {
            return false;
        };
        let is_taken = self.core.table.entry(index).generator.last_number() == Some(held)
            && self.take_at_once((index, is_streak), request, now_ms, send);
        if is_taken {
            (self.core.table.entry_mut(index).generator).note_held(held + request.ids as i64);
        }
        is_taken
    }

    /// Whether the name's generator is known to have the definition that words with this hash give. If they
    /// have been parsed, that is found out and remembered.
    #[inline]
    pub fn has_definition(
        &mut self,
        name: NameRef,
        words: u64,
        parsed: Option<&Definition>,
    ) -> bool {
        let Some(index) = self.core.table.find(name) else {
            return false;
        };
        let generator = &mut self.core.table.entry_mut(index).generator;
        if parsed.is_some_and(|parsed| {
            (generator.record().sole()).is_ok_and(|it| it.definition.has_had(parsed.layout()))
        }) {
            generator.accepted_words = words;
        }
        generator.accepted_words == words
    }

    /// Also says whether the last call had the same name.
    #[inline(always)]
    fn find(&mut self, name: NameRef) -> Option<(NameIndex, bool)> {
        let table = &self.core.table;
        if let Some(last) = (self.streak.index).filter(|&it| table.entry(it).name.parts() == name) {
            return Some((last, true));
        }
        (self.streak.index, self.streak.plan) = (table.find(name), None);
        Some((self.streak.index?, false))
    }

    #[inline(always)]
    fn take_at_once(
        &mut self,
        (index, is_streak): (NameIndex, bool),
        request: &Request,
        now_ms: i64,
        send: impl FnOnce(&Definition, &Issued),
    ) -> bool {
        let start = self.core.table.entry(index).generator.position();
        let end = Position {
            count: start.count.saturating_add(request.ids),
            ..start
        };
        let grant = match &self.streak.plan {
            Some(plan)
                if plan.now_ms == now_ms && end.count <= plan.limit && plan.request == *request =>
            {
                Grant {
                    start,
                    end,
                    ..plan.first
                }
            }
            _ => match self.plan_at_once(index, is_streak, request, now_ms) {
                Some(grant) => grant,
                None => return false,
            },
        };
        let core = &mut self.core;
        let generator = &mut core.table.entry_mut(index).generator;
        let issued = generator.take(grant, &core.term);
        generator.count(&issued);
        send(&generator.record().states[0].definition, &issued);
        core.stats.ids_issued = core.stats.ids_issued.wrapping_add(issued.ids);
        true
    }

    #[inline(always)]
    fn plan_at_once(
        &mut self,
        index: NameIndex,
        is_streak: bool,
        request: &Request,
        now_ms: i64,
    ) -> Option<Grant> {
        let (clock, core) = (self.core.clock_at(now_ms), &mut self.core);
        let (entry, horizon) = (core.table.entry_mut(index), &core.settings.horizon);
        let generator = &mut entry.generator;
        self.streak.end();
        generator.refresh(&core.term, horizon, now_ms);
        let grant = generator.plan(request, clock).ok()?;
        let is_free =
            |end| generator.is_confirmed(end) && !generator.is_running_low(end, horizon, now_ms);
        if !is_free(grant.end) || core.calls.has_any_for(&entry.name) {
            return None;
        }
        let state = &generator.record().states[0];
        let is_snowflake = matches!(state.definition.kind(), Kind::Snowflake(_));
        if is_streak && !is_snowflake && request.form != Form::ExactInteger {
            let limit = (grant.end.count).saturating_add(request.ids.saturating_mul(REPEATS));
            if limit <= state.definition.limits().capacity
                && is_free(Position {
                    count: limit,
                    ..grant.end
                })
            {
                self.streak.plan = Some(Plan {
                    request: *request,
                    now_ms,
                    first: grant,
                    limit,
                });
            }
        }
        let reached_ms = state.reached_ms(grant.end);
        let shown_ms = state
            .definition
            .limits()
            .lifetime
            .map_or(0, |_| grant.time_ms);
        core.table.note_reached(reached_ms.max(shown_ms));
        Some(grant)
    }
}
