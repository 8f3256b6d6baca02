//! IDs of a range that has been won, while no claim is due. It needs no driver.

use super::calls::WaitingCalls;
use super::generator::{Generator, Issued, Request};
use super::key::KeyValue;
use super::names::{Entry, KeyChecks, Names};
use super::right::Right;
use super::settings::Settings;
use crate::id::definition::Definition;
use crate::stored::name::NameRef;

pub struct FastPath<'a> {
    pub(super) names: &'a mut Names,
    pub(super) key_checks: &'a mut KeyChecks,
    pub(super) ids_issued: &'a mut u64,
    pub(super) calls: &'a WaitingCalls,
    pub(super) right: &'a Right,
    pub(super) settings: &'a Settings,
}

impl FastPath<'_> {
    /// Passes the IDs to `send`; `false` if the command has to make a call.
    #[inline(always)]
    pub fn issue(
        self,
        name: NameRef,
        request: &Request,
        now_ms: i64,
        key_value: impl FnOnce() -> Option<KeyValue>,
        send: impl FnOnce(&Definition, &Issued),
    ) -> bool {
        let epoch = self.key_checks.epoch(now_ms);
        self.take(
            name,
            request,
            now_ms,
            #[inline(always)]
            |entry| {
                if entry.key_seen_in != epoch && key_value().is_some_and(|it| it.home() == name) {
                    entry.key_seen_in = epoch;
                }
                entry.key_seen_in == epoch
            },
            #[inline(always)]
            |generator, issued| send(&generator.record().states[0].definition, issued),
        )
    }

    /// The same for a served key whose string is `held`. `send` also writes the string.
    #[inline(always)]
    pub fn count(
        self,
        name: NameRef,
        held: i64,
        request: &Request,
        now_ms: i64,
        send: impl FnOnce(&Definition, &Issued),
    ) -> bool {
        self.take(
            name,
            request,
            now_ms,
            |entry| entry.generator.last_number() == Some(held),
            #[inline(always)]
            |generator, issued| {
                generator.note_string(held + request.ids as i64);
                send(&generator.record().states[0].definition, issued)
            },
        )
    }

    /// Makes the name's next call look at its key.
    pub fn forget_key(self, name: NameRef) {
        self.names.forget_key(name);
    }

    /// Whether the words after AS that have this hash are known to be the definition of the name's generator.
    #[inline]
    pub fn has_accepted(&self, name: NameRef, words: u64) -> bool {
        (self.names.find(name))
            .is_some_and(|it| self.names.entry(it).generator.accepted_words == words)
    }

    /// Remembers the words, if what they have been `parsed` to is that definition.
    pub fn accept(self, name: NameRef, words: u64, parsed: &Definition) {
        if let Some(index) = self.names.find(name)
            && (self.names.record(index).sole())
                .is_ok_and(|it| it.definition.has_had(parsed.layout()))
        {
            self.names.entry_mut(index).generator.accepted_words = words;
        }
    }

    #[inline(always)]
    fn take(
        self,
        name: NameRef,
        request: &Request,
        now_ms: i64,
        is_key_right: impl FnOnce(&mut Entry) -> bool,
        send: impl FnOnce(&mut Generator, &Issued),
    ) -> bool {
        let Some(index) = self.names.find(name) else {
            return false;
        };
        let (entry, horizon) = (self.names.entry_mut(index), &self.settings.horizon);
        entry.generator.refresh(self.right.term(), horizon, now_ms);
        if !is_key_right(entry) || self.calls.has_any_for(&entry.name) {
            return false;
        }
        let generator = &mut entry.generator;
        let Ok(grant) = generator.plan(request, self.right.clock_at(now_ms)) else {
            return false;
        };
        let definition = &generator.record().states[0].definition;
        if !generator.has_won(grant.end)
            || generator.is_running_low(grant.end, horizon, now_ms)
            || !self.right.may_use_range(request, definition, self.settings)
        {
            return false;
        }
        let issued = generator.take(grant);
        generator.count(&issued);
        send(generator, &issued);
        let reached_ms = generator.reached_ms();
        self.names.note_reached(reached_ms);
        self.names.note_use(index);
        *self.ids_issued = self.ids_issued.wrapping_add(issued.ids);
        true
    }
}
