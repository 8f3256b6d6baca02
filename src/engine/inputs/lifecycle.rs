//! The start and the stop of the engine.

use std::time::Duration;

use super::{Engine, LONG_TIMEOUT, Saved, ServerEvent};
use crate::engine::authority::Authority;
use crate::engine::background::adopted::AdoptedStrings;
use crate::engine::background::inline_waits::InlineWaits;
use crate::engine::background::key_search;
use crate::engine::background::ledger_work::LedgerWork;
use crate::engine::background::replicas::Replicas;
use crate::engine::background::survey::Survey;
use crate::engine::background::upkeep::Upkeep;
use crate::engine::catalog::records::Records;
use crate::engine::catalog::recovery::Recovery;
use crate::engine::catalog::snapshot::Snapshot;
use crate::engine::context::Context;
use crate::engine::counters::{Patterns, RemovedPatterns, SeenNumbers, Strings};
use crate::engine::dataset::Dataset;
use crate::engine::issue::fast_path::HotGenerations;
use crate::engine::issue::writes::LedgerWrites;
use crate::engine::model::settings::Settings;
use crate::engine::ports::driver::Driver;
use crate::engine::ports::store::{Awaited, StoreKind};

/// How long a shutdown waits for the table while it releases unused IDs.
const STOP_TIMEOUT: Duration = Duration::from_secs(2);

/// The server's role at the time when the module is loaded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StartRole {
    Primary,
    Replica,
}

impl Engine {
    /// `configured` is the store that the settings name as the ledger.
    pub fn start(
        saved: Saved,
        settings: Settings,
        configured: StoreKind,
        role: StartRole,
        driver: &mut dyn Driver,
    ) -> Self {
        let mut engine = Self {
            patterns: Patterns::start(&settings.listed, &saved.persistent.listed, driver),
            settings,
            authority: Authority::start(saved.persistent, saved.is_copy, configured, driver),
            data: Dataset {
                records: Records::of(saved.names, saved.hashed_tombstones),
                strings: Strings::default(),
                seen_numbers: SeenNumbers::default(),
            },
            ledger: LedgerWork::of(LedgerWrites::after(driver.file().progress().last_write)),
            inline_waits: InlineWaits::default(),
            adopted_strings: AdoptedStrings::default(),
            upkeep: Upkeep::default(),
            replicas: Replicas::default(),
            recovery: Recovery::new(driver.random()),
            hot_generations: HotGenerations::default(),
            snapshot: Snapshot::default(),
            survey: Survey::default(),
            blocked_calls: 0,
            timeouts: 0,
        };
        engine.survey.start_over();
        // After MODULE LOAD, the keys are there already.
        engine.adopted_strings.start_after_load();
        engine.reconcile_patterns(RemovedPatterns::Keep, driver);
        engine.search_listed_keys();
        // No event tells of the role or the replicas that the server had before the module was loaded.
        if role == StartRole::Replica {
            engine.handle(ServerEvent::Demoted, driver);
        } else if driver.replication().replicas > 0 {
            engine.handle(ServerEvent::ReplicaOnline, driver);
        }
        driver.ask_for_turn();
        engine
    }

    /// Writes the seen numbers that are still pending. Runs before [`Self::stop`], while the driver can still look at
    /// keys.
    pub fn remember_last_numbers(&mut self, driver: &mut dyn Driver) {
        self.authority.stop();
        let cx = &mut Context::new(&self.settings, &mut self.authority, driver);
        key_search::write_seen_numbers(Duration::MAX, usize::MAX, &mut self.data, cx);
    }

    /// Gives the ledger the counts and releases the unused IDs, so that the next start leaves no gap.
    pub fn stop(&mut self, driver: &mut dyn Driver) {
        self.authority.stop();
        let cx = &mut Context::new(&self.settings, &mut self.authority, driver);
        let Self { ledger, data, .. } = self;
        ledger.refuse_waiting_calls(cx);
        if !cx.authority.is_replica() {
            ledger.start_release(data, cx);
        }
        let deadline = cx.now.steady + STOP_TIMEOUT;
        loop {
            let has_more = ledger.step(Awaited::Anything, data, cx);
            cx.read_clock();
            let timeout = if cx.authority.uses_table() {
                deadline.saturating_sub(cx.now.steady)
            } else {
                LONG_TIMEOUT
            };
            let has_updates = ledger.has_updates(data, cx) && cx.can_write_ledger();
            let goes_on = (ledger.release.is_running(&ledger.writes) || has_updates)
                && !timeout.is_zero()
                && (has_more || ledger.wait_for_event(Awaited::Anything, timeout, data, cx));
            if !goes_on {
                break;
            }
        }
        if !ledger.review_authority_and_sync(LONG_TIMEOUT, data, cx) {
            cx.driver.warn(
                "the ledger file could not be written at shutdown. No ID will repeat, but the next start may leave a \
                 gap in the IDs, as after a crash. Check the ledger's disk",
            );
        }
    }
}
