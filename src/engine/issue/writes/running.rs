//! Running a generator's waiting calls and background writes, until one of them needs a ledger write.

use super::LedgerWrites;
use super::attempt::Draft;
use super::background_write::BackgroundWrite;
use super::step::{Step, try_call};
use crate::engine::context::Context;
use crate::engine::dataset::Dataset;
use crate::engine::model::call::{Answer, Call, CallId, WaitMode};
use crate::id::error::{Cause, Error, quoted};
use crate::stored::name::Name;

/// The parked generators that one turn tries again.
const PARKED_STEP: usize = 250;

impl LedgerWrites {
    /// Answers the generator's calls in order, as far as they need no ledger write. Then sends the write that the next
    /// call needs, or else a background write.
    pub fn run_calls(&mut self, name: &Name, data: &mut Dataset, cx: &mut Context) {
        let mut draft = None;
        while draft.is_none()
            && let Some((id, call)) = self.calls.first(name).cloned()
        {
            draft = self.run_call(id, &call, data, cx);
        }
        self.waiting_to_reserve.remove(name);
        let mut must_wait = false;
        if !self.is_under_way(name) && cx.can_write_ledger() {
            must_wait =
                draft.as_ref().is_some_and(|it| it.needs_every_commit()) && !cx.is_break_over();
            // While the calls wait for other primaries, the generator's background writes still run. One of them writes
            // its record back to the SQL ledger, and the other primaries are waiting for that write.
            if must_wait || !self.calls.has_any_for(name) {
                draft = self.draft_background_write(name, data, cx);
            }
            if let Some(draft) = draft {
                self.send(name, *draft, data, cx);
            }
        }
        let background_write = self.next_background_write(name);
        if let Some(generator) = data.records.find(name, cx) {
            generator.is_reserving = background_write == Some(BackgroundWrite::Range);
        }
        if self.is_under_way(name) {
            self.parked.remove(name);
        } else if must_wait {
            self.parked.remove(name);
            self.waiting_to_reserve.insert(name.clone());
        } else if background_write.is_some() || self.calls.has_any_for(name) {
            self.parked.insert(name.clone());
        } else {
            self.parked.remove(name);
            self.work.remove(name);
        }
    }

    /// Runs some of the parked generators, and says whether more are left that can run at once.
    pub fn run_parked(&mut self, data: &mut Dataset, cx: &mut Context) -> bool {
        if !self.waiting_to_reserve.is_empty() && cx.is_break_over() {
            self.parked.append(&mut self.waiting_to_reserve);
        }
        if self.parked.is_empty() || !cx.can_write_ledger() {
            return false;
        }
        for _ in 0..PARKED_STEP.min(self.parked.len()) {
            if let Some(name) = self.parked.pop_first() {
                self.run_calls(&name, data, cx);
            }
        }
        !self.parked.is_empty()
    }

    /// Gives the ledger write that the call needs, or `None` if the call has been answered.
    fn run_call(
        &mut self,
        id: CallId,
        call: &Call,
        data: &mut Dataset,
        cx: &mut Context,
    ) -> Option<Box<Draft>> {
        let name = &call.name;
        let is_looked_up = self.work.get(name).is_some_and(|work| work.looked_up >= id);
        let is_current = is_looked_up || !cx.authority.uses_table();
        match try_call(id, call, &self.calls, data, cx) {
            Ok(Step::LedgerWrite(draft)) => return Some(draft),
            Ok(Step::AnswerIfCurrent(_)) if !is_current => return Some(Draft::look_up()),
            Ok(Step::Answer(answer) | Step::AnswerIfCurrent(answer)) => {
                if let Answer::Ids(ids) = &answer {
                    self.reserve_ahead_if_low(name, data.records.generator(ids.index, cx), cx);
                }
                self.calls.reply(id, Ok(answer));
                if call.wait_mode == WaitMode::BlockClient && call.operation.precedes_write() {
                    self.calls.await_write(name);
                }
            }
            Err(error)
                if !is_current && should_read_row_before_refusing(call, &error, data, cx) =>
            {
                return Some(Draft::look_up());
            }
            Err(error) => {
                log_exhaustion(call, &error, data, cx);
                self.calls.reply(id, Err(error));
            }
        }
        None
    }

    /// The draft of the generator's first background write that has something to do. The writes before that one are
    /// ended.
    fn draft_background_write(
        &mut self,
        name: &Name,
        data: &mut Dataset,
        cx: &mut Context,
    ) -> Option<Box<Draft>> {
        while let Some(background_write) = self.next_background_write(name) {
            if let Some(draft) = background_write.draft(name, &mut data.records, cx)
                && (!draft.needs_every_commit() || cx.is_break_over())
            {
                return Some(draft);
            }
            self.end_background_write(name, background_write);
        }
        None
    }
}

/// Whether to read the generator's row in the SQL ledger before the call is refused with `error`. The refusal rests on
/// this server's copy of the record, and another primary may have created, altered or repaired the generator since.
fn should_read_row_before_refusing(
    call: &Call,
    error: &Error,
    data: &mut Dataset,
    cx: &mut Context,
) -> bool {
    let is_known_here = data.records.find_live(&call.name, cx).is_some();
    match error.cause {
        // These refusals are about the key or about the ledger's health, which no row can change.
        Cause::WrongType | Cause::Ledger | Cause::SlotMoved | Cause::CounterMoved => false,
        _ if !is_known_here => true,
        // The client asks for IDs with an option that does not fit the generator, such as INTEGER with a FORMAT.
        Cause::Invalid if call.operation.needs_range() => false,
        // While the database is down, the client gets the refusal itself in place of TRYAGAIN.
        _ => cx.is_store_usable(),
    }
}

fn log_exhaustion(call: &Call, error: &Error, data: &mut Dataset, cx: &mut Context) {
    if error.cause == Cause::Exhausted
        && call.operation.request().is_some()
        && let Some(generator) = data.records.find(&call.name, cx)
        && generator.note_exhaustion()
    {
        let (db, key) = call.name.parts();
        cx.driver.warn(&format!(
            "the generator {} in database {db} is exhausted: {error}",
            quoted(key)
        ));
    }
}
