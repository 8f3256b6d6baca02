//! The one way to an ID or a change, under either store:
//!
//! ```text
//!     a call -> the name's range -> its answer
//!                    | too little
//!                    v
//!              a claim -> the store -> won -> publish -> the call again
//! ```
//!
//! A name has one claim under way at most. If that loses, the row is merged, and the calls are tried again.

mod attempt;
mod background_write;
mod step;

use std::collections::BTreeSet;
use std::time::Duration;

use foldhash::HashMap;

pub use background_write::BackgroundWrite;

use super::waiting_calls::WaitingCalls;
use crate::engine::context::Context;
use crate::engine::dataset::Dataset;
use crate::engine::model::call::{Answer, Call, CallId};
use crate::engine::model::generator::Generator;
use crate::engine::model::key::KeyState;
use crate::engine::ports::store::{
    Awaited, OutcomeKind, RowVersion, StoreEvent, WriteNumber, WriteOutcome,
};
use crate::id::error::{Cause, Error, Result, quoted};
use crate::stored::name::Name;
use attempt::{Attempt, Draft, Purpose};
use step::{Step, draft_for_increment, try_call};

/// The parked names that one turn tries again.
const PARKED_STEP: usize = 250;

/// What is going on for one name.
#[derive(Default)]
struct Work {
    attempt: Option<Attempt>,
    background_writes: BTreeSet<BackgroundWrite>,
    /// Calls up to this one were made before the row was last read.
    looked_up: CallId,
}

#[derive(Default)]
pub struct LedgerWrites {
    pub calls: WaitingCalls,
    work: HashMap<Name, Work>,
    /// Names that need a claim, and go on once the store takes one.
    parked: BTreeSet<Name>,
    /// Names whose calls need new IDs while the other primaries are writing back. They are not parked, because every
    /// turn would then try them in vain.
    waiting_to_reserve: BTreeSet<Name>,
    last_number: WriteNumber,
    /// Whether claims have been queued that the store has not been told to start on.
    has_queued: bool,
    under_way_in_file: usize,
    /// How many are left of each background write.
    background_writes_left: [usize; 5],
    ranges_won: u64,
}

impl LedgerWrites {
    pub fn after(last_number: WriteNumber) -> Self {
        Self {
            last_number,
            ..Self::default()
        }
    }

    pub fn ranges_won(&self) -> u64 {
        self.ranges_won
    }

    /// The releases and counts that are left.
    pub fn upkeep(&self) -> usize {
        self.background_writes_left[BackgroundWrite::Release as usize]
            + self.background_writes_left[BackgroundWrite::Counts as usize]
    }

    pub fn copies_left(&self) -> usize {
        self.background_writes_left[BackgroundWrite::Copy as usize]
    }

    pub fn updates_left(&self) -> usize {
        self.background_writes_left[BackgroundWrite::Update as usize]
    }

    pub fn has_any_in_file(&self) -> bool {
        self.under_way_in_file > 0
    }

    pub fn is_under_way(&self, name: &Name) -> bool {
        self.attempt(name).is_some()
    }

    pub fn waits_to_reserve(&self, name: &Name) -> bool {
        self.waiting_to_reserve.contains(name)
    }

    /// Queues a call, and answers it at once if it needs no claim or can hope for none.
    pub fn add_call(&mut self, call: Call, data: &mut Dataset, cx: &mut Context) -> CallId {
        let name = call.name.clone();
        let id = self.calls.push(call, cx.now.steady + cx.settings.timeout);
        if self.calls.first(&name).is_some_and(|first| first.0 == id) {
            self.run_calls(&name, data, cx);
        }
        if self.calls.is_waiting(id) && (!cx.is_store_usable() || self.is_stuck(&name, cx)) {
            self.calls.reply(id, Err(cx.unconfirmed()));
        }
        id
    }

