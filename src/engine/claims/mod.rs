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
mod chore;
mod step;
mod verdict;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

pub use chore::Chore;
pub use step::{Generators, circumstances};
pub use verdict::merge_row;

use super::calls::{Answer, Call, CallId, WaitingCalls};
use super::context::Context;
use super::store::{ClaimNumber, Outcome, Verdict};
use crate::id::error::{Cause, Error, quoted};
use crate::stored::name::Name;
use attempt::{Attempt, Draft, Purpose};
use step::Step;
use verdict::key_to_update;

/// The parked names that one turn tries again.
const PARKED_STEP: usize = 250;

/// What is going on for one name.
#[derive(Default)]
struct Work {
    attempt: Option<Attempt>,
    chores: BTreeSet<Chore>,
    /// Calls up to this one were made before the row was last read.
    looked_up: CallId,
}

#[derive(Default)]
pub struct Claims {
    work: BTreeMap<Name, Work>,
    /// Names that need a claim, and go on once the store takes one.
    parked: BTreeSet<Name>,
    last_number: ClaimNumber,
    /// Whether claims have been queued that the store has not been told to start on.
    has_queued: bool,
    under_way_in_file: usize,
    /// How many are left of each chore.
    chores_left: [usize; 4],
    ranges_won: u64,
}

impl Claims {
    pub fn after(last_number: ClaimNumber) -> Self {
        Self {
            last_number,
            ..Self::default()
        }
    }

    pub fn ranges_won(&self) -> u64 {
        self.ranges_won
    }

    /// The hand-backs and counts that are left.
    pub fn upkeep(&self) -> usize {
        self.chores_left[Chore::HandBack as usize] + self.chores_left[Chore::Counts as usize]
    }

    pub fn copies_left(&self) -> usize {
        self.chores_left[Chore::Copy as usize]
    }

    pub fn has_any_in_file(&self) -> bool {
        self.under_way_in_file > 0
    }

    pub fn is_under_way(&self, name: &Name) -> bool {
        self.work
            .get(name)
            .is_some_and(|work| work.attempt.is_some())
    }

    /// Whether the name's claim has had no verdict for `timeout-ms`, as when its row is locked. Its age alone does
    /// not tell, since the server itself may have stood still.
    pub fn is_stuck(&self, name: &Name, cx: &Context) -> bool {
        let attempt = self.work.get(name).and_then(|work| work.attempt.as_ref());
        attempt.is_some_and(|it| {
            it.has_failed_call && cx.now.steady - it.sent_at >= cx.settings.timeout
        })
    }

    pub fn note_call_gave_up(&mut self, name: &Name) {
        if let Some(attempt) = self
            .work
            .get_mut(name)
            .and_then(|work| work.attempt.as_mut())
        {
            attempt.has_failed_call = true;
        }
    }

    /// Takes effect when the name is next served.
    pub fn add_chore(&mut self, name: &Name, chore: Chore) {
        if (self.work.entry(name.clone()).or_default().chores).insert(chore) {
            self.chores_left[chore as usize] += 1;
        }
        self.parked.insert(name.clone());
    }

    /// A name whose first claim is under way is in no list of names yet.
    pub fn hand_back_what_is_under_way(&mut self) {
        let names: Vec<_> = self.work.keys().cloned().collect();
        names.iter().for_each(|name| self.give_all_back(name));
    }

    /// The counts go even if the range cannot.
    pub fn give_all_back(&mut self, name: &Name) {
        self.add_chore(name, Chore::HandBack);
        self.add_chore(name, Chore::Counts);
    }

    /// For a change of role.
    pub fn drop_chores(&mut self) {
        self.work.values_mut().for_each(|work| work.chores.clear());
        self.work.retain(|_, work| work.attempt.is_some());
        self.parked.clear();
        self.chores_left = Default::default();
    }

    /// Answers the name's calls that need no claim, in order, and makes the claim that the rest need.
    pub fn serve(
        &mut self,
        name: &Name,
        calls: &mut WaitingCalls,
        generators: &mut Generators,
        cx: &mut Context,
    ) {
        let mut draft = None;
        while draft.is_none()
            && let Some((id, call)) = calls.first(name)
        {
            draft = self.serve_call(id, &call, calls, generators, cx);
        }
        if !self.is_under_way(name) && cx.right.may_claim() && cx.is_store_usable() {
            if !calls.has_any_for(name) {
                draft = self.draft_chore(name, generators, cx);
            }
            if let Some(draft) = draft {
                self.send(name, *draft, calls.latest(), generators, cx);
            }
        }
        let chore = self.next_chore(name);
        if let Some(generator) = generators.records.find(name, cx) {
            generator.is_claiming = chore == Some(Chore::Range);
        }
        if self.is_under_way(name) {
            self.parked.remove(name);
        } else if chore.is_some() || calls.has_any_for(name) {
            self.parked.insert(name.clone());
        } else {
            self.parked.remove(name);
            self.work.remove(name);
        }
    }

