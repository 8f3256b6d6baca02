//! Waits in which the whole server stands still for the ledger.
//!
//! Redis cannot block a client inside MULTI, a script or RESTORE. So the server's thread itself waits, for as long as
//! its [`WaitBudget`] allows.

use std::time::Duration;

use super::ledger_work::LedgerWork;
use super::wait_budget::WaitBudget;
use crate::engine::context::Context;
use crate::engine::dataset::Dataset;
use crate::engine::log_limit::LogLimit;
use crate::engine::model::call::CallId;
use crate::engine::ports::store::{Awaited, OutcomeKind};
use crate::stored::name::Name;

/// A script that stops at its first error reserves IDs for only a few more generators in each try. So just to repeat a
/// script with many new generators would take a long time.
const SCRIPT_ADVICE: &str = "All calls in one script or MULTI share one timeout. If a script calls many generators, \
    use redis.pcall for each, or first call each generator once outside of the script";

#[derive(Default)]
pub struct InlineWaits {
    wait_budget: WaitBudget,
    count: u64,
    /// Whether a command such as RESTORE has brought a record that is not synced. The record must be on disk before the
    /// reply leaves, because the source of a migration deletes its key when it gets that reply.
    has_unsynced_arrival: bool,
    log_limit: LogLimit,
}

impl InlineWaits {
    pub fn count(&self) -> u64 {
        self.count
    }

    #[inline(always)]
    pub fn begin_turn(&mut self) {
        self.wait_budget.begin_turn();
    }

    /// Returns when the call has its reply. The reply is an error if the ledger has not answered in time.
    pub fn wait_for_call(
        &mut self,
        id: CallId,
        ledger: &mut LedgerWork,
        data: &mut Dataset,
        cx: &mut Context,
    ) {
        self.count += 1;
        let began = cx.now.steady;
        let name = ledger.writes.calls.name_of(id).clone();
        // While writes are paused, only a GET can get here. The GET does not wait, because an event from the store
        // might have to be replicated, which a pause forbids.
        if !cx.driver.is_paused() {
            self.repeat(cx, |timeout, cx| {
                advance_call(id, &name, timeout, ledger, data, cx)
                    && ledger.writes.calls.is_waiting(id)
            });
        }
        if ledger.writes.calls.is_waiting(id) {
            let now = cx.now.steady;
            self.wait_budget.note_wasted(now - began, now);
            let refusal = cx.unconfirmed().followed_by(SCRIPT_ADVICE);
            ledger.writes.give_up(id, refusal);
        }
    }

    pub fn wait_for_resume(
        &mut self,
        ledger: &mut LedgerWork,
        data: &mut Dataset,
        cx: &mut Context,
    ) {
        self.repeat(cx, |timeout, cx| {
            let has_more = ledger.step(Awaited::Anything, data, cx);
            ledger.resume.is_under_way()
                && wait_for_store(has_more, Awaited::Anything, timeout, ledger, data, cx)
        });
    }

    pub fn note_arrival(&mut self) {
        self.has_unsynced_arrival = true;
    }

    pub fn sync_arrivals(&mut self, cx: &mut Context) {
        let file = cx.driver.file().progress();
        if !std::mem::take(&mut self.has_unsynced_arrival) || file.synced == file.queued {
            return;
        }
        self.count += 1;
        let is_synced = self.spend(cx, |timeout, cx| cx.driver.file().sync(timeout));
        if !is_synced && self.log_limit.allows_line(cx.now.steady) {
            cx.driver.warn(
                "a generator that RESTORE or RENAME has put into a key is not synced to the ledger file yet, so a \
                 crash now could lose it. Stop any migration of keys to this server, and check the ledger's disk",
            );
        }
    }

    /// Runs `wait` until it returns `false`, or the wait budget is used up.
    fn repeat(&mut self, cx: &mut Context, mut wait: impl FnMut(Duration, &mut Context) -> bool) {
        while self.spend(cx, |timeout, cx| !timeout.is_zero() && wait(timeout, cx)) {}
    }

    /// Gives `wait` what is left of the wait budget, and charges the time that it takes.
    fn spend(
        &mut self,
        cx: &mut Context,
        wait: impl FnOnce(Duration, &mut Context) -> bool,
    ) -> bool {
        let started = cx.now.steady;
        let result = wait(self.wait_budget.left(cx.settings.timeout, started), cx);
        cx.read_clock();
        self.wait_budget.note_wait(cx.now.steady - started);
        result
    }
}

/// Takes a call one step further. Returns `false` if more waiting would not help.
fn advance_call(
    id: CallId,
    name: &Name,
    timeout: Duration,
    ledger: &mut LedgerWork,
    data: &mut Dataset,
    cx: &mut Context,
) -> bool {
    if !ledger.writes.is_under_way(name) {
        let has_more = ledger.step(Awaited::NoOutcome, data, cx);
        ledger.writes.run_calls(name, data, cx);
        // After a database failover, the other primaries may take seconds to write their records back. The whole server
        // must not stand still for that long.
        if ledger.writes.waits_to_reserve(name) {
            return false;
        }
        return ledger.writes.is_under_way(name)
            || !ledger.writes.calls.is_waiting(id)
            || wait_for_store(has_more, Awaited::NoOutcome, timeout, ledger, data, cx);
    }
    let Some(outcome) = ledger.writes.wait_for_outcome(name, timeout, cx) else {
        return false;
    };
    cx.read_clock();
    // The store's other events say why it has not run the write. They have to be handled before the call is tried
    // again.
    if matches!(outcome.kind, OutcomeKind::NotRun) {
        ledger.step(Awaited::NoOutcome, data, cx);
    }
    ledger.writes.handle_outcome(outcome, data, cx);
    true
}

/// Returns `true` once a store has made progress, or at once if the engine `has_more` to do. Returns `false` if the
/// store is failing, or has nothing to report within `timeout`.
fn wait_for_store(
    has_more: bool,
    awaited: Awaited,
    timeout: Duration,
    ledger: &mut LedgerWork,
    data: &mut Dataset,
    cx: &mut Context,
) -> bool {
    let file = cx.driver.file().progress();
    if file.synced < file.queued && cx.driver.file().sync(timeout) {
        return true;
    }
    cx.is_store_usable()
        && (has_more
            || cx.authority.uses_table() && ledger.wait_for_event(awaited, timeout, data, cx))
}
