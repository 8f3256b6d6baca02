//! MULTI, scripts and RESTORE cannot be held, so the server itself waits for the ledger, as far as its
//! [`WaitBudget`] goes.

use std::time::Duration;

use super::ledger_work::LedgerWork;
use super::wait_budget::WaitBudget;
use crate::engine::context::Context;
use crate::engine::dataset::Dataset;
use crate::engine::log_limit::LogLimit;
use crate::engine::model::call::CallId;
use crate::engine::ports::store::{Awaited, OutcomeKind};
use crate::stored::name::Name;

const SCRIPT_ADVICE: &str = "A script that stops at this error gets past only some new names in each try, so \
    one with many cannot succeed soon: use redis.pcall for each, or use them once outside of it";

#[derive(Default)]
pub struct InlineWaits {
    wait_budget: WaitBudget,
    count: u64,
    /// Whether RESTORE has brought a record that is not synced. The source of a migration deletes its key on the reply.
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

    /// Returns when the call has its reply, which is a refusal if the wait has come to nothing.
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
        // Only a GET can come while writes are paused, and what the store says might have to be replicated.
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
                "a restored generator is not in the ledger yet, so a crash now can lose it: stop any migration",
            );
        }
    }

    /// Runs `wait` until that returns `false`, or the allowance is used up.
    fn repeat(&mut self, cx: &mut Context, mut wait: impl FnMut(Duration, &mut Context) -> bool) {
        while self.spend(cx, |timeout, cx| !timeout.is_zero() && wait(timeout, cx)) {}
    }

    /// Gives `wait` what is left of the allowance, and charges the time that it takes.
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

/// Brings a call one step further; `false` if there is no progress.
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
        // The other primaries may take seconds, and the whole server must not stand still for those.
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
    // The store's other news says why it has not run the claim.
    if matches!(outcome.kind, OutcomeKind::NotRun) {
        ledger.step(Awaited::NoOutcome, data, cx);
    }
    ledger.writes.handle_outcome(outcome, data, cx);
    true
}

/// Returns once a store has come further, or at once if the engine `has_more` to do; `false` if neither is so.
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