    /// Goes on with some of the parked names, and says whether it should be called again at once.
    pub fn serve_parked(
        &mut self,
        calls: &mut WaitingCalls,
        generators: &mut Generators,
        cx: &mut Context,
    ) -> bool {
        if self.parked.is_empty() || !(cx.right.may_claim() && cx.is_store_usable()) {
            return false;
        }
        for _ in 0..PARKED_STEP.min(self.parked.len()) {
            if let Some(name) = self.parked.pop_first() {
                self.serve(&name, calls, generators, cx);
            }
        }
        !self.parked.is_empty()
    }

    /// Tells the store to start on what has been queued, so that those claims share a commit.
    pub fn submit(&mut self, is_awaited: bool, cx: &mut Context) {
        if std::mem::take(&mut self.has_queued) || is_awaited {
            if self.has_any_in_file() {
                cx.driver.file().submit(is_awaited);
            }
            if let Some(table) = cx.driver.table() {
                table.submit(is_awaited);
            }
        }
    }

    /// Stops the server until the name's claim has its verdict. `None` if it has no claim, or that has taken too long.
    pub fn wait_for_verdict(
        &mut self,
        name: &Name,
        patience: Duration,
        cx: &mut Context,
    ) -> Option<Verdict> {
        self.submit(true, cx);
        let attempt = self.work.get(name)?.attempt.as_ref()?;
        (cx.store_of(attempt.is_for_table)).wait_for_verdict(attempt.number, patience)
    }

    pub fn judge(
        &mut self,
        verdict: Verdict,
        calls: &mut WaitingCalls,
        generators: &mut Generators,
        cx: &mut Context,
    ) {
        let name = &verdict.name;
        let is_it = |attempt: &mut Attempt| attempt.number == verdict.number;
        let Some(attempt) = (self.work.get_mut(name)).and_then(|work| work.attempt.take_if(is_it))
        else {
            return;
        };
        self.under_way_in_file -= usize::from(!attempt.is_for_table);
        // If the rest panics, a later turn finds the name here.
        self.parked.insert(name.clone());
        // A record that has been saved since has replaced the claim's in the file. To look at the key can save one.
        let key = key_to_update(name, generators, cx);
        let saves = generators.records.names().saves(name);
        let is_overtaken = !attempt.is_for_table && attempt.saves != saves;
        let result = match verdict.outcome {
            _ if is_overtaken => self.lose(name, attempt, Outcome::NotRun, calls, generators, cx),
            Outcome::Won(token) => {
                let reply = self.note_win(name, &attempt, cx.right.may_replicate());
                let won = verdict::win(name, attempt, token, key, generators, cx);
                won.map(|()| {
                    reply
                        .into_iter()
                        .for_each(|(id, answer)| calls.reply(id, Ok(answer)))
                })
            }
            outcome => self.lose(name, attempt, outcome, calls, generators, cx),
        };
        if let Err(error) = result {
            while let Some((id, _)) = calls.first(name) {
                calls.reply(id, Err(error.clone()));
            }
            while let Some(chore) = self.next_chore(name) {
                self.end_chore(name, chore);
            }
        }
        self.serve(name, calls, generators, cx);
    }

    /// `None` if the call has had its reply.
    fn serve_call(
        &mut self,
        id: CallId,
        call: &Call,
        calls: &mut WaitingCalls,
        generators: &mut Generators,
        cx: &mut Context,
    ) -> Option<Box<Draft>> {
        let name = &call.name;
        let is_looked_up = self.work.get(name).is_some_and(|work| work.looked_up >= id);
        let is_current = is_looked_up || !cx.right.uses_table();
        match generators.step(id, call, calls, cx) {
            Ok(Step::Claim(draft)) => return Some(draft),
            Ok(Step::AnswerIfCurrent(_)) if !is_current => return Some(Draft::look_up()),
            Ok(Step::Answer(answer) | Step::AnswerIfCurrent(answer)) => {
                if let Answer::Ids(ids) = &answer
                    && (generators.records.generator(ids.index, cx)).is_running_low(
                        ids.issued.end,
                        &cx.settings.horizon,
                        cx.now.wall_ms,
                    )
                {
                    self.add_chore(name, Chore::Range);
                }
                calls.reply(id, Ok(answer));
                if call.can_hold && call.operation.precedes_write() {
                    calls.await_write(name);
                }
            }
            Err(error) if !is_current && table_may_know_better(call, &error, generators, cx) => {
                return Some(Draft::look_up());
            }
            Err(error) => {
                log_exhaustion(call, &error, generators, cx);
                calls.reply(id, Err(error));
            }
        }
        None
    }

