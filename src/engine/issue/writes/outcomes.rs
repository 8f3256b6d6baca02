//! What follows when the ledger reports that a write has won, has lost, or has an unknown outcome.

use std::time::Duration;

use super::LedgerWrites;
use super::attempt::{Attempt, Purpose};
use super::background_write::BackgroundWrite;
use crate::engine::context::Context;
use crate::engine::dataset::Dataset;
use crate::engine::model::call::Answer;
use crate::engine::model::key::KeyState;
use crate::engine::ports::store::{
    Awaited, OutcomeKind, RowVersion, StoreEvent, StoreKind, WriteOutcome,
};
use crate::id::error::Result;
use crate::stored::name::Name;

impl LedgerWrites {
    /// Stops the whole server until the generator's write has its outcome. `None` if no write is under way, or after
    /// `timeout`.
    pub fn wait_for_outcome(
        &mut self,
        name: &Name,
        timeout: Duration,
        cx: &mut Context,
    ) -> Option<WriteOutcome> {
        self.submit(cx);
        let attempt = self.attempt(name)?;
        let store = cx.store_of(attempt.store);
        match store.take_event(Awaited::Outcome(attempt.number), timeout)? {
            StoreEvent::Outcome(outcome) => Some(outcome),
            _ => None,
        }
    }

    pub fn handle_outcome(&mut self, outcome: WriteOutcome, data: &mut Dataset, cx: &mut Context) {
        let name = &outcome.name;
        let is_its_attempt = |attempt: &mut Attempt| attempt.number == outcome.number;
        let work = self.work.get_mut(name);
        let Some(attempt) = work.and_then(|work| work.attempt.take_if(is_its_attempt)) else {
            return;
        };
        self.under_way_in_file -= usize::from(attempt.store == StoreKind::File);
        // If the rest of this function panics, a later turn finds the generator among the parked ones.
        self.parked.insert(name.clone());
        // If the record has been saved since this write was sent, as after a RESTORE, that save has overwritten this
        // write in the ledger file. The write then counts as not run. Reading the key can cause such a save, so the key
        // is read first.
        let key = data.key_to_update(name, cx);
        let saves = data.records.names().saves(name);
        let is_overtaken = attempt.store == StoreKind::File && attempt.saves != saves;
        let result = match outcome.kind {
            _ if is_overtaken => self.handle_not_won(name, attempt, OutcomeKind::NotRun, data, cx),
            OutcomeKind::Won(row_version) => {
                self.handle_won(name, attempt, row_version, key, data, cx)
            }
            kind => self.handle_not_won(name, attempt, kind, data, cx),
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

    fn handle_won(
        &mut self,
        name: &Name,
        attempt: Attempt,
        row_version: Option<RowVersion>,
        key: Option<KeyState>,
        data: &mut Dataset,
        cx: &mut Context,
    ) -> Result<()> {
        if attempt.store == StoreKind::Table {
            self.work_on(name).looked_up = attempt.last_call;
            self.end_background_write(name, BackgroundWrite::Refill);
            // If the record has changed again while this write was under way, the update is still needed.
            if attempt.saves == data.records.names().saves(name) {
                self.end_background_write(name, BackgroundWrite::Update);
            }
        }
        let mut reply = None;
        match &attempt.purpose {
            Purpose::Change(id, operation, _) => {
                reply = Some((*id, Answer::to(operation, attempt.event)));
            }
            Purpose::Range(_) => {
                self.ranges_won += 1;
                self.end_background_write(name, BackgroundWrite::Range);
            }
            Purpose::Release(_) => self.end_background_write(name, BackgroundWrite::Release),
            // A busy generator always has new counts, which upkeep queues again later. A server that is stopping or has
            // become a replica keeps this write queued until no counts are left.
            Purpose::Counts if cx.authority.may_replicate() => {
                self.end_background_write(name, BackgroundWrite::Counts)
            }
            _ => {}
        }

        attempt.publish_then_use(name, row_version, key, &self.calls, data, cx)?;
        if let Some((id, answer)) = reply {
            self.calls.reply(id, Ok(answer));
        }
        Ok(())
    }

    fn handle_not_won(
        &mut self,
        name: &Name,
        attempt: Attempt,
        kind: OutcomeKind,
        data: &mut Dataset,
        cx: &mut Context,
    ) -> Result<()> {
        let generator = data.records.find(name, cx);
        if let OutcomeKind::Unknown = kind {
            // The write may have been committed. Sending it again could add the counts twice, or run a DROP or an
            // ADVANCE BY twice.
            if let Some(generator) = generator {
                generator.forget_counts(&attempt.carried);
            }
            if let Purpose::Change(id, ..) = attempt.purpose {
                self.calls.reply(id, Err(cx.unconfirmed()));
            }
        } else if let (Purpose::Release(unused), Some(generator)) = (attempt.purpose, generator)
            && attempt.reserve_generation == cx.authority.reserve_generation()
        {
            // The release has not been written, so the IDs are still this process's own.
            generator.add_range(unused, &attempt.record);
        }
        if let OutcomeKind::Lost(row) = kind {
            self.work_on(name).looked_up = attempt.last_call;
            if data.merge_row(name, row, cx)? {
                self.end_background_write(name, BackgroundWrite::Refill);
                self.end_background_write(name, BackgroundWrite::Update);
            }
        }
        Ok(())
    }
}
