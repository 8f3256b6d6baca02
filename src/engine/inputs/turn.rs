//! The work at the end of a turn, which is one pass of the server's event loop.

use std::time::Duration;

use super::Engine;
use crate::engine::background::ledger_work::LedgerWork;
use crate::engine::background::survey::GoneKeys;
use crate::engine::background::upkeep;
use crate::engine::context::{Context, WALK_PAUSE};
use crate::engine::counters::RemovedPatterns;
use crate::engine::dataset::Dataset;
use crate::engine::ports::driver::Driver;
use crate::engine::ports::store::Awaited;
use crate::stored::name::Name;

/// How often work is tried again while writes are paused.
const PAUSE_POLL: Duration = Duration::from_millis(10);

impl Engine {
    /// Does what is due, and returns the time at which to call again.
    pub fn work(&mut self, driver: &mut dyn Driver) -> Option<Duration> {
        let cx = &mut Context::new(&self.settings, &mut self.authority, driver);
        let Self { ledger, data, .. } = self;
        data.strings.forget_atomic_reads();
        ledger.writes.calls.forget_writes();
        ledger.writes.unblock_answered(cx);
        self.inline_waits.sync_arrivals(cx);
        let now = cx.now.steady;
        upkeep::set_clock(data.records.names_mut(), now);
        if cx.driver.is_paused() || data.records.loading_from().is_some() {
            ledger.writes.submit(cx);
            return Some(now + PAUSE_POLL);
        }
        self.replicas.note_announcements(cx);
        let mut has_more = self.adopted_strings.step(data, cx);
        let next_search = ledger.search_keys(data, cx);
        // If RENAME has moved a generator, its new record must be on disk before the reply to the RENAME leaves.
        if data.records.has_unpublished_copies() {
            self.inline_waits.note_arrival();
            self.inline_waits.sync_arrivals(cx);
        }
        has_more |= data.records.publish_copies(cx);
        let names = data.records.names_mut();
        self.survey.step(GoneKeys::Count, names, cx);
        self.upkeep.step(names, &mut ledger.writes, cx);
        has_more |= ledger.step(Awaited::Anything, data, cx);
        has_more |= self.step_strings(driver);

        // `step_strings` may have changed the settings.
        let cx = &mut Context::new(&self.settings, &mut self.authority, driver);
        let records = &mut self.data.records;
        has_more |= records.apply_some_hashed_tombstones(cx);
        let next_steps = [
            has_more.then_some(now + WALK_PAUSE),
            self.replicas.send(records.names(), cx),
            self.upkeep.next_step(records.names(), cx.authority),
            self.survey.next_step(now),
            self.ledger.next_step(),
            next_search,
        ];
        self.ledger.writes.unblock_answered(cx);
        next_steps.into_iter().flatten().min()
    }

    /// Raises the strings of listed keys that are behind their generators. Returns whether there is more to do at once.
    fn step_strings(&mut self, driver: &mut dyn Driver) -> bool {
        let cx = &mut Context::new(&self.settings, &mut self.authority, driver);
        let Dataset {
            records, strings, ..
        } = &mut self.data;
        let mut has_more = strings.raise_moved(records, cx);
        if self.ledger.has_unread_table(cx) {
            strings.start_walk();
            return has_more;
        }
        has_more |= strings.step(self.patterns.set(), records, cx);
        let is_leaving = |name: &Name| cx.settings.leaving.contains(name.parts().1);
        let is_awaited = self.ledger.writes.calls.names().any(is_leaving);
        let removed = if cx.authority.has_authority() && !has_more && !is_awaited {
            RemovedPatterns::Forget
        } else {
            RemovedPatterns::Keep
        };
        self.reconcile_patterns(removed, driver);
        has_more
    }

    /// Refuses the calls that have waited too long, and returns the next deadline. This is separate from
    /// [`Self::work`], so that a panic there cannot keep a client waiting forever.
    pub fn time_out(&mut self, driver: &mut dyn Driver) -> Option<Duration> {
        let cx = &mut Context::new(&self.settings, &mut self.authority, driver);
        let LedgerWork { writes, resume, .. } = &mut self.ledger;
        while let Some((id, deadline)) = writes.calls.oldest()
            && deadline <= cx.now.steady
        {
            writes.give_up(id, cx.unconfirmed());
            self.timeouts += 1;
        }
        resume.time_out(cx);
        writes.unblock_answered(cx);
        let next_call = writes.calls.oldest().map(|(_, deadline)| deadline);
        next_call.into_iter().chain(resume.deadline()).min()
    }

    #[inline(always)]
    pub fn begin_next_turn(&mut self) {
        self.inline_waits.begin_turn();
    }
}