    /// Refuses a call that has waited as long as it can.
    pub fn give_up(&mut self, id: CallId, refusal: Error) {
        let work = self.work.get_mut(self.calls.name_of(id));
        if let Some(attempt) = work.and_then(|work| work.attempt.as_mut()) {
            attempt.has_failed_call = true;
        }
        self.calls.reply(id, Err(refusal));
    }

    /// Ends an input.
    pub fn unblock_answered(&mut self, cx: &mut Context) {
        for (id, reply) in self.calls.take_replies() {
            cx.driver.unblock(id, reply);
        }
    }

    /// Takes effect when the name is next served.
    pub fn add_background_write(&mut self, name: &Name, background_write: BackgroundWrite) {
        if self
            .work_on(name)
            .background_writes
            .insert(background_write)
        {
            self.background_writes_left[background_write as usize] += 1;
        }
        self.parked.insert(name.clone());
    }

    pub fn reserve_ahead_if_low(&mut self, name: &Name, generator: &Generator, cx: &mut Context) {
        if generator.is_running_low(generator.position(), &cx.settings.horizon, cx.now.wall_ms) {
            self.add_background_write(name, BackgroundWrite::Range);
            cx.driver.ask_for_turn();
        }
    }

    /// For an increment that a transaction has queued. Its claim shares a write with those of the others.
    pub fn reserve_in_advance(
        &mut self,
        name: &Name,
        ids: u64,
        data: &mut Dataset,
        cx: &mut Context,
    ) {
        if !self.work.contains_key(name)
            && !self.calls.has_any_for(name)
            && let Some(draft) = draft_for_increment(name, ids, data, cx)
        {
            self.send(name, *draft, data, cx);
        }
    }

    /// A name whose first claim is under way is in no list of names yet.
    pub fn release_what_is_under_way(&mut self) {
        let names: Vec<_> = self.work.keys().cloned().collect();
        names.iter().for_each(|name| self.give_all_back(name));
    }

    /// The counts go even if the range cannot.
    pub fn give_all_back(&mut self, name: &Name) {
        self.add_background_write(name, BackgroundWrite::Release);
        self.add_background_write(name, BackgroundWrite::Counts);
    }

    /// For a change of role, or a stop. Updates stay, since this server may be the only one to have them.
    pub fn drop_background_writes(&mut self) {
        for work in self.work.values_mut() {
            work.background_writes
                .retain(|&background_write| background_write == BackgroundWrite::Update);
        }
        self.work
            .retain(|_, work| work.attempt.is_some() || !work.background_writes.is_empty());
        self.parked.retain(|name| self.work.contains_key(name));
        let updates = self.updates_left();
        self.background_writes_left = Default::default();
        self.background_writes_left[BackgroundWrite::Update as usize] = updates;
    }

    /// Answers the name's calls that need no claim, in order, and makes the claim that the rest need.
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
            must_wait = draft.as_ref().is_some_and(|it| it.reserves()) && !cx.may_reserve();
            // While its calls wait for other primaries, the name's background writes still run. One of them writes its record back
            // to the table, and the other primaries are waiting for that in turn.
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