    /// For the name's first chore that has something to do.
    fn draft_chore(
        &mut self,
        name: &Name,
        generators: &mut Generators,
        cx: &mut Context,
    ) -> Option<Box<Draft>> {
        while let Some(chore) = self.next_chore(name) {
            if let Some(draft) = chore.draft(name, generators.records, cx) {
                return Some(draft);
            }
            self.end_chore(name, chore);
        }
        None
    }

    fn send(
        &mut self,
        name: &Name,
        draft: Draft,
        last_call: CallId,
        generators: &Generators,
        cx: &mut Context,
    ) {
        self.last_number += 1;
        let names = generators.records.names();
        let attempt = Attempt::send(draft, name, self.last_number, names, last_call, cx);
        self.has_queued = true;
        self.under_way_in_file += usize::from(!attempt.is_for_table);
        self.work.entry(name.clone()).or_default().attempt = Some(attempt);
    }

    /// Gives the reply that is due once the claim's record has been published.
    fn note_win(
        &mut self,
        name: &Name,
        attempt: &Attempt,
        may_issue: bool,
    ) -> Option<(CallId, Answer)> {
        if attempt.is_for_table {
            self.work.get_mut(name)?.looked_up = attempt.last_call;
            self.end_chore(name, Chore::Copy);
        }
        match &attempt.purpose {
            Purpose::Change(id, operation, _) => {
                return Some((*id, Answer::to(operation, attempt.event)));
            }
            Purpose::Range(_) => {
                self.ranges_won += 1;
                self.end_chore(name, Chore::Range);
            }
            Purpose::HandBack(_) => self.end_chore(name, Chore::HandBack),
            // A busy name always has more, which waits for its turn.
            Purpose::Counts if may_issue => self.end_chore(name, Chore::Counts),
            _ => {}
        }
        None
    }

    /// For any outcome but a win.
    fn lose(
        &mut self,
        name: &Name,
        attempt: Attempt,
        outcome: Outcome,
        calls: &mut WaitingCalls,
        generators: &mut Generators,
        cx: &mut Context,
    ) -> Result<(), Error> {
        let generator = generators.records.find(name, cx);
        if let Outcome::Unknown = outcome {
            // To add the counts again, or to run a DROP or a skip again, could do it twice.
            generator
                .into_iter()
                .for_each(|it| it.forget_counts(&attempt.carried));
            if let Purpose::Change(id, ..) = attempt.purpose {
                calls.reply(id, Err(cx.unconfirmed()));
            }
        } else if let (Purpose::HandBack(unused), Some(generator)) = (attempt.purpose, generator)
            && attempt.term == cx.right.term()
        {
            generator.add_range(unused, &attempt.record);
        }
        if let Outcome::Lost(row) = outcome {
            self.work.entry(name.clone()).or_default().looked_up = attempt.last_call;
            if merge_row(name, row, generators, cx)? {
                self.end_chore(name, Chore::Copy);
            }
        }
        Ok(())
    }

    fn next_chore(&self, name: &Name) -> Option<Chore> {
        self.work.get(name)?.chores.first().copied()
    }

    fn end_chore(&mut self, name: &Name, chore: Chore) {
        if (self.work.get_mut(name)).is_some_and(|work| work.chores.remove(&chore)) {
            self.chores_left[chore as usize] -= 1;
        }
    }
}

/// Another server may have made, altered or repaired the generator.
fn table_may_know_better(
    call: &Call,
    error: &Error,
    generators: &mut Generators,
    cx: &mut Context,
) -> bool {
    let is_live = (generators.records.find(&call.name, cx)).is_some_and(|it| it.record().is_live());
    let is_own_mistake = call.operation.needs_range() && error.cause == Cause::Invalid;
    let is_final = matches!(error.cause, Cause::WrongType | Cause::Ledger)
        || is_live && (is_own_mistake || !cx.is_store_usable());
    !is_final
}

fn log_exhaustion(call: &Call, error: &Error, generators: &mut Generators, cx: &mut Context) {
    if error.cause == Cause::Exhausted
        && call.operation.request().is_some()
        && let Some(generator) = generators.records.find(&call.name, cx)
        && generator.note_exhaustion()
    {
        let (db, key) = call.name.parts();
        (cx.driver).warn(&format!(
            "{} in database {db} is exhausted: {error}",
            quoted(key)
        ));
    }
}
