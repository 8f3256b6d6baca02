//! What happens to the server: records arrive, data is loaded, or its role changes.

use super::{Engine, LONG_TIMEOUT, ServerEvent};
use crate::engine::authority::{Access, FailoverRequest};
use crate::engine::catalog::arrivals::Arrivals;
use crate::engine::catalog::records::LoadSource;
use crate::engine::context::Context;
use crate::engine::counters::{RemovedPatterns, SeenNumbers};
use crate::engine::ports::driver::Driver;

impl Engine {
    /// Runs `input`, which hands over records or evidence from an RDB, an AOF, the replication stream or RESTORE.
    pub fn with_arrivals<R>(
        &mut self,
        driver: &mut dyn Driver,
        input: impl FnOnce(&mut Arrivals) -> R,
    ) -> R {
        let mut arrivals = Arrivals {
            records: &mut self.data.records,
            cx: Context::new(&self.settings, &mut self.authority, driver),
        };
        let result = input(&mut arrivals);
        let Arrivals { records, mut cx } = arrivals;
        if records.loading_from().is_some() {
            return result;
        }
        cx.driver.ask_for_turn();
        if !(cx.authority.is_replica() || cx.authority.uses_table()) {
            self.inline_waits.note_arrival();
            // One sync at the end of the turn covers all of the turn's records, unless a reply could leave before that
            // sync.
            if cx.driver.may_reply_at_once() {
                self.inline_waits.sync_arrivals(&mut cx);
            }
        }
        result
    }

    pub fn handle(&mut self, event: ServerEvent, driver: &mut dyn Driver) {
        driver.ask_for_turn();
        self.reconcile_patterns(RemovedPatterns::Keep, driver);
        match event {
            ServerEvent::Demoted => self.handle_demotion(driver),
            ServerEvent::Promoted(request) => self.handle_promotion(request, driver),
            ServerEvent::ReplicaOnline => {
                self.replicas
                    .note_attached(self.data.records.names(), &self.authority, driver)
            }
            ServerEvent::LoadBegan(source) => {
                // A full sync voids the replica's proof for a hand-over. A load from its own disk, as by DEBUG RELOAD,
                // does not, because the replica misses no record.
                if source == LoadSource::Primary {
                    self.authority.hand_over().void();
                }
                self.data.records.begin_load(source);
            }
            ServerEvent::LoadEnded => self.end_load(driver),
            ServerEvent::LoadFailed => {
                self.authority.hand_over().void();
                self.end_load(driver);
            }
            ServerEvent::KeysFlushed => self.hot_generations.begin_next(),
            ServerEvent::KeysMoved => {
                self.hot_generations.begin_next();
                self.search_listed_keys();
                if self.has_generators() && !self.authority.is_replica() {
                    self.ledger.key_search.ask_for_walk();
                }
            }
        }
    }

    fn handle_demotion(&mut self, driver: &mut dyn Driver) {
        let access = self.authority.access();
        let was_replica = self.authority.is_replica();
        self.authority.note_demotion(driver.now());
        if was_replica {
            return;
        }
        let cx = &mut Context::new(&self.settings, &mut self.authority, driver);
        let Self { ledger, data, .. } = self;
        ledger.refuse_waiting_calls(cx);
        ledger.writes.drop_background_writes();
        // The new primary walks over the keys itself.
        ledger.key_search.stop();
        data.seen_numbers = SeenNumbers::default();
        let has_offered_file = self.replicas.take_file_offer();
        let may_hand_over = if let Access::Table(_) = access {
            ledger.review_authority(data, cx);
            ledger.start_release(data, cx);
            false
        } else {
            ledger.review_authority_and_sync(cx.settings.timeout, data, cx)
                && access == Access::File
        };
        // The target of a FAILOVER is about to issue IDs from its own file. That would repeat IDs if this server has
        // switched to a table since its last announcement. It would also repeat IDs if this server crashed before its
        // file had noted the demotion, and came back as a primary.
        if has_offered_file && !may_hand_over {
            cx.driver.warn(
                "any running FAILOVER is aborted, because the new primary could repeat IDs. Either this server has \
                 just changed its ledger, or it could not write to its ledger file that it has become a replica. Run \
                 IDGEN.DOCTOR before you try again",
            );
            cx.driver.abort_failover();
        }
    }

    fn handle_promotion(&mut self, request: Option<FailoverRequest>, driver: &mut dyn Driver) {
        let is_planned = request.is_some();
        self.authority.note_promotion(request, driver);
        self.reconcile_patterns(RemovedPatterns::Keep, driver);
        self.search_listed_keys();
        self.adopted_strings.start_after_promotion();
        let cx = &mut Context::new(&self.settings, &mut self.authority, driver);
        let Self { ledger, data, .. } = self;
        if is_planned && cx.authority.has_url() && !cx.settings.listed.is_empty() {
            ledger.wait_for_old_primary(cx);
        }
        ledger.release.stop(&mut ledger.writes);
        data.strings.start_walk();
        ledger.review_authority(data, cx);
        // With no table, a later IDGEN.RESUME has only this file to go on from. So the records that came from the old
        // primary must be on disk.
        if !cx.authority.has_url() {
            cx.driver.file().sync(cx.settings.timeout);
        }
    }

    fn end_load(&mut self, driver: &mut dyn Driver) {
        self.search_listed_keys();
        self.adopted_strings.start_after_load();
        let cx = &mut Context::new(&self.settings, &mut self.authority, driver);
        let Self { ledger, data, .. } = self;
        if cx.authority.must_check_file() {
            let has_unknown = data.records.has_loaded_unknown_generators();
            cx.authority.note_checked(has_unknown, cx.driver);
        }
        // The evidence for a doubt goes to the file before the loaded records do. After a crash in between, a file with
        // only the records would seem to have known those generators all along.
        ledger.review_authority(data, cx);
        data.records.end_load(cx.driver);
        data.strings.start_walk();
        self.hot_generations.begin_next();
        self.survey.start_over();
        self.replicas.forget_announced();
        ledger.review_authority_and_sync(LONG_TIMEOUT, data, cx);
    }
}
