//! Changes of the settings while the server runs.

use super::Engine;
use crate::engine::context::Context;
use crate::engine::counters::RemovedPatterns;
use crate::engine::model::settings::Settings;
use crate::engine::ports::driver::Driver;
use crate::engine::ports::store::{Move, StoreKind};

impl Engine {
    pub fn configure(&mut self, settings: Settings, driver: &mut dyn Driver) {
        if *self.patterns.set() != settings.listed {
            self.data.strings.start_walk();
        }
        // A pattern has been removed, so its strings are about to be raised one last time. Other primaries may have
        // issued higher numbers for those keys, so the table is read again first.
        if !self.patterns.set().without(&settings.listed).is_empty() {
            self.ledger.refill_table();
        }
        let has_added = !settings.listed.without(self.patterns.set()).is_empty();
        self.patterns.change(&settings.listed);
        self.settings = settings;
        self.reconcile_patterns(RemovedPatterns::Keep, driver);
        if has_added {
            self.search_listed_keys();
        }
        driver.ask_for_turn();
    }

    /// CONFIG SET has changed the URL from `old_url`, and the settings name `configured` as the ledger. Returns the
    /// move that has to come first, if there is one. The caller hands the new URL and the move to the database's
    /// thread, and then calls [`Self::finish_url_change`].
    pub fn change_url(
        &mut self,
        old_url: Option<&str>,
        configured: StoreKind,
        driver: &mut dyn Driver,
    ) -> Option<Move> {
        self.authority.change_url(old_url, configured, driver)
    }

    /// Syncs the note of a move before CONFIG SET replies. A CONFIG REWRITE may follow at once, and without the note, a
    /// crash would then leave no trace of the old URL.
    pub fn finish_url_change(&mut self, driver: &mut dyn Driver) {
        driver.ask_for_turn();
        let cx = &mut Context::new(&self.settings, &mut self.authority, driver);
        self.ledger.review_authority(&self.data, cx);
        if cx.authority.is_moving() {
            cx.driver.file().sync(cx.settings.timeout);
        }
    }
}
