//! The server's own commands on listed keys.

use super::Engine;
use crate::engine::background::key_search;
use crate::engine::context::Context;
use crate::engine::counters::{Counters, RemovedPatterns, Write};
use crate::engine::ports::driver::Driver;
use crate::engine::ports::store::Urgency;
use crate::id::error::Result;
use crate::stored::name::Name;

impl Engine {
    pub fn counters<'a>(&'a mut self, driver: &'a mut dyn Driver) -> Counters<'a> {
        Counters {
            records: &mut self.data.records,
            strings: &mut self.data.strings,
            seen_numbers: &mut self.data.seen_numbers,
            cx: Context::new(&self.settings, &mut self.authority, driver),
        }
    }

    /// The server's own command has run. An error from here replaces that command's reply.
    pub fn end_write(
        &mut self,
        name: &Name,
        write: Option<Write>,
        driver: &mut dyn Driver,
    ) -> Result<()> {
        let result = self.counters(driver).end_write(name, write);
        if !self.data.records.names().summary_of(name).is_live() {
            return result;
        }
        let cx = &mut Context::new(&self.settings, &mut self.authority, driver);
        if let Some(generator) = self.data.records.find(name, cx)
            && generator.has_range()
        {
            self.ledger.writes.reserve_ahead_if_low(name, generator, cx);
        }
        result
    }

    /// A client that was blocked before its command has had its reply, so the next call for the same key may run.
    pub fn end_blocked_write(&mut self, name: &Name, driver: &mut dyn Driver) {
        let writes = &mut self.ledger.writes;
        writes.calls.note_written(name);
        if writes.calls.has_any_for(name) && !driver.is_paused() {
            driver.ask_for_turn();
            let cx = &mut Context::new(&self.settings, &mut self.authority, driver);
            writes.run_calls(name, &mut self.data, cx);
            writes.unblock_answered(cx);
        }
    }

    /// A transaction is about to wait for the ledger, and has queued these further increments, each with its amount.
    /// Their reservations go out now, so that they all share one write to the ledger.
    pub fn reserve_in_advance(&mut self, increments: &[(Name, u64)], driver: &mut dyn Driver) {
        let cx = &mut Context::new(&self.settings, &mut self.authority, driver);
        if cx.authority.has_authority() && cx.is_store_usable() && cx.is_break_over() {
            for (name, ids) in increments {
                self.ledger
                    .writes
                    .reserve_in_advance(name, *ids, &mut self.data, cx);
            }
        }
    }

    /// Looks at keys that some other command, such as MSET or RENAME, may have written.
    pub fn look_at_keys(&mut self, names: impl Iterator<Item = Name>, driver: &mut dyn Driver) {
        let cx = &mut Context::new(&self.settings, &mut self.authority, driver);
        if cx.authority.may_replicate() {
            names.for_each(|name| key_search::look_at(&name, &mut self.data, cx));
        }
    }

    pub(super) fn search_listed_keys(&mut self) {
        if !(self.settings.listed.is_empty() || self.authority.is_replica()) {
            self.ledger.key_search.ask_for_walk();
        }
    }

    /// Brings the patterns in the settings and those in the persistent state in step, and saves any change.
    pub(super) fn reconcile_patterns(&mut self, removed: RemovedPatterns, driver: &mut dyn Driver) {
        let Self {
            settings,
            authority,
            ..
        } = self;
        if self
            .patterns
            .reconcile(removed, settings, authority, driver)
        {
            let cx = &mut Context::new(settings, authority, driver);
            self.ledger.review_authority(&self.data, cx);
            cx.driver.file().submit(Urgency::Awaited);
        }
    }
}
