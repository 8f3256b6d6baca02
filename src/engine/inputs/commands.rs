//! The module's own commands, as clients send them.

use super::Engine;
use crate::engine::authority::Access;
use crate::engine::background::{resume, upkeep};
use crate::engine::catalog::recovery;
use crate::engine::context::Context;
use crate::engine::issue::fast_path::FastPath;
use crate::engine::model::call::{Answer, Call, PendingIds, WaitMode};
use crate::engine::ports::driver::Driver;
use crate::id::error::Result;
use crate::stored::recovery::RecordPage;

impl Engine {
    #[inline(always)]
    pub fn fast_path(&mut self) -> FastPath<'_> {
        FastPath {
            names: self.data.records.names_mut(),
            hot_generations: &mut self.hot_generations,
            calls: &self.ledger.writes.calls,
            authority: &self.authority,
            settings: &self.settings,
        }
    }

    /// Runs a command that writes. Returns `None` if the client has been blocked, and gets its reply through
    /// [`Driver::unblock`].
    pub fn call(&mut self, call: Call, driver: &mut dyn Driver) -> Option<Result<Answer>> {
        if let Err(error) = self.authority.check_is_primary() {
            return Some(Err(error));
        }
        driver.ask_for_turn();
        let cx = &mut Context::new(&self.settings, &mut self.authority, driver);
        let Self { ledger, data, .. } = self;
        upkeep::set_clock(data.records.names_mut(), cx.now.steady);
        if cx.authority.access() == Access::Pending {
            ledger.review_authority(data, cx);
        }
        let wait_mode = call.wait_mode;
        let id = ledger.writes.add_call(call, data, cx);
        if ledger.writes.calls.is_waiting(id) {
            if wait_mode == WaitMode::BlockClient && cx.driver.block(id) {
                self.blocked_calls += 1;
            } else {
                self.inline_waits.wait_for_call(id, ledger, data, cx);
            }
        }
        let reply = ledger.writes.calls.take_reply(id);
        ledger.writes.unblock_answered(cx);
        reply
    }

    /// Counts IDs when they are sent, so that IDs are not counted if their blocked client has disconnected.
    pub fn note_sent(&mut self, ids: &PendingIds) {
        let names = self.data.records.names_mut();
        let generator = &mut names.decode(ids.index).generator;
        // The generator may have been dropped and created again while the reply waited. The new one must not count
        // these IDs.
        let is_theirs = |incarnation| Some(incarnation) == ids.incarnation;
        if generator.record().incarnations().any(is_theirs) {
            generator.add_to_daily_counts(&ids.issued);
        }
        names.note_use(ids.index);
        names.note_issued(ids.issued.ids);
    }

    /// IDGEN.RESUME. Returns `None` if the client has been blocked.
    pub fn resume(
        &mut self,
        skip: u64,
        wait_mode: WaitMode,
        driver: &mut dyn Driver,
    ) -> Option<Result<Answer>> {
        if let Err(error) = self.authority.check_is_primary() {
            return Some(Err(error));
        }
        driver.ask_for_turn();
        let cx = &mut Context::new(&self.settings, &mut self.authority, driver);
        let Self { ledger, data, .. } = self;
        ledger.review_authority(data, cx);
        if cx.authority.has_authority() && !ledger.resume.is_under_way() {
            return Some(resume::reply_without_doubt(cx));
        }
        if let Err(error) = ledger.resume.ask(skip, cx) {
            return Some(Err(error));
        }
        let id = ledger.writes.calls.next_id();
        if wait_mode == WaitMode::BlockClient && cx.driver.block(id) {
            ledger.resume.add_caller(id);
            return None;
        }
        self.inline_waits.wait_for_resume(ledger, data, cx);
        Some(ledger.resume.reply_now(cx))
    }

    /// IDGEN.RECORDS.
    pub fn record_page(&self, start: usize) -> RecordPage {
        self.recovery
            .page(start, &self.data.records, &self.authority)
    }

    /// IDGEN.RECOVER with CHECK.
    pub fn check_recovery(&self, page: &RecordPage) -> Result<()> {
        recovery::check_sender(&page.sender, &self.authority)
    }

    /// IDGEN.RECOVER. The last page ends the doubt, as [`Self::resume`] does. Returns `None` if the client has been
    /// blocked.
    pub fn recover(
        &mut self,
        page: &RecordPage,
        wait_mode: WaitMode,
        driver: &mut dyn Driver,
    ) -> Option<Result<Answer>> {
        driver.ask_for_turn();
        let cx = &mut Context::new(&self.settings, &mut self.authority, driver);
        self.ledger.review_authority(&self.data, cx);
        if let Err(error) = self.recovery.merge(page, &mut self.data.records, cx) {
            return Some(Err(error));
        }
        if page.is_last {
            return self.resume(0, wait_mode, driver);
        }
        Some(Ok(Answer::Ok))
    }
}
