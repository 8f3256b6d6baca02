//! What the host can ask of the engine.

use super::Engine;
use crate::engine::authority::Authority;
use crate::engine::background::upkeep;
use crate::engine::catalog::names::Names;
use crate::engine::catalog::snapshot::Snapshot;
use crate::engine::context::Context;
use crate::engine::counters;
use crate::engine::inspect::report::Report;
use crate::engine::inspect::views::Views;
use crate::engine::model::settings::Settings;
use crate::engine::ports::driver::Driver;
use crate::stored::message::Announcement;
use crate::stored::persistent_state::ListedKeys;

impl Engine {
    #[inline]
    pub fn authority(&self) -> &Authority {
        &self.authority
    }

    #[inline]
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The patterns that CONFIG GET shows in `incr-prefixes` and `incr-keys`. A pattern that has just been removed is
    /// not among them, although its keys stay listed for a while.
    pub fn patterns_set(&self) -> &ListedKeys {
        self.patterns.set()
    }

    /// Whether more generators are about to come from the table.
    pub fn is_reading_table(&mut self, driver: &mut dyn Driver) -> bool {
        let mut cx = Context::new(&self.settings, &mut self.authority, driver);
        self.ledger.has_unread_table(&cx) && cx.is_store_usable()
    }

    /// Whether more generators or remembered keys are about to come from a walk over the keys.
    pub fn is_walking_keys(&mut self, driver: &mut dyn Driver) -> bool {
        let mut cx = Context::new(&self.settings, &mut self.authority, driver);
        self.ledger.key_search.is_walking() && cx.is_store_usable() && !cx.driver.is_paused()
    }

    /// If there is any generator, the host has to report every key that RENAME and similar commands write, listed or
    /// not.
    pub fn has_generators(&self) -> bool {
        self.data.records.names().totals().generators > 0
    }

    /// The header for an RDB. `None` while there is no generator and no remembered number.
    pub fn snapshot_header(&self) -> Option<Announcement> {
        let has_records = self.data.records.names().totals().in_use() > 0;
        has_records.then(|| self.authority.announcement(&self.settings))
    }

    pub fn snapshot(&mut self) -> (&mut Snapshot, &Names) {
        (&mut self.snapshot, self.data.records.names())
    }

    pub fn views<'a>(&'a mut self, driver: &'a mut dyn Driver) -> Views<'a> {
        Views {
            data: &mut self.data,
            cx: Context::new(&self.settings, &mut self.authority, driver),
        }
    }

    pub fn report(&mut self, driver: &mut dyn Driver) -> Report {
        let cx = &mut Context::new(&self.settings, &mut self.authority, driver);
        let (failover, forecast) = self
            .replicas
            .forecast(self.ledger.authority_inputs(&self.data), cx);
        let names = self.data.records.names_mut();
        self.survey.ask(names, cx);
        let found = self.survey.found();
        let lowerings = &self.data.strings.lowerings;
        let totals = names.totals();
        let left_out = &self.data.seen_numbers.left_out;
        if !left_out.is_empty() {
            // No event tells of a higher `maxmemory`, so INFO makes the key search check whether there is room again.
            cx.driver.ask_for_turn();
        }
        Report {
            ids_issued: names.ids_issued(),
            blocked_calls: self.blocked_calls,
            inline_waits: self.inline_waits.count(),
            timeouts: self.timeouts,
            reservations: self.ledger.writes.ranges_won(),
            counters_lowered: lowerings.total(),
            generators: totals.generators,
            remembered_keys: totals.remembered,
            dropped_names: names.len() - totals.in_use(),
            is_finding_keys: self.ledger.key_search.is_running() && !cx.settings.listed.is_empty(),
            patterns_over_limit: left_out.keys().cloned().collect(),
            generators_near_end: self.survey.generators_near_end(names, cx),
            name_bytes: names.bytes(),
            generators_in_conflict: totals.in_conflict,
            suspects: counters::suspects(&found.gone, lowerings, cx),
            patterns_added: self.patterns.added().clone(),
            waiting_calls: self.ledger.writes.calls.len(),
            max_clock_lead_ms: (names.reached_ms() - cx.now.wall_ms).max(0),
            count_lag_ms: upkeep::count_lag(names, cx).as_millis(),
            failover,
            forecast,
            is_node_id_used_elsewhere: cx.authority.is_node_id_used_elsewhere(cx.settings),
            access: cx.authority.access(),
            is_refilling: self.ledger.is_refilling(cx),
            is_refilling_file: cx.authority.is_file_incomplete(cx.driver.file().progress()),
        }
    }
}
