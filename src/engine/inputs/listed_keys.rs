//! The server's own commands on served keys.

use super::Engine;
use crate::engine::background::key_search;
use crate::engine::context::Context;
use crate::engine::counters::{Counters, Write};
use crate::engine::ports::driver::Driver;
use crate::id::error::Result;
use crate::stored::name::Name;

impl Engine {
    pub fn counters<'a>(&'a mut self, driver: &'a mut dyn Driver) -> Counters<'a> {
        Counters {
            records: &mut self.data.records,
            strings: &mut self.data.strings,
            sightings: &mut self.data.sightings,
            cx: Context::new(&self.settings, &mut self.right, driver),
        }
    }

    /// The command has run. An error takes the place of its reply.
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
        let cx = &mut Context::new(&self.settings, &mut self.right, driver);
        if let Some(generator) = self.data.records.find(name, cx)
            && generator.has_range()
        {
            self.ledger.claims.claim_ahead_if_low(name, generator, cx);
        }
        result
    }

    /// A client that was held before its command has had its reply, so the name's next call may run.
    pub fn end_held_write(&mut self, name: &Name, driver: &mut dyn Driver) {
        let claims = &mut self.ledger.claims;
        claims.calls.note_written(name);
        if claims.calls.has_any_for(name) && !driver.is_paused() {
            driver.ask_for_turn();
            let cx = &mut Context::new(&self.settings, &mut self.right, driver);
            claims.serve(name, &mut self.data, cx);
            claims.release_replies(cx);
        }
    }

    /// A transaction is about to wait for the ledger, and has queued these further increments, each with its amount.
    /// Their claims go out now, so that all of them share one write.
    pub fn claim_in_advance(&mut self, increments: &[(Name, u64)], driver: &mut dyn Driver) {
        let cx = &mut Context::new(&self.settings, &mut self.right, driver);
        if cx.right.has_right() && cx.is_store_usable() && cx.may_reserve() {
            for (name, ids) in increments {
                self.ledger
                    .claims
                    .claim_in_advance(name, *ids, &mut self.data, cx);
            }
        }
    }

    /// Any other command may have written these keys, such as MSET or RENAME.
    pub fn look_at_keys(&mut self, names: impl Iterator<Item = Name>, driver: &mut dyn Driver) {
        let cx = &mut Context::new(&self.settings, &mut self.right, driver);
        if cx.right.may_replicate() {
            names.for_each(|name| key_search::look_at(&name, &mut self.data, cx));
        }
    }

    pub(super) fn search_listed_keys(&mut self) {
        if !(self.settings.served.is_empty() || self.right.is_replica()) {
            self.ledger.key_search.ask_for_walk();
        }
    }

    /// A primary stops serving what its settings no longer name, if that `is_left`.
    pub(super) fn settle_patterns(&mut self, is_left: bool, driver: &mut dyn Driver) {
        let Self {
            settings, right, ..
        } = self;
        if self.patterns.settle(is_left, settings, right, driver) {
            let cx = &mut Context::new(settings, right, driver);
            self.ledger.settle(&self.data, cx);
            cx.driver.file().submit(true);
        }
    }
}
