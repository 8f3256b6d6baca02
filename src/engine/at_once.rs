//! The fast path: IDs that are confirmed, while no reservation is due. It needs no driver and allocates
//! nothing. A replica never has a confirmed reserve, so it needs no check.

use super::Engine;
use super::generator::{Generator, Issued, Request};
use super::table::{Entry, KeyValue, NameIndex};
use crate::id::definition::Definition;
use crate::stored::name::NameRef;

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
        let epoch = self.core.key_checks.epoch(now_ms);
        self.take_at_once(
            name,
            request,
            now_ms,
            #[inline(always)]
            |index, entry| {
                if entry.key_seen_in != epoch {
                    if !matches!(key_value(), Some(KeyValue::Bound(own)) if own == index) {
                        return false;
                    }
                    entry.key_seen_in = epoch;
                }
                true
            },
            #[inline(always)]
            |generator, issued| send(&generator.record().states[0].definition, issued),
        )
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
        self.take_at_once(
            name,
            request,
            now_ms,
            |_, entry| entry.generator.last_number() == Some(held),
            #[inline(always)]
            |generator, issued| {
                generator.note_held(held + request.ids as i64);
                send(&generator.record().states[0].definition, issued)
            },
        )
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

    #[inline(always)]
    fn take_at_once(
        &mut self,
        name: NameRef,
        request: &Request,
        now_ms: i64,
        is_key_right: impl FnOnce(NameIndex, &mut Entry) -> bool,
        send: impl FnOnce(&mut Generator, &Issued),
    ) -> bool {
        let (clock, core, streak) = (self.core.clock_at(now_ms), &mut self.core, &mut self.streak);
        let Some(index) = streak.find(&core.table, name) else {
            return false;
        };
        let (entry, horizon) = (core.table.entry_mut(index), &core.settings.horizon);
        if !is_key_right(index, entry) {
            return false;
        }
        let (generator, mut reached_ms) = (&mut entry.generator, 0);
        let grant = match streak.next_grant(generator.position(), request, now_ms) {
            Some(grant) => grant,
            None => {
                generator.refresh(&core.term, horizon, now_ms);
                let Ok(grant) = generator.plan(request, clock) else {
                    return false;
                };
                let is_free = |end| {
                    generator.is_confirmed(end) && !generator.is_running_low(end, horizon, now_ms)
                };
                if !is_free(grant.end) || core.calls.has_any_for(&entry.name) {
                    return false;
                }
                let state = &generator.record().states[0];
                streak.plan(&state.definition, grant, request, now_ms, is_free);
                let shown_ms = (state.definition.limits().lifetime).map_or(0, |_| grant.time_ms);
                reached_ms = state.reached_ms(grant.end).max(shown_ms);
                grant
            }
        };
        let issued = generator.take(grant, &core.term);
        generator.count(&issued);
        send(generator, &issued);
        core.table.note_reached(reached_ms);
        core.stats.ids_issued = core.stats.ids_issued.wrapping_add(issued.ids);
        true
    }
}