    /// Goes on with some of the parked names, and says whether it should be called again at once.
    pub fn run_parked(&mut self, data: &mut Dataset, cx: &mut Context) -> bool {
        if !self.waiting_to_reserve.is_empty() && cx.may_reserve() {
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

    /// Tells the store to start on what has been queued, so that those claims share a commit.
    pub fn submit(&mut self, cx: &mut Context) {
        let is_awaited = self.calls.len() > 0 || cx.authority.is_stopping();
        if std::mem::take(&mut self.has_queued) || is_awaited {
            if self.has_any_in_file() {
                cx.driver.file().submit(is_awaited);
            }
            if let Some(table) = cx.driver.table() {
                table.submit(is_awaited);
            }
        }
    }

    /// Stops the server until the name's claim has its outcome. `None` if it has no claim, or that has taken too long.
    pub fn wait_for_outcome(
        &mut self,
        name: &Name,
        timeout: Duration,
        cx: &mut Context,
    ) -> Option<WriteOutcome> {
        self.submit(cx);
        let attempt = self.attempt(name)?;
        let store = cx.store_of(attempt.is_for_table);
        match store.take_event(Awaited::Outcome(attempt.number), timeout)? {
            StoreEvent::Outcome(outcome) => Some(outcome),
            _ => None,
        }
    }

    pub fn handle_outcome(&mut self, outcome: WriteOutcome, data: &mut Dataset, cx: &mut Context) {
        let name = &outcome.name;
        let is_it = |attempt: &mut Attempt| attempt.number == outcome.number;
        let work = self.work.get_mut(name);
        let Some(attempt) = work.and_then(|work| work.attempt.take_if(is_it)) else {
            return;
        };
        self.under_way_in_file -= usize::from(!attempt.is_for_table);
        // If the rest panics, a later turn finds the name here.
        self.parked.insert(name.clone());
        // A record that has been saved since has replaced the claim's in the file. To look at the key can save one.
        let key = data.key_to_update(name, cx);
        let saves = data.records.names().saves(name);
        let is_overtaken = !attempt.is_for_table && attempt.saves != saves;
        let result = match outcome.kind {
            _ if is_overtaken => self.lose(name, attempt, OutcomeKind::NotRun, data, cx),
            OutcomeKind::Won(row_version) => self.win(name, attempt, row_version, key, data, cx),
            kind => self.lose(name, attempt, kind, data, cx),
        };
        if let Err(error) = result {
            while let Some(&(id, _)) = self.calls.first(name) {
                self.calls.reply(id, Err(error.clone()));
            }
            while let Some(background_write) = self.next_background_write(name) {
                self.end_background_write(name, background_write);
            }
        }
        self.run_calls(name, data, cx);
    }

    /// `None` if the call has had its reply.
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
                if call.can_block && call.operation.precedes_write() {
                    self.calls.await_write(name);
                }
            }
            Err(error) if !is_current && table_may_know_better(call, &error, data, cx) => {
                return Some(Draft::look_up());
            }
            Err(error) => {
                log_exhaustion(call, &error, data, cx);
                self.calls.reply(id, Err(error));
            }
        }
        None
    }

    /// For the name's first background write that has something to do.
    fn draft_background_write(
        &mut self,
        name: &Name,
        data: &mut Dataset,
        cx: &mut Context,
    ) -> Option<Box<Draft>> {
        while let Some(background_write) = self.next_background_write(name) {
            if let Some(draft) = background_write.draft(name, &mut data.records, cx)
                && (!draft.reserves() || cx.may_reserve())
            {
                return Some(draft);
            }
            self.end_background_write(name, background_write);
        }
        None
    }

    fn send(&mut self, name: &Name, draft: Draft, data: &Dataset, cx: &mut Context) {
        self.last_number += 1;
        let names = data.records.names();
        let last_call = self.calls.latest();
        let attempt = Attempt::send(draft, name, self.last_number, names, last_call, cx);
        self.has_queued = true;
        self.under_way_in_file += usize::from(!attempt.is_for_table);
        self.work_on(name).attempt = Some(attempt);
    }

    fn win(
        &mut self,
        name: &Name,
        attempt: Attempt,
        row_version: Option<RowVersion>,
        key: Option<KeyState>,
        data: &mut Dataset,
        cx: &mut Context,
    ) -> Result<()> {
        if attempt.is_for_table {
            self.work_on(name).looked_up = attempt.last_call;
            self.end_background_write(name, BackgroundWrite::Copy);
            // The record may have changed again while the claim was under way.
            if attempt.saves == data.records.names().saves(name) {
                self.end_background_write(name, BackgroundWrite::Update);
            }
        }
        let mut reply = None;
        let mut is_inside_another = false;
        match &attempt.purpose {
            Purpose::Change(id, operation, _) => {
                reply = Some((*id, Answer::to(operation, attempt.event)));
                is_inside_another = self.calls.is_inside_another(*id);
            }
            Purpose::Range(_) => {
                self.ranges_won += 1;
                self.end_background_write(name, BackgroundWrite::Range);
            }
            Purpose::Release(_) => self.end_background_write(name, BackgroundWrite::Release),
            // A busy name always has more counts, which wait for their turn. A server that stops goes on to the last.
            Purpose::Counts if cx.authority.may_replicate() => {
                self.end_background_write(name, BackgroundWrite::Counts)
            }
            _ => {}
        }

        attempt.win(name, row_version, key, is_inside_another, data, cx)?;
        if let Some((id, answer)) = reply {
            self.calls.reply(id, Ok(answer));
        }
        Ok(())
    }

    /// For any outcome but a win.
    fn lose(
        &mut self,
        name: &Name,
        attempt: Attempt,
        kind: OutcomeKind,
        data: &mut Dataset,
        cx: &mut Context,
    ) -> Result<()> {
        let generator = data.records.find(name, cx);
        if let OutcomeKind::Unknown = kind {
            // To add the counts again, or to run a DROP or a skip again, could do it twice.
            if let Some(generator) = generator {
                generator.forget_counts(&attempt.carried);
            }
            if let Purpose::Change(id, ..) = attempt.purpose {
                self.calls.reply(id, Err(cx.unconfirmed()));
            }
        } else if let (Purpose::Release(unused), Some(generator)) = (attempt.purpose, generator)
            && attempt.reserve_generation == cx.authority.reserve_generation()
        {
            generator.add_range(unused, &attempt.record);
        }
        if let OutcomeKind::Lost(row) = kind {
            self.work_on(name).looked_up = attempt.last_call;
            if data.merge_row(name, row, cx)? {
                self.end_background_write(name, BackgroundWrite::Copy);
                self.end_background_write(name, BackgroundWrite::Update);
            }
        }
        Ok(())
    }

    fn work_on(&mut self, name: &Name) -> &mut Work {
        self.work.entry(name.clone()).or_default()
    }

    fn attempt(&self, name: &Name) -> Option<&Attempt> {
        self.work.get(name)?.attempt.as_ref()
    }

    /// Whether the name's claim has had no outcome for `timeout-ms`, as when its row is locked. Its age alone does
    /// not tell, since the server itself may have stood still.
    fn is_stuck(&self, name: &Name, cx: &Context) -> bool {
        self.attempt(name).is_some_and(|it| {
            it.has_failed_call && cx.now.steady - it.sent_at >= cx.settings.timeout
        })
    }

    fn next_background_write(&self, name: &Name) -> Option<BackgroundWrite> {
        self.work.get(name)?.background_writes.first().copied()
    }

    fn end_background_write(&mut self, name: &Name, background_write: BackgroundWrite) {
        if let Some(work) = self.work.get_mut(name)
            && work.background_writes.remove(&background_write)
        {
            self.background_writes_left[background_write as usize] -= 1;
        }
    }
}

/// Another server may have made, altered or repaired the generator.
fn table_may_know_better(call: &Call, error: &Error, data: &mut Dataset, cx: &mut Context) -> bool {
    let is_live = data.records.find_live(&call.name, cx).is_some();
    let is_own_mistake = call.operation.needs_range() && error.cause == Cause::Invalid;
    let is_final = matches!(
        error.cause,
        Cause::WrongType | Cause::Ledger | Cause::SlotMoved | Cause::CounterMoved
    ) || is_live && (is_own_mistake || !cx.is_store_usable());
    !is_final
}

fn log_exhaustion(call: &Call, error: &Error, data: &mut Dataset, cx: &mut Context) {
    if error.cause == Cause::Exhausted
        && call.operation.request().is_some()
        && let Some(generator) = data.records.find(&call.name, cx)
        && generator.note_exhaustion()
    {
        let (db, key) = call.name.parts();
        cx.driver.warn(&format!(
            "{} in database {db} is exhausted: {error}",
            quoted(key)
        ));
    }
}
